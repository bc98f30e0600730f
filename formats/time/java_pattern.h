#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/time/fields.h"

namespace lagline {

/// A pattern of Java's SimpleDateFormat, with US English names, compiled.
///
/// It departs from Java in three ways: Y is the calendar year, as those who write it mean; the calendar is Gregorian
/// before 1582 too; and a weekday that contradicts the date is ignored. Fields out of range are refused, as Java's are
/// after setLenient(false).
class JavaPattern {
 public:
  /// A run of one letter, or literal text.
  struct Part {
    char letter = 0;
    size_t count = 0;
    std::string text;
    bool numeric = false;
    bool is_followed_by_number = false;  // a number follows directly, so this one is exactly `count` wide
  };

  JavaPattern() = default;
  /// Throws Error for an unknown letter or an open quote. A two-digit year will be read as within 80 years before
  /// and 20 after `today`.
  JavaPattern(std::string_view pattern, Instant today);

  /// Text after the last field is ignored.
  Result<Moment> parse(std::string_view text, const TimeContext& context) const;

  void append(std::string& out, Moment time, const TimeZone& zone) const;

 private:
  std::vector<Part> parts_;
  int earliest_short_year_ = 0;
};

/// The Sunday on or before a day: weeks in the US start there, and week 1 is the one that holds the 1st.
int64_t start_of_us_week(int64_t day);

}  // namespace lagline
