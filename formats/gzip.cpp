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

void append_deflated(std::string& out, std::string_view bytes, int wrapping) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, wrapping, kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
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
void append_zlib(std::string& out, std::string_view bytes) { append_deflated(out, bytes, MAX_WBITS); }

struct Inflater::State {
  std::string_view packed;
  size_t room;
  bool has_more = !packed.empty();
  z_stream stream{};
};

Inflater::Inflater(std::string_view packed, size_t limit) : state_(new State{packed, limit}) {
  if (inflateInit2(&state_->stream, kReadGzipOrZlib) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&state_->stream); }

Result<bool> Inflater::fill(std::string& out, size_t size) {
  auto& [packed, room, has_more, stream] = *state_;
  for (Block block; has_more && out.size() < size;) {
    const size_t wanted = std::min(block.size(), size - out.size());
    refill(stream, packed, std::span(block).first(wanted));
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) return Failure{"the compressed data is cut short"};
    if (status != Z_OK && status != Z_STREAM_END) return Failure{"it is not gzip or zlib data, or is damaged"};
    const size_t made = wanted - stream.avail_out;
    if (made > room) return kUnpacksTooLarge;
    room -= made;
    out.append(block.data(), made);
    if (status != Z_STREAM_END) continue;
    has_more = stream.avail_in > 0 || !packed.empty();
    inflateReset(&stream);
  }
  return has_more;
}

Result<size_t> append_inflated(std::string& out, std::string_view packed, size_t limit) {
  const size_t start = out.size();
  const Result<bool> filled = Inflater(packed, limit).fill(out, SIZE_MAX);
  if (filled) return out.size() - start;
  out.resize(start);
  return filled.failure();
}

}  // namespace lagline
