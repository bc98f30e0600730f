#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

namespace lagline {
namespace {

constexpr int kWriteGzip = MAX_WBITS + 16;
constexpr int kReadGzipOrZlib = MAX_WBITS + 32;
constexpr int kDefaultMemoryLevel = 8;

using Block = std::array<char, 32 << 10>;
using StreamEnder = std::unique_ptr<z_stream, int (*)(z_stream*)>;

/// Gives zlib an empty block, and more of `input` if it has none; it counts in 32 bits.
void refill(z_stream& stream, std::string_view& input, Block& block) {
  if (stream.avail_in == 0) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(std::min<size_t>(input.size(), 1 << 30));
    input.remove_prefix(stream.avail_in);
  }
  stream.next_out = reinterpret_cast<Bytef*>(block.data());
  stream.avail_out = static_cast<uInt>(block.size());
}

void append_deflated(std::string& out, std::string_view bytes, int wrapping) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, wrapping, kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  const StreamEnder ender(&stream, deflateEnd);
  Block block;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    refill(stream, bytes, block);
    status = deflate(&stream, bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
    out.append(block.data(), block.size() - stream.avail_out);
  }
}

}  // namespace

void append_gzip(std::string& out, std::string_view bytes) { append_deflated(out, bytes, kWriteGzip); }
void append_zlib(std::string& out, std::string_view bytes) { append_deflated(out, bytes, MAX_WBITS); }

Result<size_t> append_inflated(std::string& out, std::string_view packed, size_t limit) {
  if (packed.empty()) return size_t{0};
  z_stream stream{};
  if (inflateInit2(&stream, kReadGzipOrZlib) != Z_OK) throw std::bad_alloc();
  const StreamEnder ender(&stream, inflateEnd);
  const size_t start = out.size();
  const auto give_up = [&](Failure why) {
    out.resize(start);
    return why;
  };
  for (Block block;;) {
    refill(stream, packed, block);
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) return give_up({"the compressed data is cut short"});
    if (status != Z_OK && status != Z_STREAM_END) return give_up({"it is not gzip or zlib data, or is damaged"});
    const size_t made = block.size() - stream.avail_out;
    if (out.size() - start + made > limit) return give_up(kUnpacksTooLarge);
    out.append(block.data(), made);
    if (status != Z_STREAM_END) continue;
    if (stream.avail_in == 0 && packed.empty()) return out.size() - start;
    inflateReset(&stream);
  }
}

}  // namespace lagline
