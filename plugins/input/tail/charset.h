#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/encoding.h"
#include "plugins/input/tail/open_file.h"

namespace lagline::tail {

/// How a file writes its text and ends its lines. Every text given to it must start at a character.
class Charset {
 public:
  /// Bytes that are taken as they are.
  Charset() = default;
  /// Throws Error.
  explicit Charset(const Encoding& encoding);

  /// Nothing if bytes are taken as they are.
  [[nodiscard]] const std::optional<Encoding>& encoding() const { return encoding_; }
  [[nodiscard]] std::string_view newline() const { return newline_; }
  [[nodiscard]] size_t unit_size() const { return newline_.size(); }
  [[nodiscard]] uint64_t in_whole_units(uint64_t bytes) const { return bytes - bytes % unit_size(); }
  [[nodiscard]] size_t bom_size(std::string_view start) const { return start.starts_with(bom_) ? bom_.size() : 0; }

  /// Just after the first newline at or after `from`, or npos.
  [[nodiscard]] size_t end_of_line(std::string_view text, size_t from = 0) const {
    if (unit_size() > 1) return end_of_wide_line(text, from);
    const size_t found = text.find(newline_[0], from);
    return found == std::string_view::npos ? found : found + 1;
  }
  /// Takes the first line off `text`, with its newline if it has one.
  std::string_view take_line(std::string_view& text) const {
    const std::string_view line = text.substr(0, end_of_line(text));
    text.remove_prefix(line.size());
    return line;
  }
  [[nodiscard]] std::string_view without_line_end(std::string_view line) const;

  /// Whole lines as a parser takes them: in UTF-8, with an LF between them and none at the end. The result views
  /// `lines` or `buffer`. What does not convert is added to `replaced`.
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

/// What a source's files are written in: one charset, or the two byte orders of UTF-16 or UTF-32.
class Charsets {
 public:
  static constexpr std::string_view kCompressed = "it is compressed; leave it out with exclude_path";

  Charsets() = default;
  /// Throws Error.
  explicit Charsets(const Encoding& encoding);

  /// Throws ReadError.
  [[nodiscard]] const Charset& of(const OpenFile& file) const;
  /// Why the lines of a file that starts so cannot be read; empty if they can.
  [[nodiscard]] std::string_view fault_in_start(std::string_view start) const;

 private:
  [[nodiscard]] const Charset* marked_by(std::string_view start) const;

  std::vector<Charset> choices_{Charset()};
};

}  // namespace lagline::tail
