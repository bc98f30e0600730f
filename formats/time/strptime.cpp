#include <algorithm>

#include "formats/time/iso8601.h"
#include "formats/time/ruby_format.h"
#include "formats/time/scanner.h"

namespace lagline {
namespace {

constexpr std::string_view kNumericLetters = "CdeGgHIjkLlMmNQSsUuVWwYy";
constexpr std::string_view kOtherLetters = "AaBbhPpZznt%";

bool starts_with_number(const TimeDirective& d) {
  return d.letter == 0 ? is_digit(d.text[0]) : kNumericLetters.find(d.letter) != std::string_view::npos;
}

size_t fraction_width(const TimeDirective& d) { return d.width != 0 ? d.width : d.letter == 'L' ? 3 : 9; }

/// Remembers which directive gives each part of a time, and refuses a second one.
class DuplicatePartCheck {
 public:
  explicit DuplicatePartCheck(std::string_view format) : format_(format) {}

  /// `written` is the directive itself, or the shorthand that it comes from.
  void add(char letter, const std::string& written) {
    if (letter == 'G' || letter == 'g') week_year_ = written;
    if (letter == 'V') has_week_ = true;
    for (size_t part = 0; part < kParts.size(); ++part) {
      if (letter == 0 || kParts[part].letters.find(letter) == std::string_view::npos) continue;
      if (!claims_[part].empty()) refuse(claims_[part], written, kParts[part].name);
      claims_[part] = written;
    }
  }

  void check_week_year() const {
    if (week_year_.empty() || has_week_ || !claims_[0].empty()) return;
    fail("the time format \"{}\" has {}, the year of an ISO week, but no week %V; the calendar year is %Y",
         printable(format_), week_year_);
  }

 private:
  struct Part {
    std::string_view name;
    std::string_view letters;
  };
  static constexpr std::array<Part, 9> kParts{{{"year", "YysQ"},
                                               {"century", "YCsQ"},
                                               {"month", "mBbhsQ"},
                                               {"day", "desQ"},
                                               {"day of the year", "jsQ"},
                                               {"hour", "HkIlsQ"},
                                               {"minute", "MsQ"},
                                               {"second", "SsQ"},
                                               {"fraction of a second", "LNQ"}}};

  [[noreturn]] void refuse(std::string_view first, std::string_view second, std::string_view part) const {
    const auto has = [&](std::string_view directive) { return first == directive || second == directive; };
    const std::string_view advice =
        has("%s")                ? "; %s counts seconds since 1970, %S is the second of the minute and %N its fraction"
        : has("%m") || has("%M") ? "; %m is the month and %M the minute"
                                 : "";
    fail("in the time format \"{}\", {} and {} contradict each other, as both give the {}{}", printable(format_), first,
         second, part, advice);
  }

  std::string_view format_;
  std::array<std::string, kParts.size()> claims_;
  std::string week_year_;
  bool has_week_ = false;
};

class StrptimeReader {
 public:
  explicit StrptimeReader(std::string_view text) : in_(text) {}

  [[nodiscard]] bool at_end() const { return trim(in_.rest()).empty(); }

  /// `next` is null after the last directive.
  bool read(const TimeDirective& d, const TimeDirective* next) {
    // Where a number follows directly, this one must keep to its usual width.
    const bool is_followed_by_number = next != nullptr && starts_with_number(*next);
    switch (d.letter) {
      case 'Y': return year(fields_.year, is_followed_by_number);
      case 'G': return year(iso_year_, is_followed_by_number);
      case 'C': return number(century_, 2);
      case 'y': return number(short_year_, 2);
      case 'g': return number(iso_year_, 2) && set(iso_year_, *iso_year_ + (*iso_year_ < 69 ? 2000 : 1900));
      case 'm': return number(fields_.month, 2);
      case 'd':
      case 'e': return number(fields_.day, 2);
      case 'j': return number(fields_.day_of_year, 3);
      case 'H':
      case 'k': return number(fields_.hour, 2);
      case 'I':
      case 'l': return number(fields_.hour, 2) && fields_.hour >= 1 && fields_.hour <= 12;
      case 'M': return number(fields_.minute, 2);
      case 'S': return number(fields_.second, 2);
      case 'L':
      case 'N': return set(fields_.nanos, in_.fraction(is_followed_by_number ? fraction_width(d) : SIZE_MAX));
      case 's':
        return epoch(1000,
                     is_followed_by_number && (next->letter == 'L' || next->letter == 'N') ? fraction_width(*next) : 0);
      case 'Q': return epoch(1, 0);
      case 'u': return number(weekday_, 1) && *weekday_ >= 1 && *weekday_ <= 7;
      case 'w': return number(weekday_, 1) && *weekday_ <= 6;
      case 'U':
      case 'W':
      case 'V': week_letter_ = d.letter; return number(week_, 2) && week_ <= 53;
      case 'B':
      case 'b':
      case 'h': return set(fields_.month, in_.name(kMonthNames)) && set(fields_.month, *fields_.month + 1);
      case 'A':
      case 'a': return set(weekday_, in_.name(kWeekdayNames));
      case 'P':
      case 'p': return meridiem();
      case 'Z':
      case 'z': return zone();
      case 'n':
      case 't': return literal(" ");
      case '%': return literal("%");
      default: return literal(d.text);
    }
  }

  Result<Moment> finish(const TimeContext& context) {
    if (epoch_millis_) {
      const Moment whole = Moment::from_millis(*epoch_millis_);
      if (fields_.nanos == 0) return whole;
      return epoch_negative_ ? Moment{whole.seconds - 1, static_cast<int32_t>(kNanosPerSecond - fields_.nanos)}
                             : Moment{whole.seconds, fields_.nanos};
    }
    if (short_year_) fields_.year = century_.value_or(*short_year_ < 69 ? 20 : 19) * 100 + *short_year_;
    if (afternoon_) fields_.hour = fields_.hour % 12 + (*afternoon_ ? 12 : 0);
    if (!fields_.day && !fields_.day_of_year) set_date_from_week();
    return fields_.resolve(context);
  }

