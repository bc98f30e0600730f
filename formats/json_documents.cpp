#include "formats/json_documents.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kLargestDocument = 64 << 20;
// In a longer line the objects are found by their braces, so that an array on one line is not read once for each.
constexpr size_t kLongestPlainLine = 2048;
// The reader's own limit is far lower. Without a limit, each of many unclosed objects would be scanned to
// the text's end.
constexpr int kDeepestObject = 200;

}  // namespace

void JsonDocuments::start_over(std::string_view whole_text) {
  buffer_ = whole_text;
  ended_ = true;
  start_ = 0;
  line_ = 1;
}

std::optional<JsonDocuments::Document> JsonDocuments::next(Arena& arena) {
  if (start_ > buffer_.size() / 2) buffer_.erase(0, std::exchange(start_, 0));
  while (has(0)) {
    const bool bom = at(0) == '\xEF' && has(2) && at(1) == '\xBB' && at(2) == '\xBF';
    if (!bom && !is_space(at(0)) && at(0) != ',' && at(0) != '[' && at(0) != ']') break;
    line_ += ends_line(0) ? 1 : 0;
    start_ += bom ? 3 : 1;
  }
  if (!has(0)) return std::nullopt;
  if (at(0) != '{') return take(line_end(0), Failure{"not a JSON object"});

  const auto read = [&](size_t size) { return reader_.read(std::string_view(buffer_).substr(start_, size), arena); };
  const std::string_view ahead = std::string_view(buffer_).substr(start_, kLongestPlainLine);
  size_t line = ahead.find('\n');
  if (line == std::string_view::npos && ended_ && ahead.size() < kLongestPlainLine) line = ahead.size();
  if (line != std::string_view::npos && at(line - 1) == '}') {
    if (const Result<Value> value = read(line)) return take(line, value);
  }
  const std::optional<size_t> object = object_size();
  const size_t size = object ? *object : broken_object_size();
  return take(size, size < kLargestDocument ? read(size) : kTooLarge);
}

bool JsonDocuments::has(size_t ahead) {
  while (start_ + ahead >= buffer_.size() && !ended_) ended_ = !refill_(buffer_);
  return start_ + ahead < buffer_.size();
}

bool JsonDocuments::ends_line(size_t ahead) {
  return at(ahead) == '\n' || (at(ahead) == '\r' && has(ahead + 1) && at(ahead + 1) != '\n');
}

size_t JsonDocuments::line_end(size_t from) {
  while (from < kLargestDocument && has(from) && !ends_line(from)) ++from;
  return from;
}

/// Its line; or, if it was pretty-printed, its indented lines too, whose inner objects must not be
/// mistaken for records.
size_t JsonDocuments::broken_object_size() {
  size_t end = line_end(0);
  if (trim(std::string_view(buffer_).substr(start_, end)) != "{") return end;
  for (size_t members_indent = 0; end < kLargestDocument && has(end + 1);) {
    size_t first = end + 1;
    while (has(first + 1) && (at(first) == ' ' || at(first) == '\t')) ++first;
    const size_t indent = first - end - 1;
    if (members_indent == 0 && at(first) == '"') members_indent = indent;
    if (members_indent == 0 || indent < members_indent) return at(first) == '}' ? first + 1 : end;
    end = line_end(first);
  }
  return end;
}

/// Up to the brace that closes the first; nothing if the object was evidently cut short.
std::optional<size_t> JsonDocuments::object_size() {
  int depth = 0;
  int open_arrays = 0;
  bool in_string = false;
  char previous = 0;
  for (size_t size = 0; depth < kDeepestObject && has(size); ++size) {
    if (size >= kLargestDocument) return size;
    const char c = at(size);
    if (in_string) {
      if (c == '\n') break;
      in_string = c != '"';
      size += c == '\\' && has(size + 1) && at(size + 1) != '\n' ? 1 : 0;
    } else if (!is_space(c)) {
      const bool value_is_due = previous == ':' || previous == '[' || (previous == ',' && open_arrays > 0);
      if (c == '{' && size > 0 && !value_is_due && at(size - 1) == '\n') break;
      open_arrays += c == '[' ? 1 : c == ']' ? -1 : 0;
      depth += c == '{' ? 1 : c == '}' ? -1 : 0;
      if (depth == 0) return size + 1;
      in_string = c == '"';
      previous = c;
    }
  }
  return std::nullopt;
}

JsonDocuments::Document JsonDocuments::take(size_t size, Result<Value> value) {
  const Document document{size < kLargestDocument ? value : kTooLarge, std::string_view(buffer_).substr(start_, size),
                          line_, reader_.take_repairs()};
  // Most have none, and searching is quicker than counting.
  if (document.text.find('\n') != std::string_view::npos)
    line_ += static_cast<int>(std::ranges::count(document.text, '\n'));
  start_ += size;
  return document;
}

}  // namespace lagline
