#pragma once

#include <string>

#include "formats/decompressor.h"
#include "formats/error.h"

namespace lagline {

constexpr Failure kDecompressedTooLarge{"it unpacks to more than the size limit"};

/// Decompresses bytes that are all in memory, one part at a time. Gzip also takes zlib streams, which HTTP calls
/// deflate.
class Inflater {
 public:
  /// It fails with kDecompressedTooLarge after `limit` bytes of output. `format` is Gzip or Zstd.
  Inflater(std::string_view compressed, Compression format, size_t limit)
      : rest_(compressed), format_(format), room_(limit), has_more_(!compressed.empty()) {}

  /// Appends to `out` until it has `size` bytes or the input ends. Returns whether more may follow.
  Result<bool> fill(std::string& out, size_t size);

 private:
  std::string_view rest_;
  Compression format_;
  size_t room_;
  bool has_more_;
  std::unique_ptr<Decompressor> decompressor_ = Decompressor::make(format_);
};

/// Appends all that gzipped bytes hold, and returns its size. A failure leaves `out` as it was.
Result<size_t> append_inflated(std::string& out, std::string_view compressed, size_t limit);

}  // namespace lagline
