#include "formats/compressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>

namespace lagline {
namespace {

class GzipCompressor final : public Compressor {
 public:
  GzipCompressor() {
    constexpr int kMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, kMemoryLevel, Z_DEFAULT_STRATEGY) !=
        Z_OK) {
      throw std::bad_alloc();
    }
  }
  GzipCompressor(const GzipCompressor&) = delete;
  ~GzipCompressor() override { deflateEnd(&stream_); }

 private:
  void compress(std::string& out, std::string_view bytes, bool is_last) override {
    do {
      // zlib counts in 32 bits.
      const auto offered = static_cast<uInt>(std::min<size_t>(bytes.size(), 1 << 30));
      stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
      stream_.avail_in = offered;
      stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
      stream_.avail_out = static_cast<uInt>(block_.size());
      deflate(&stream_, is_last ? Z_FINISH : Z_NO_FLUSH);
      bytes.remove_prefix(offered - stream_.avail_in);
      out.append(block_.data(), block_.size() - stream_.avail_out);
    } while (!bytes.empty() || stream_.avail_out == 0);
  }

  z_stream stream_{};
  std::array<char, 32 << 10> block_{};
};

class ZstdCompressor final : public Compressor {
 public:
  ZstdCompressor() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

 private:
  void compress(std::string& out, std::string_view bytes, bool is_last) override {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    size_t unflushed = 0;
    do {
      ZSTD_outBuffer output{block_.data(), block_.size(), 0};
      unflushed = ZSTD_compressStream2(context_.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unflushed) != 0) throw std::bad_alloc();
      out.append(block_.data(), output.pos);
    } while (input.pos < input.size || (is_last && unflushed > 0));
  }

  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::array<char, 32 << 10> block_{};
};

}  // namespace

std::unique_ptr<Compressor> Compressor::gzip() { return std::make_unique<GzipCompressor>(); }
std::unique_ptr<Compressor> Compressor::zstd() { return std::make_unique<ZstdCompressor>(); }

}  // namespace lagline
