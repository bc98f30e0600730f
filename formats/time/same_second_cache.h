#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "formats/error.h"
#include "formats/instant.h"
#include "formats/short_copy.h"
#include "formats/text.h"

namespace lagline {

/// A cache that avoids parsing a time which differs from the last only in its fraction of a second, as most times in a
/// busy log do.
///
/// It works for any format: it finds the fraction by comparing two texts that parsed to the same second. Use one cache
/// per format and thread.
class SameSecondCache {
 public:
  /// What `parse()` gives for `text`.
  template <class Parse>
  Result<Moment> read(std::string_view text, const Parse& parse) {
    if (const std::optional<int32_t> nanos = recall(text)) return Moment{last_.seconds, *nanos};
    const Result<Moment> time = parse();
    if (time) learn(text, *time);
    return time;
  }

  void forget() {
    text_.clear();
    word_count_ = 0;
  }

 private:
  static std::optional<int32_t> nanos_in(std::string_view digits) {
    int32_t nanos = 0;
    for (const char digit : digits) {
      if (!is_digit(digit)) return std::nullopt;
      nanos = nanos * 10 + (digit - '0');
    }
    static constexpr std::array<int32_t, 10> kWorth{0,      100'000'000, 10'000'000, 1'000'000, 100'000,
                                                    10'000, 1000,        100,        10,        1};
    return nanos * kWorth[digits.size()];
  }

  [[nodiscard, gnu::always_inline]] std::optional<int32_t> recall(std::string_view text) const {
    if (text.size() != text_.size() || word_count_ == 0) return std::nullopt;
    uint64_t difference = 0;
    for (const Word& word : std::span(words_.data(), word_count_)) {
      difference |= (load<uint64_t>(text.data() + word.at) & word.mask) ^ word.bytes;
    }
    if (difference != 0) return std::nullopt;
    return fraction_size_ == 0 ? last_.nanos : nanos_in({text.data() + fraction_start_, fraction_size_});
  }

  void learn(std::string_view text, Moment time);

  /// Eight bytes of the last text, without those of its fraction.
  struct Word {
    size_t at = 0;
    uint64_t mask = 0;
    uint64_t bytes = 0;
  };

  std::array<Word, 8> words_;
  size_t word_count_ = 0;  // 0 if the text is too short or too long for them
  std::string text_;
  Moment last_;
  size_t fraction_start_ = 0;
  size_t fraction_size_ = 0;  // 0 until it is known
};

}  // namespace lagline
