#include "formats/time/any_time.h"

#include <algorithm>

#include "formats/numeral.h"
#include "formats/time/iso8601.h"
#include "formats/time/ruby_format.h"
#include "formats/time/scanner.h"

namespace lagline {
namespace {

const std::vector<Strptime>& named_month_formats() {
  static const std::vector<Strptime> formats = [] {
    std::vector<Strptime> all;
    for (const std::string_view shape :
         {"%a, %d %b %Y {}", "%d %b %Y {}", "%d-%b-%Y {}", "%a %b %d {} %Y", "%a %b %d {} %z %Y", "%d/%b/%Y:{}",
          "%b %d, %Y {}", "%b %d {}", "%b %d %Y {}", "%b %d {} %Y", "%b %d {} %z %Y", "%a %b %d %Y {}", "%Y-%m-%d {}",
          "%Y/%m/%d {}"}) {
      for (const std::string_view clock : {"%T", "%T.%N", "%R", "%T %p", "%T.%N %p", "%R %p"}) {
        const std::string format = fmt::format(fmt::runtime(shape), clock);
        all.emplace_back(format);
        if (format.find("%z") == std::string::npos) all.emplace_back(format + " %z");
      }
    }
    for (const char* date : {"%a, %d %b %Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"}) all.emplace_back(date);
    return all;
  }();
  return formats;
}

bool is_plain_number(std::string_view text) {
  const auto points = std::ranges::count(text, '.');
  return points <= 1 && std::ranges::count_if(text, is_digit) + points == std::ssize(text) && !text.empty();
}

/// 20240305 and 20240305100203 are dates, though they could be read as seconds in 1970 and milliseconds in 2611.
bool looks_like_a_compact_date(std::string_view whole_digits) {
  return (whole_digits.size() == 8 || whole_digits.size() == 14) && whole_digits.starts_with("20");
}

Result<Moment> read_text(std::string_view text, const TimeContext& context) {
  if (text.size() > 4 && text[4] == '-') return parse_iso8601(text, context.zone);
  text = trim(text);
  const std::string_view whole = text.substr(0, text.find('.'));
  if (!is_plain_number(text) || looks_like_a_compact_date(whole)) return parse_spelt_time(text, context);
  const size_t digits = whole.size();
  return parse_epoch(text, digits <= 11 ? kNanosPerSecond : digits <= 14 ? kNanosPerMilli : digits <= 17 ? 1000 : 1);
}

}  // namespace

Result<Moment> parse_spelt_time(std::string_view text, const TimeContext& context) {
  text = trim(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  // JavaScript and mail put the name of the zone after its offset: GMT+0900 (JST).
  if (text.ends_with(')')) text = text.substr(0, text.rfind(" ("));
  const Result<Moment> iso = parse_iso8601(text, context.zone);
  if (iso) return iso;
  for (const Strptime& format : named_month_formats()) {
    if (const Result<Moment> time = format.parse_whole(text, context)) return time;
  }
  TimeScanner in(text);
  if (in.digits(1, 2) && (in.skip('/') || in.skip('.') || in.skip('-')) && in.digits(1, 2)) {
    return Failure{"the order of day, month and year is ambiguous without a format"};
  }
  return iso;
}

Result<Moment> parse_epoch(std::string_view text, int64_t nanos_per_unit) {
  constexpr Failure kNotANumber{"the time is not a number"};
  const bool negative = text.starts_with('-');
  const std::string_view digits = text.substr(0, text.find('.')).substr(negative ? 1 : 0);
  const auto whole = is_plain_number(digits) ? parse_integer(digits) : std::nullopt;
  TimeScanner in(text.substr(digits.size() + (negative ? 1 : 0)));
  const auto billionths = in.skip('.') ? in.fraction() : 0;
  if (!whole || !billionths || !in.at_end()) return kNotANumber;

  const int64_t per_second = kNanosPerSecond / nanos_per_unit;
  const Moment time{*whole / per_second,
                    static_cast<int32_t>(*whole % per_second * nanos_per_unit + *billionths / per_second)};
  if (!negative) return time;
  return time.nanos == 0 ? Moment{-time.seconds}
                         : Moment{-time.seconds - 1, static_cast<int32_t>(kNanosPerSecond - time.nanos)};
}

Result<Moment> read_any_time(const Value& value, const TimeContext& context) {
  switch (value.kind()) {
    case Value::Kind::Time: return Moment::of(value.as_time());
    case Value::Kind::Text: return read_text(value.as_text(), context);
    case Value::Kind::Integer: return read_text(std::to_string(value.as_integer()), context);
    case Value::Kind::Numeral:
      if (value.as_text().find_first_of("eE") == std::string_view::npos) return read_text(value.as_text(), context);
      if (const Value near = approximated(value); near.is_real()) return read_any_time(near, context);
      break;
    case Value::Kind::Real: {
      const double number = value.as_real();
      if (!(number >= 0 && number < 9e18)) break;
      return read_text(number < 1e16 ? to_text(value) : std::to_string(static_cast<int64_t>(number)), context);
    }
    default: break;
  }
  return Failure{"the value is neither text nor a number that could be a time"};
}

}  // namespace lagline
