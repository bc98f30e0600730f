#include "formats/csv.h"

#include <algorithm>

namespace lagline {

bool CsvReader::next(std::vector<Value>& fields, Arena& arena) {
  for (; row_end_size() > 0; ++line_) rest_.remove_prefix(row_end_size());
  if (rest_.empty()) return false;
  row_line_ = line_;
  had_open_quote_ = false;
  fields = {read_field(arena)};
  while (rest_.starts_with(column_delimiter_)) {
    rest_.remove_prefix(column_delimiter_.size());
    while (skips_spaces_ && rest_.starts_with(' ')) rest_.remove_prefix(1);
    fields.push_back(read_field(arena));
  }
  return true;
}

Value CsvReader::read_field(Arena& arena) {
  thread_local std::string text;
  text.clear();
  const bool quoted = rest_.starts_with('"') && read_quoted(text);
  for (; !rest_.empty() && !rest_.starts_with(column_delimiter_) && row_end_size() == 0; rest_.remove_prefix(1))
    text += rest_[0];
  return text.empty() && !quoted ? Value() : Value::text(arena.copy(text));
}

bool CsvReader::read_quoted(std::string& text) {
  std::string_view ahead = rest_;
  for (bool first = true; ahead.starts_with('"'); first = false) {
    const size_t close = ahead.find('"', 1);
    if (close == std::string_view::npos) {
      text.clear();
      had_open_quote_ = true;
      return false;
    }
    text += ahead.substr(first ? 1 : 0, first ? close - 1 : close);
    ahead.remove_prefix(close + 1);
  }
  line_ += static_cast<int>(std::ranges::count(text, '\n'));
  rest_ = ahead;
  return true;
}

size_t CsvReader::row_end_size() const {
  if (row_delimiter_ == "\n" && rest_.starts_with('\r')) return rest_.starts_with("\r\n") ? 2 : 1;
  return rest_.starts_with(row_delimiter_) ? row_delimiter_.size() : 0;
}

}  // namespace lagline
