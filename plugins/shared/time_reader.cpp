#include "plugins/shared/time_reader.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>

#include "formats/numeral.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "formats/time/repeated_hour.h"
#include "formats/time/same_second_cache.h"

namespace lagline {
namespace {

using Digits = std::array<char, 40>;

/// Text as it is, and a number as its digits, so that every way of reading takes both.
Result<std::string_view> spelling_of(const Value& value, Digits& digits) {
  std::to_chars_result written{};
  switch (value.kind()) {
    case Value::Kind::Text: return value.as_text();
    case Value::Kind::Numeral:
      if (const bool has_exponent = value.as_text().find_first_of("eE") != std::string_view::npos;
          has_exponent && approximated(value).is_real()) {
        return spelling_of(approximated(value), digits);
      }
      return value.as_text();
    case Value::Kind::Integer: written = std::to_chars(digits.begin(), digits.end(), value.as_integer()); break;
    case Value::Kind::Real:
      written = std::to_chars(digits.begin(), digits.end(), value.as_real(), std::chars_format::fixed);
      break;
    default: return Failure{"it is neither text nor a number"};
  }
  if (written.ec != std::errc()) return Failure{"the number is out of range"};
  return std::string_view(digits.data(), written.ptr);
}

bool is_decimal(std::string_view text) {
  return !text.empty() && std::ranges::count(text, '.') <= 1 &&
         std::ranges::all_of(text, [](char c) { return is_digit(c) || c == '.'; });
}

/// The calling thread's. It holds while the reader and the time stay the same, which is for about a batch.
SameSecondCache& memo_of(uint64_t reader, Instant now) {
  thread_local std::pair<uint64_t, Instant> owner;
  thread_local SameSecondCache memo;
  if (std::exchange(owner, {reader, now}) != std::pair(reader, now)) memo.forget();
  return memo;
}

}  // namespace

uint64_t TimeReader::next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

void TimeReader::add(std::string_view way) {
  if (way == "unixtime") return ways_.push_back({Way::Kind::WholeNumber});
  if (way == "float") return ways_.push_back({Way::Kind::Number});
  ways_.push_back({Way::Kind::Format, Strptime(way)});
}

Result<Moment> TimeReader::Way::read(std::string_view text, const TimeContext& context) const {
  if (kind == Kind::Format) return format.parse(text, context);
  if (kind != Kind::AnySpelling && !is_decimal(text)) return Failure{"it is not a number"};
  return read_any_time(Value::text(kind == Kind::WholeNumber ? text.substr(0, text.find('.')) : text), context);
}

Result<Instant> TimeReader::read(const Value& value, Instant now) const {
  if (value.kind() == Value::Kind::Time) return value.as_time();
  Digits digits;
  const Result<std::string_view> text = spelling_of(value, digits);
  if (!text) return text.failure();
  const auto parse = [&](const TimeContext& context) {
    Result<Moment> read = ways_.empty() ? read_any_time(Value::text(*text), context) : ways_[0].read(*text, context);
    for (size_t next = 1; !read && next < ways_.size(); ++next) read = ways_[next].read(*text, context);
    return read;
  };
  const Result<Moment> time = memo_of(serial_, now).read(*text, [&] { return parse_as_of(now, zone_, parse); });
  return time ? time->instant() : time.failure();
}

}  // namespace lagline
