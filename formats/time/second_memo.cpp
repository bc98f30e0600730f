#include "formats/time/second_memo.h"

#include <algorithm>

namespace lagline {

void SecondMemo::learn(std::string_view text, Moment time) {
  constexpr size_t kMostDigits = 9;
  fraction_size_ = 0;
  if (text.size() == text_.size() && time.seconds == last_.seconds && time.nanos != last_.nanos) {
    const std::string_view last = text_;
    size_t start = std::ranges::mismatch(text, last).in1 - text.begin();
    size_t end = start;
    while (start > 0 && is_digit(text[start - 1])) --start;
    while (end < text.size() && is_digit(text[end])) ++end;
    const size_t size = end - start;
    const bool is_the_fraction = size <= kMostDigits && text.substr(end) == last.substr(end) &&
                                 nanos_in(text.substr(start, size)) == time.nanos &&
                                 nanos_in(last.substr(start, size)) == last_.nanos;
    fraction_start_ = start;
    fraction_size_ = is_the_fraction ? size : 0;
  }
  text_ = text;
  last_ = time;
}

}  // namespace lagline