 private:
  template <class Target, class Number>
  static bool set(Target& target, std::optional<Number> value) {
    if (value) target = static_cast<int>(*value);
    return value.has_value();
  }
  static bool set(std::optional<int>& target, int value) { return set(target, std::optional(value)); }

  template <class Target>
  bool number(Target& target, size_t width) {
    return set(target, in_.digits(1, in_.skip(' ') ? width - 1 : width));
  }

  bool year(std::optional<int>& target, bool is_followed_by_number) {
    const int sign = in_.skip('-') ? -1 : 1;
    return set(target, in_.digits(1, is_followed_by_number ? 4 : 9)) && set(target, *target * sign);
  }

  /// Leaves the last `fraction_digits` of the run of digits, for a format such as %s%L.
  bool epoch(int64_t millis_per_unit, size_t fraction_digits) {
    constexpr size_t kMaxDigits = 15;
    epoch_negative_ = in_.skip('-');
    const size_t run = std::ranges::find_if_not(in_.rest(), is_digit) - in_.rest().begin();
    if (run <= fraction_digits || run - fraction_digits > kMaxDigits) return false;
    epoch_millis_ = in_.digits(1, run - fraction_digits).value_or(0) * millis_per_unit * (epoch_negative_ ? -1 : 1);
    return true;
  }

  /// Of `+0800 CST` the offset counts, since a name may be ambiguous or unknown.
  bool zone() {
    const bool is_name = !in_.at_end() && is_letter(in_.rest()[0]);
    const std::optional<int32_t> offset = in_.offset();
    if (!is_name || !fields_.offset) return set(fields_.offset, offset);
    if (!offset) in_.skip(in_.rest().substr(0, std::ranges::find_if_not(in_.rest(), is_letter) - in_.rest().begin()));
    return true;
  }

  bool meridiem() {
    constexpr std::array<std::string_view, 4> kSpellings{"am", "pm", "a.m.", "p.m."};
    for (size_t i = 0; i < kSpellings.size() && !afternoon_; ++i) {
      if (in_.skip_ignoring_case(kSpellings[i])) afternoon_ = i % 2 == 1;
    }
    return afternoon_.has_value();
  }

  bool literal(std::string_view text) {
    return std::ranges::all_of(text, [&](char c) {
      if (is_space(c)) in_.skip_blanks();
      return is_space(c) || in_.skip(c);
    });
  }

  void set_date_from_week() {
    const std::optional<int> year = week_letter_ == 'V' ? iso_year_ : fields_.year;
    if (week_letter_ == 0 || !year || std::abs(*year) > 9999) return;
    const int first_weekday = week_letter_ == 'U' ? 0 : 1;
    const auto days_into_week = [&](int weekday) { return (weekday - first_weekday + 7) % 7; };
    // Week 1 holds January 4th in the ISO count, and in the others it is the first whole one.
    const int64_t in_week_one = day_number(*year, 1, week_letter_ == 'V' ? 4 : 7);
    const int64_t week_one = in_week_one - days_into_week(weekday_of(in_week_one));
    fields_.set_date(week_one + (week_ - 1) * 7 + days_into_week(weekday_.value_or(first_weekday)));
  }

  TimeScanner in_;
  TimeFields fields_;
  std::optional<int> century_;
  std::optional<int> short_year_;
  std::optional<int> iso_year_;
  std::optional<int> weekday_;
  int week_ = 0;
  char week_letter_ = 0;
  std::optional<bool> afternoon_;
  std::optional<int64_t> epoch_millis_;
  bool epoch_negative_ = false;
};

}  // namespace

Strptime::Strptime(std::string_view format) : iso8601_(format == "%iso8601") {
  if (iso8601_) return;
  DuplicatePartCheck claims(format);
  for (TimeDirective& directive : split_time_format(format)) {
    const char letter = directive.letter;
    if (const std::string_view expansion = expand_time_shorthand(letter); !expansion.empty()) {
      for (TimeDirective& part : split_time_format(expansion)) {
        claims.add(part.letter, directive.text);
        directives_.push_back(std::move(part));
      }
    } else if (letter == 0 || kNumericLetters.find(letter) != format.npos ||
               kOtherLetters.find(letter) != format.npos) {
      claims.add(letter, directive.text);
      directives_.push_back(std::move(directive));
    } else {
      fail("the time format \"{}\" has the unknown directive {}{}", printable(format), printable(directive.text),
           letter == 'f' ? "; a fraction of a second is %N" : "");
    }
  }
  claims.check_week_year();
}

Result<Moment> Strptime::parse(std::string_view text, const TimeContext& context) const {
  return read(text, context, false);
}

Result<Moment> Strptime::parse_whole(std::string_view text, const TimeContext& context) const {
  return read(text, context, true);
}

Result<Moment> Strptime::read(std::string_view text, const TimeContext& context, bool whole) const {
  if (iso8601_) return parse_iso8601(text, context.zone);
  constexpr Failure kMismatch{"the text does not match the time format"};
  StrptimeReader reader(text);
  for (size_t i = 0; i < directives_.size(); ++i) {
    if (!reader.read(directives_[i], i + 1 < directives_.size() ? &directives_[i + 1] : nullptr)) return kMismatch;
  }
  if (whole && !reader.at_end()) return kMismatch;
  return reader.finish(context);
}

}  // namespace lagline
