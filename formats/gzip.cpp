#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <span>

namespace lagline {
namespace {

constexpr int kWriteGzip = MAX_WBITS + 16;
constexpr int kDefaultMemoryLevel = 8;

using Block = std::array<char, 32 << 10>;

/// Gives zlib an empty block, and more of `input` if it has none; it counts in 32 bits.
void refill(z_stream& stream, std::string_view& input, std::span<char> block) {
  if (stream.avail_in == 0) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(std::min<size_t>(input.size(), 1 << 30));
    input.remove_prefix(stream.avail_in);
  }
  stream.next_out = reinterpret_cast<Bytef*>(block.data());
  stream.avail_out = static_cast<uInt>(block.size());
}

void append_deflated(std::string& out, std::string_view bytes, int wrapping, int level = Z_DEFAULT_COMPRESSION) {
  z_stream stream{};
  if (deflateInit2(&stream, level, Z_DEFLATED, wrapping, kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, deflateEnd);
  Block block;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    refill(stream, bytes, block);
    status = deflate(&stream, bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
    out.append(block.data(), block.size() - stream.avail_out);
  }
}

}  // namespace

void append_gzip(std::string& out, std::string_view bytes) { append_deflated(out, bytes, kWriteGzip); }
void append_gzip_at_level(std::string& out, std::string_view bytes, int level) {
  append_deflated(out, bytes, kWriteGzip, level);
}
void append_zlib(std::string& out, std::string_view bytes) { append_deflated(out, bytes, MAX_WBITS); }

}  // namespace lagline
