#include "formats/zstd.h"

#include <zstd.h>

#include <new>

namespace lagline {

void append_zstd(std::string& out, std::string_view bytes) {
  const size_t start = out.size();
  out.resize(start + ZSTD_compressBound(bytes.size()));
  const size_t size =
      ZSTD_compress(out.data() + start, out.size() - start, bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  // With room for the worst case, only memory can be lacking.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  out.resize(start + size);
}

}  // namespace lagline
