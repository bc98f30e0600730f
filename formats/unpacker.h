#pragma once

#include <optional>

#include "formats/gzip.h"

namespace lagline {

/// A window on bytes that may be gzipped, so that what they unpack to is never all in memory at once.
class Unpacker {
 public:
  /// `bytes` must outlive their use. With `packed`, they may unpack to `limit` bytes.
  void open(std::string_view bytes, bool packed, size_t limit);
  /// Frees the window if it is large.
  void close();

  /// Moves the window on, which ends all views into it. If nothing was skipped since the last call, it grows instead.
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
