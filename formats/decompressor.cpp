#include "formats/decompressor.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <string>

#include "formats/bytes.h"

namespace lagline {
namespace {

constexpr std::string_view kDamagedData = "its compressed data is damaged";
/// The same as zstd's own limit. xz -9 needs half of it.
constexpr uint64_t kMaxXzMemory = 128 << 20;

/// zlib, liblzma and libbz2 name their buffers alike. Returns the bytes made, and what `call` returned.
template <class Stream, class Call>
auto run_stream(Stream& stream, std::string_view& input, std::span<char> out, Call call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<char*>(input.data()));
  stream.avail_in = static_cast<decltype(stream.avail_in)>(input.size());
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = static_cast<decltype(stream.avail_out)>(out.size());
  const auto status = call(&stream);
  input.remove_prefix(input.size() - stream.avail_in);
  return std::pair(out.size() - stream.avail_out, status);
}

/// Zeros may pad a stream. False if nothing else follows yet.
bool skip_padding(std::string_view& input) {
  input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
  return !input.empty();
}

class DeflateDecompressor : public Decompressor {
 public:
  explicit DeflateDecompressor(int window_bits) {
    if (inflateInit2(&stream_, window_bits) != Z_OK) throw std::bad_alloc();
  }
  ~DeflateDecompressor() override { inflateEnd(&stream_); }

  Step run(std::string_view& input, std::span<char> out) override {
    if (is_complete_ && !skip_padding(input)) return {};
    if (is_complete_) inflateReset(&stream_);
    const auto [made, status] = run_stream(stream_, input, out, [](z_stream* s) { return inflate(s, Z_NO_FLUSH); });
    is_complete_ = status == Z_STREAM_END;
    return {made, is_complete_ || status == Z_OK || status == Z_BUF_ERROR ? "" : kDamagedData};
  }

 private:
  z_stream stream_{};
};

/// An archive of one file, which is what loggers make.
class ZipDecompressor final : public DeflateDecompressor {
 public:
  ZipDecompressor() : DeflateDecompressor(-MAX_WBITS) {}

  Step run(std::string_view& input, std::span<char> out) override {
    if (is_complete_) {
      // The file's checksum and sizes may come before the next header.
      constexpr size_t kEnoughForNextHeader = 28;
      collect(trailer_, kEnoughForNextHeader, input);
      input = {};
      return {0, trailer_.find("PK\x03\x04") == std::string::npos ? "" : "it holds more than one file"};
    }
    if (!collect(header_, kFixedPart, input)) return {};
    if (!collect(header_, kFixedPart + field(kNameSize) + field(kExtraSize), input)) return {};
    if (field(kMethod) != Z_DEFLATED) return {0, "it is a zip file that does not use deflate"};
    return DeflateDecompressor::run(input, out);
  }

 private:
  // Offsets in the header.
  static constexpr size_t kMethod = 8;
  static constexpr size_t kNameSize = 26;
  static constexpr size_t kExtraSize = 28;
  static constexpr size_t kFixedPart = 30;

  /// Moves bytes from `input` until `into` has `size` of them. False if there are too few.
  static bool collect(std::string& into, size_t size, std::string_view& input) {
    const std::string_view part = input.substr(0, size - std::min(size, into.size()));
    into += part;
    input.remove_prefix(part.size());
    return into.size() >= size;
  }
  [[nodiscard]] size_t field(size_t offset) const {
    return ByteReader(std::string_view(header_).substr(offset)).fixed<uint16_t>();
  }

  std::string header_;
  std::string trailer_;
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() {
    if (!context_) throw std::bad_alloc();
  }

  Step run(std::string_view& input, std::span<char> out) override {
    if (is_complete_ && input.empty()) return {};
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    is_complete_ = status == 0;
    return {to.pos, ZSTD_isError(status) != 0 ? kDamagedData : ""};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Lz4Decompressor final : public Decompressor {
 public:
  Lz4Decompressor() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  }
  ~Lz4Decompressor() override { LZ4F_freeDecompressionContext(context_); }

  Step run(std::string_view& input, std::span<char> out) override {
    if (is_complete_ && input.empty()) return {};
    size_t made = out.size();
    size_t taken = input.size();
    const size_t status = LZ4F_decompress(context_, out.data(), &made, input.data(), &taken, nullptr);
    if (LZ4F_isError(status) != 0) return {0, kDamagedData};
    input.remove_prefix(taken);
    is_complete_ = status == 0;
    return {made};
  }

 private:
  LZ4F_dctx* context_ = nullptr;
};

class XzDecompressor final : public Decompressor {
 public:
  XzDecompressor() { begin(); }
  ~XzDecompressor() override { lzma_end(&stream_); }

  Step run(std::string_view& input, std::span<char> out) override {
    if (is_complete_ && !skip_padding(input)) return {};
    if (is_complete_) begin();
    const auto [made, status] = run_stream(stream_, input, out, [](lzma_stream* s) { return lzma_code(s, LZMA_RUN); });
    is_complete_ = status == LZMA_STREAM_END;
    return {made, is_complete_ || status == LZMA_OK || status == LZMA_BUF_ERROR ? "" : kDamagedData};
  }

 private:
  void begin() {
    if (lzma_stream_decoder(&stream_, kMaxXzMemory, 0) != LZMA_OK) throw std::bad_alloc();
  }

  lzma_stream stream_{};
};

class Bzip2Decompressor final : public Decompressor {
 public:
  Bzip2Decompressor() { begin(); }
  ~Bzip2Decompressor() override { BZ2_bzDecompressEnd(&stream_); }

  Step run(std::string_view& input, std::span<char> out) override {
    if (is_complete_ && !skip_padding(input)) return {};
    if (is_complete_) begin();
    const auto [made, status] = run_stream(stream_, input, out, BZ2_bzDecompress);
    is_complete_ = status == BZ_STREAM_END;
    return {made, is_complete_ || status == BZ_OK ? "" : kDamagedData};
  }

 private:
  void begin() {
    BZ2_bzDecompressEnd(&stream_);
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  bz_stream stream_{};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::make(Compression format) {
  constexpr int kGzipOrZlib = MAX_WBITS + 32;
  switch (format) {
    case Compression::Gzip: return std::make_unique<DeflateDecompressor>(kGzipOrZlib);
    case Compression::Zstd: return std::make_unique<ZstdDecompressor>();
    case Compression::Xz: return std::make_unique<XzDecompressor>();
    case Compression::Bzip2: return std::make_unique<Bzip2Decompressor>();
    case Compression::Zip: return std::make_unique<ZipDecompressor>();
    case Compression::Lz4: break;
  }
  return std::make_unique<Lz4Decompressor>();
}

}  // namespace lagline
