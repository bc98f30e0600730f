#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/encoding.h"
#include "plugins/input/tail/open_file.h"

namespace lagline::tail {

/// A file's text encoding and line endings. All text passed to it must start at a character boundary.
class Charset {
 public:
  /// Raw bytes, with no conversion.
  Charset() = default;
  /// Throws Error.
  explicit Charset(const Encoding& encoding);

  /// Empty for raw bytes.
  [[nodiscard]] const std::optional<Encoding>& encoding() const { return encoding_; }
  [[nodiscard]] std::string_view newline() const { return newline_; }
  [[nodiscard]] size_t unit_size() const { return newline_.size(); }
  [[nodiscard]] uint64_t in_whole_units(uint64_t bytes) const { return bytes - bytes % unit_size(); }
  [[nodiscard]] size_t bom_size(std::string_view start) const { return start.starts_with(bom_) ? bom_.size() : 0; }

  /// The offset just after the first newline at or after `from`, or npos.
  [[nodiscard]] size_t end_of_line(std::string_view text, size_t from = 0) const {
    if (unit_size() > 1) return end_of_wide_line(text, from);
    const size_t found = text.find(newline_[0], from);
    return found == std::string_view::npos ? found : found + 1;
  }
  /// Removes the first line from `text` and returns it, with its newline if it has one.
  std::string_view take_line(std::string_view& text) const {
    const std::string_view line = text.substr(0, end_of_line(text));
    text.remove_prefix(line.size());
    return line;
  }
  [[nodiscard]] std::string_view without_line_end(std::string_view line) const;

  /// Converts whole lines for a parser: UTF-8, with LF between lines and none at the end. The result points into
  /// `lines` or `buffer`. Adds the number of characters that could not be converted to `replaced`.
  std::string_view text_of(std::string_view lines, std::string& buffer, size_t& replaced) const;
  /// The start of a line, for a message.
  [[nodiscard]] std::string readable_start(std::string_view line) const;

 private:
  [[nodiscard]] size_t end_of_wide_line(std::string_view text, size_t from) const;

  std::optional<Encoding> encoding_;
  std::string newline_ = "\n";
  std::string carriage_return_ = "\r";
  std::string bom_ = "\xEF\xBB\xBF";
};

/// The charsets that a source's files may use: a single one, or both byte orders of UTF-16 or UTF-32.
class Charsets {
 public:
  Charsets() = default;
  /// Throws Error.
  explicit Charsets(const Encoding& encoding);

  /// Throws ReadError.
  [[nodiscard]] const Charset& of(const OpenFile& file) const;
  /// Why a file that begins with `start` cannot be read as lines, or empty if it can.
  [[nodiscard]] std::string_view encoding_error_in(std::string_view start) const;

 private:
  [[nodiscard]] const Charset* marked_by(std::string_view start) const;

  std::vector<Charset> choices_{Charset()};
};

}  // namespace lagline::tail
