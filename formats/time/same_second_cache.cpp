#include "formats/time/same_second_cache.h"

#include <algorithm>

namespace lagline {

void SameSecondCache::learn(std::string_view text, Moment time) {
  constexpr size_t kMaxDigits = 9;
  fraction_size_ = 0;
  if (text.size() == text_.size() && time.seconds == last_.seconds && time.nanos != last_.nanos) {
    const std::string_view last = text_;
    size_t start = std::ranges::mismatch(text, last).in1 - text.begin();
    size_t end = start;
    while (start > 0 && is_digit(text[start - 1])) --start;
    while (end < text.size() && is_digit(text[end])) ++end;
    const size_t size = end - start;
    const bool is_the_fraction = size <= kMaxDigits && text.substr(end) == last.substr(end) &&
                                 nanos_in(text.substr(start, size)) == time.nanos &&
                                 nanos_in(last.substr(start, size)) == last_.nanos;
    fraction_start_ = start;
    fraction_size_ = is_the_fraction ? size : 0;
  }
  text_ = text;
  last_ = time;

  constexpr size_t kWordSize = sizeof(uint64_t);
  const bool fits = text.size() >= kWordSize && text.size() <= kWordSize * words_.size();
  word_count_ = fits ? (text.size() + kWordSize - 1) / kWordSize : 0;
  std::array<char, 8 * kWordSize> kept;
  kept.fill('\xFF');
  if (fits && fraction_size_ > 0) std::fill_n(&kept[fraction_start_], fraction_size_, '\0');
  for (size_t i = 0; i < word_count_; ++i) {
    const size_t at = std::min(i * kWordSize, text.size() - kWordSize);
    const auto mask = load<uint64_t>(&kept[at]);
    words_[i] = {at, mask, load<uint64_t>(&text[at]) & mask};
  }
}

}  // namespace lagline
