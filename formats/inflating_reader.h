#pragma once

#include <optional>

#include "formats/inflater.h"

namespace lagline {

/// A sliding window over bytes that may be compressed, so that the decompressed data is never all in memory at once.
class InflatingReader {
 public:
  /// `bytes` must outlive their use. With a `compression`, they may decompress to at most `limit` bytes.
  void open(std::string_view bytes, std::optional<Compression> compression, size_t limit);
  /// Frees the window if it is large.
  void close();

  /// Advances the window, which invalidates all views into it. If nothing was skipped since the last call,
  /// it grows instead.
  [[nodiscard]] std::optional<Failure> refill();

  /// What the window holds that has not been skipped.
  [[nodiscard]] std::string_view rest() const { return rest_; }
  void skip(size_t bytes) { rest_.remove_prefix(bytes); }
  /// Whether bytes may follow those of rest().
  [[nodiscard]] bool has_more() const { return inflater_.has_value(); }

 private:
  std::string_view rest_;
  std::optional<Inflater> inflater_;
  std::string window_;
};

}  // namespace lagline
