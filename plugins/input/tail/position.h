#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "formats/bytes.h"
#include "plugins/input/tail/open_file.h"

namespace lagline::tail {

/// How far a file has been read, with a fingerprint of what was read: its first line and its latest bytes. An offset
/// alone would also match a file that was truncated and grew again, or a new file that reuses a deleted file's inode.
class Position {
 public:
  /// The maximum size of each of the fingerprint's two parts.
  static constexpr size_t kSpan = 1024;

  /// The start of any file.
  Position() = default;
  /// The position at `offset`, for a seek that skips the bytes before it. Throws ReadError.
  static Position at(const OpenFile& file, uint64_t offset, std::optional<uint64_t> lines = {});

  [[nodiscard]] uint64_t offset() const { return offset_; }
  /// How many lines come before the offset, if they were counted.
  [[nodiscard]] std::optional<uint64_t> lines() const { return lines_; }
  /// How many of the bytes before the offset are in the fingerprint.
  [[nodiscard]] size_t overlap() const { return std::min<uint64_t>(offset_, kSpan); }

  // A window is a range of the file's bytes that starts overlap() bytes before the offset.
  [[nodiscard]] bool fits_window(std::string_view window) const;
  /// The position at the end of `window`, which holds `lines` new lines.
  [[nodiscard]] Position after(std::string_view window, uint64_t lines) const;

  // These throw ReadError.
  [[nodiscard]] bool fits_first_line(const OpenFile& file) const;
  [[nodiscard]] bool fits(const OpenFile& file) const;

  void encode(ByteWriter& out) const;
  static Position decode(ByteReader& in);

 private:
  void note_first_line(std::string_view start_of_file);

  uint64_t offset_ = 0;
  std::optional<uint64_t> lines_ = 0;
  uint16_t first_line_size_ = 0;
  uint64_t first_line_hash_ = 0;
  uint64_t overlap_hash_ = 0;
};

}  // namespace lagline::tail
