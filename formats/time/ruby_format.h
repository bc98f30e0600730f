#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/time/fields.h"

namespace lagline {

/// One piece of a format such as "%Y-%m-%d": a directive with its flags, or plain text.
struct TimeDirective {
  char letter = 0;  // 0 for plain text
  char pad = 0;     // '0', ' ', '-' for none, or 0 for the directive's own
  bool upper_case = false;
  bool swap_case = false;
  uint8_t colons = 0;
  uint16_t width = 0;
  std::string text;  // as written
};

std::vector<TimeDirective> split_time_format(std::string_view format);

/// The format that a shorthand such as %F stands for, or nothing.
std::string_view expand_time_shorthand(char letter);

/// Ruby's Time#strftime, compiled. As in Ruby, an unknown directive prints as it is written.
class Strftime {
 public:
  Strftime() = default;
  explicit Strftime(std::string_view format);

  void append(std::string& out, Moment time, const TimeZone& zone) const;
  [[nodiscard]] std::string format(Moment time, const TimeZone& zone) const;

 private:
  std::vector<TimeDirective> directives_;
  uint64_t id_ = 0;  // equal only for copies of one format
};

/// Ruby's Time.strptime, compiled, with fluentd's additions: %iso8601, and text after the last directive is ignored.
class Strptime {
 public:
  Strptime() = default;
  /// Throws Error for a directive that cannot be read.
  explicit Strptime(std::string_view format);

  Result<Moment> parse(std::string_view text, const TimeContext& context) const;
  /// Like parse(), but nothing may follow the time.
  Result<Moment> parse_whole(std::string_view text, const TimeContext& context) const;

 private:
  Result<Moment> read(std::string_view text, const TimeContext& context, bool whole) const;

  bool iso8601_ = false;
  std::vector<TimeDirective> directives_;
};

}  // namespace lagline
