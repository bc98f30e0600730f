#include "formats/bytes.h"

#include <algorithm>

#include "formats/error.h"

namespace lagline {

void ByteWriter::reserve(size_t capacity) {
  if (capacity <= capacity_) return;
  capacity_ = std::max<size_t>(capacity, 64);
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  std::copy_n(data_.get(), size_, larger.get());
  data_ = std::move(larger);
}

void ByteWriter::shrink_to_fit() {
  ByteWriter exact;
  exact.reserve(size_);
  exact.raw(view());
  *this = std::move(exact);
}

void ByteReader::malformed() { fail("stored data is cut short or malformed"); }

}  // namespace lagline
