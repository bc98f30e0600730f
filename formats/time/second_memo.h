#pragma once

#include <array>
#include <optional>
#include <string>

#include "formats/error.h"
#include "formats/instant.h"
#include "formats/text.h"

namespace lagline {

/// Spares parsing a time that differs from the last one only in its fraction of a second, as most in a busy log do.
///
/// It knows no format. It finds the fraction by comparing two texts that turned out to lie in the same second. One
/// memo serves one way of parsing, on one thread.
class SecondMemo {
 public:
  /// What `parse()` gives for `text`.
  template <class Parse>
  Result<Moment> read(std::string_view text, const Parse& parse) {
    if (const std::optional<int32_t> nanos = recall(text)) return Moment{last_.seconds, *nanos};
    const Result<Moment> time = parse();
    if (time) learn(text, *time);
    return time;
  }

  void forget() { text_.clear(); }

 private:
  static std::optional<int32_t> nanos_in(std::string_view digits) {
    int32_t nanos = 0;
    for (const char digit : digits) {
      if (!is_digit(digit)) return std::nullopt;
      nanos = nanos * 10 + (digit - '0');
    }
    constexpr std::array<int32_t, 10> kWorth{0, 100'000'000, 10'000'000, 1'000'000, 100'000, 10'000, 1000, 100, 10, 1};
    return nanos * kWorth[digits.size()];
  }

  [[nodiscard]] std::optional<int32_t> recall(std::string_view text) const {
    const std::string_view last = text_;
    if (text.size() != last.size() || last.empty()) return std::nullopt;
    if (fraction_size_ == 0) return text == last ? std::optional(last_.nanos) : std::nullopt;
    const size_t after = fraction_start_ + fraction_size_;
    if (!text.starts_with(last.substr(0, fraction_start_)) || !text.ends_with(last.substr(after))) return std::nullopt;
    return nanos_in(text.substr(fraction_start_, fraction_size_));
  }

  void learn(std::string_view text, Moment time);

  std::string text_;
  Moment last_;
  size_t fraction_start_ = 0;
  size_t fraction_size_ = 0;  // 0 until it is known
};

}  // namespace lagline
