#include "formats/csv.h"

#include <algorithm>

namespace lagline {

bool CsvReader::next(std::vector<Value>& fields, Arena& arena) {
  for (; row_end_size() > 0; ++line_) rest_.remove_prefix(row_end_size());
  if (rest_.empty()) return false;
  row_line_ = line_;
  had_open_quote_ = quote_met_the_end_ = had_too_many_fields_ = false;
  fields.clear();
  for (std::string text;;) {
    const bool quoted = read_field(text);
    had_too_many_fields_ = fields.size() == kMaxFields;
    if (!had_too_many_fields_) fields.push_back(text.empty() && !quoted ? Value() : Value::text(arena.copy(text)));
    if (!rest_.starts_with(column_delimiter_)) return true;
    rest_.remove_prefix(column_delimiter_.size());
    while (skips_spaces_ && rest_.starts_with(' ')) rest_.remove_prefix(1);
  }
}

bool CsvReader::at_field_end() const {
  return rest_.empty() || rest_.starts_with(column_delimiter_) || row_end_size() > 0;
}

bool CsvReader::read_field(std::string& text) {
  text.clear();
  const bool quoted = rest_.starts_with('"') && read_quoted(text);
  const char* const start = rest_.data();
  while (!at_field_end()) rest_.remove_prefix(1);
  text.append(start, rest_.data());
  return quoted;
}

bool CsvReader::read_quoted(std::string& text) {
  const std::string_view start = rest_;
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const size_t close = rest_.find('"', 1);
    quote_met_the_end_ = quote_met_the_end_ || close == std::string_view::npos;
    if (close == std::string_view::npos) break;
    text += rest_.substr(first ? 1 : 0, first ? close - 1 : close);
    rest_.remove_prefix(close + 1);
  }
  const auto lines = static_cast<int>(std::ranges::count(text, '\n'));
  // A quote in the middle of a field on a later line belongs to that field.
  if (!rest_.starts_with('"') && (lines == 0 || at_field_end() || rest_.starts_with(' '))) {
    line_ += lines;
    return true;
  }
  text.clear();
  rest_ = start;
  had_open_quote_ = true;
  return false;
}

size_t CsvReader::row_end_size() const {
  if (row_delimiter_ == "\n" && rest_.starts_with('\r')) return rest_.starts_with("\r\n") ? 2 : 1;
  return rest_.starts_with(row_delimiter_) ? row_delimiter_.size() : 0;
}

}  // namespace lagline
