#pragma once

#include <string_view>
#include <vector>

#include "formats/value.h"

namespace lagline {

/// Reads rows of delimited text, with RFC 4180's quoting. Blank lines are skipped, and a row delimiter of LF also
/// takes CRLF and CR.
class CsvReader {
 public:
  /// The delimiters are not empty, and all three texts outlive the reader.
  CsvReader(std::string_view text, std::string_view column_delimiter, std::string_view row_delimiter = "\n")
      : rest_(text), column_delimiter_(column_delimiter), row_delimiter_(row_delimiter) {}

  /// From now on, spaces after a column delimiter are no part of the field.
  void skip_spaces_after_delimiters() { skips_spaces_ = true; }

  /// The next row's fields: text in `arena`, or null where one is empty and has no quotes. False at the end.
  bool next(std::vector<Value>& fields, Arena& arena);

  /// The line, from 1, on which the last row started.
  [[nodiscard]] int line() const { return row_line_; }
  /// Whether the last row had a quote that was never closed, which was then taken for an ordinary character.
  [[nodiscard]] bool had_open_quote() const { return had_open_quote_; }

 private:
  Value read_field(Arena& arena);
  bool read_quoted(std::string& text);
  [[nodiscard]] size_t row_end_size() const;

  std::string_view rest_;
  std::string_view column_delimiter_;
  std::string_view row_delimiter_;
  int line_ = 1;
  int row_line_ = 0;
  bool had_open_quote_ = false;
  bool skips_spaces_ = false;
};

}  // namespace lagline
