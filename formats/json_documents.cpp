#include "formats/json_documents.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kLargestDocument = 64 << 20;
// In a longer line the objects are found by their braces, so that an array on one line is not read once for each.
constexpr size_t kLongestPlainLine = 2048;

}  // namespace

std::optional<JsonDocuments::Document> JsonDocuments::next(Arena& arena) {
  if (start_ > buffer_.size() / 2) buffer_.erase(0, std::exchange(start_, 0));
  while (has(0)) {
    const bool bom = at(0) == '\xEF' && has(2) && at(1) == '\xBB' && at(2) == '\xBF';
    if (!bom && !is_space(at(0)) && at(0) != ',' && at(0) != '[' && at(0) != ']') break;
    line_ += at(0) == '\n' ? 1 : 0;
    start_ += bom ? 3 : 1;
  }
  if (!has(0)) return std::nullopt;
  if (at(0) != '{') return take(line_size(), Failure{"not a JSON object"});

  const auto read = [&](size_t size) { return reader_.read(std::string_view(buffer_).substr(start_, size), arena); };
  const size_t line = std::string_view(buffer_).substr(start_, kLongestPlainLine).find('\n');
  if (line != std::string_view::npos && at(line - 1) == '}') {
    if (const Result<Value> value = read(line)) return take(line, value);
  }
  const std::optional<size_t> object = object_size();
  const size_t size = object ? *object : line_size();
  return take(size, read(size));
}

bool JsonDocuments::has(size_t ahead) {
  while (start_ + ahead >= buffer_.size() && !ended_) ended_ = !refill_(buffer_);
  return start_ + ahead < buffer_.size();
}

size_t JsonDocuments::line_size() {
  size_t size = 0;
  while (size < kLargestDocument && has(size) && at(size) != '\n') ++size;
  return size;
}

/// Up to the brace that closes the first; nothing if the object was evidently cut short.
std::optional<size_t> JsonDocuments::object_size() {
  int depth = 0;
  bool in_string = false;
  char previous = 0;
  for (size_t size = 0; size < kLargestDocument && has(size); ++size) {
    const char c = at(size);
    if (in_string) {
      if (c == '\n') break;
      in_string = c != '"';
      size += c == '\\' && has(size + 1) && at(size + 1) != '\n' ? 1 : 0;
    } else if (!is_space(c)) {
      if (c == '{' && size > 0 && previous != ':' && previous != ',' && previous != '[' && at(size - 1) == '\n') break;
      depth += c == '{' ? 1 : c == '}' ? -1 : 0;
      if (depth == 0) return size + 1;
      in_string = c == '"';
      previous = c;
    }
  }
  return std::nullopt;
}

JsonDocuments::Document JsonDocuments::take(size_t size, Result<Value> value) {
  const Document document{value, std::string_view(buffer_).substr(start_, size), line_};
  line_ += static_cast<int>(std::ranges::count(document.text, '\n'));
  start_ += size;
  return document;
}

}  // namespace lagline
