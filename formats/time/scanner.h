#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "formats/text.h"
#include "formats/time/calendar.h"

namespace lagline {

/// Consumes the parts of a time from the start of a text. A call that finds no match consumes nothing.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  bool skip(std::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      if (i == rest_.size() || rest_[i] != text[i]) return false;
    }
    rest_.remove_prefix(text.size());
    return true;
  }
  bool skip_ignoring_case(std::string_view word);
  void skip_blanks() {
    while (!rest_.empty() && is_space(rest_[0])) rest_.remove_prefix(1);
  }

  /// As many digits as there are, from `fewest` to `most`; `most` is 18 or less.
  std::optional<int64_t> digits(size_t fewest, size_t most) {
    int64_t number = 0;
    size_t count = 0;
    for (; count < most && count < rest_.size() && is_digit(rest_[count]); ++count) {
      number = number * 10 + (rest_[count] - '0');
    }
    if (count < fewest) return std::nullopt;
    rest_.remove_prefix(count);
    return number;
  }

  /// The digits after a decimal point, at most `most` of them, as nanoseconds.
  std::optional<int32_t> fraction(size_t most = SIZE_MAX);
  /// The index of the name that comes next, in full or as its first three letters, in any case.
  std::optional<int> name(std::span<const std::string_view> names);
  /// +9, +09, +900, +0900, +09:00 or +09:00:00, as seconds.
  std::optional<int32_t> numeric_offset();
  /// A numeric offset, Z, a common zone name, or GMT+09:00 and the like.
  std::optional<int32_t> common_offset();
  /// The same, or any other name that Ruby knows.
  std::optional<int32_t> offset();

 private:
  std::optional<int32_t> ruby_zone();

  std::string_view rest_;
};

}  // namespace lagline
