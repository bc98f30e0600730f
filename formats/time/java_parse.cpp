#include <algorithm>

#include "formats/time/java_pattern.h"
#include "formats/time/scanner.h"

namespace lagline {
namespace {

constexpr std::string_view kMismatch = "the text does not match the time pattern";

class JavaReader {
 public:
  JavaReader(std::string_view text, int earliest_short_year) : in_(text), earliest_short_year_(earliest_short_year) {}

  /// Why the part could not be read, or nothing.
  std::string_view read(const JavaPattern::Part& part) {
    if (part.letter == 0) return in_.skip(part.text) ? std::string_view() : kMismatch;
    const size_t size_before = in_.rest().size();
    in_.skip_blanks();
    if (!part.numeric) return read_word(part.letter) ? "" : kMismatch;

    const size_t digits_start = in_.rest().size();
    const size_t blanks = std::min(size_before - digits_start, part.count);
    const auto number = in_.digits(1, part.is_followed_by_number ? std::min<size_t>(part.count - blanks, 9) : 9);
    if (!number) return kMismatch;
    const bool short_year = part.letter == 'y' && part.count <= 2 && digits_start - in_.rest().size() == 2;
    const int64_t value = short_year ? earliest_short_year_ + floor_mod(*number - earliest_short_year_, 100) : *number;
    return store(part.letter, static_cast<int>(value));
  }

  Result<Moment> finish(const TimeContext& context) {
    if (before_christ_ && fields_.year) fields_.year = 1 - *fields_.year;
    if (!has_hour_of_day_ && afternoon_) fields_.hour += 12;
    if (!fields_.day && !fields_.day_of_year) set_date_from_week();
    return fields_.resolve(context, TimeZone::Repeated::Later);
  }

 private:
  bool read_word(char letter) {
    static constexpr std::array<std::string_view, 2> kEras{"AD", "BC"};
    static constexpr std::array<std::string_view, 2> kHalves{"AM", "PM"};
    std::optional<int> found;
    switch (letter) {
      case 'G': before_christ_ = (found = in_.name(kEras)) == 1; break;
      case 'a': afternoon_ = (found = in_.name(kHalves)) == 1; break;
      case 'E': weekday_ = found = in_.name(kWeekdayNames); break;
      case 'M': fields_.month = (found = in_.name(kMonthNames)).value_or(0) + 1; break;
      default: fields_.offset = found = in_.common_offset();
    }
    return found.has_value();
  }

  std::string_view store(char letter, int value) {
    const auto within = [value](int lowest, int highest, std::string_view otherwise) {
      return value >= lowest && value <= highest ? std::string_view() : otherwise;
    };
    switch (letter) {
      case 'y': fields_.year = value; return within(1, 9999, "the year is not between 1 and 9999");
      case 'M': fields_.month = value; return within(1, 12, "the month is not between 1 and 12");
      case 'd': fields_.day = value; return {};
      case 'D': fields_.day_of_year = value; return {};
      case 'w': week_of_year_ = value; return within(1, 53, "the week is not between 1 and 53");
      case 'W': week_of_month_ = value; return within(1, 6, "the week of the month is not between 1 and 6");
      case 'F': weekday_ordinal_ = value; return within(1, 5, "the weekday's ordinal is not between 1 and 5");
      case 'u': weekday_ = value % 7; return within(1, 7, "the weekday is not between 1 and 7");
      case 'H': set_hour_of_day(value); return within(0, 23, "the hour is above 23");
      case 'k': set_hour_of_day(value % 24); return within(1, 24, "the hour is not between 1 and 24");
      case 'K': set_hour_of_half_day(value); return within(0, 11, "the hour is above 11; HH reads a 24-hour clock");
      case 'h':
        set_hour_of_half_day(value % 12);
        return within(1, 12, "the hour is not between 1 and 12; HH reads a 24-hour clock");
      case 'm': fields_.minute = value; return {};
      case 's': fields_.second = value; return within(0, 59, "the second is above 59");
      default:
        fields_.nanos = static_cast<int32_t>(value % 1000 * kNanosPerMilli);
        return within(0, 999, "S counts milliseconds, and the text has more than 999");
    }
  }

  void set_hour_of_day(int hour) {
    fields_.hour = hour;
    has_hour_of_day_ = true;
  }
  void set_hour_of_half_day(int hour) {
    if (!has_hour_of_day_) fields_.hour = hour;
  }

  void set_date_from_week() {
    if (!week_of_year_ && !week_of_month_ && !weekday_ordinal_ && !weekday_) return;
    const int64_t first = day_number(fields_.year.value_or(1970), week_of_year_ ? 1 : fields_.month.value_or(1), 1);
    const int weekday = weekday_.value_or(0);
    if (const auto week = week_of_year_ ? week_of_year_ : week_of_month_) {
      fields_.set_date(start_of_us_week(first) + (*week - 1) * 7 + weekday);
    } else {
      fields_.set_date(first + floor_mod(weekday - weekday_of(first), 7) + (weekday_ordinal_.value_or(1) - 1) * 7);
    }
  }

  TimeScanner in_;
  int earliest_short_year_;
  TimeFields fields_;
  std::optional<int> week_of_year_;
  std::optional<int> week_of_month_;
  std::optional<int> weekday_ordinal_;
  std::optional<int> weekday_;
  bool before_christ_ = false;
  bool afternoon_ = false;
  bool has_hour_of_day_ = false;
};

}  // namespace

Result<Moment> JavaPattern::parse(std::string_view text, const TimeContext& context) const {
  JavaReader reader(text, earliest_short_year_);
  for (const Part& part : parts_) {
    if (const std::string_view problem = reader.read(part); !problem.empty()) return Failure{problem};
  }
  return reader.finish(context);
}

}  // namespace lagline
