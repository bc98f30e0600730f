#include "pipeline/stream/stream.h"

#include "formats/block_reader.h"

namespace lagline {

Value StreamRecord::whole_data() const {
  const Value* whole = block != nullptr ? block->find(index) : nullptr;
  return whole != nullptr && whole->is_object() ? *whole : data;
}

}  // namespace lagline
