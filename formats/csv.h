#pragma once

#include <string_view>
#include <vector>

#include "formats/value.h"

namespace lagline {

/// Reads rows of delimited text, with RFC 4180's quoting. Blank lines are skipped, and a row delimiter of LF also
/// takes CRLF and CR.
class CsvReader {
 public:
  /// Fields beyond this number are dropped.
  static constexpr size_t kMaxFields = 65'536;

  /// The delimiters are not empty, and all three texts outlive the reader.
  CsvReader(std::string_view text, std::string_view column_delimiter, std::string_view row_delimiter = "\n")
      : rest_(text), column_delimiter_(column_delimiter), row_delimiter_(row_delimiter) {}

  /// From now on, spaces after a column delimiter are not part of the field.
  void skip_spaces_after_delimiters() { skips_spaces_ = true; }

  /// The next row's fields: text in `arena`, or null where one is empty and has no quotes. False at the end.
  bool next(std::vector<Value>& fields, Arena& arena);

  /// The line, from 1, on which the last row started.
  [[nodiscard]] int line() const { return row_line_; }
  /// Whether the last row had a quote that was never closed, and so was treated as an ordinary character.
  [[nodiscard]] bool had_open_quote() const { return had_open_quote_; }
  [[nodiscard]] bool had_too_many_fields() const { return had_too_many_fields_; }

  // For a text that comes in parts.

  [[nodiscard]] std::string_view rest() const { return rest_; }
  /// Whether more text could have changed what the last next() did.
  [[nodiscard]] bool met_the_end() const { return rest_.empty() || quote_met_the_end_; }
  /// `text` starts with rest().
  void continue_with(std::string_view text) { rest_ = text; }

 private:
  /// Reads one field into `text`, and returns whether it was quoted.
  bool read_field(std::string& text);
  [[nodiscard]] bool at_field_end() const;
  bool read_quoted(std::string& text);
  [[nodiscard]] size_t row_end_size() const;

  std::string_view rest_;
  std::string_view column_delimiter_;
  std::string_view row_delimiter_;
  int line_ = 1;
  int row_line_ = 0;
  bool had_open_quote_ = false;
  bool quote_met_the_end_ = false;
  bool had_too_many_fields_ = false;
  bool skips_spaces_ = false;
};

}  // namespace lagline
