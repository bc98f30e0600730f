#pragma once

#include <algorithm>
#include <string_view>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {

/// Walks through a user's text and knows its line and column.
class TextCursor {
 public:
  TextCursor(std::string_view text, Location start) : rest_(text), at_(std::move(start)) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] const Location& location() const { return at_; }
  /// The character `ahead` places on, or NUL past the end.
  [[nodiscard]] char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    for (const char c : taken) {
      at_.line += c == '\n' ? 1 : 0;
      at_.column = c == '\n' ? 1 : at_.column + (is_utf8_continuation(c) ? 0 : 1);
    }
    return taken;
  }
  template <class Predicate>
  std::string_view take_while(Predicate predicate) {
    return take(std::find_if_not(rest_.begin(), rest_.end(), predicate) - rest_.begin());
  }
  std::string_view take_line() { return take(rest_.find('\n')); }
  bool skip(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }

 private:
  std::string_view rest_;
  Location at_;
};

}  // namespace lagline
