#include "formats/syslog/timestamp.h"

#include <algorithm>

#include "formats/time/scanner.h"

namespace lagline {
namespace {

class SyslogTimeReader {
 public:
  SyslogTimeReader(std::string_view text, int latest_year, bool is_cisco)
      : in_(text), latest_year_(latest_year), is_cisco_(is_cisco) {}

  bool read() {
    if (attempt(&SyslogTimeReader::epoch)) return true;
    has_weekday_ = attempt(&SyslogTimeReader::weekday);
    if (!(attempt(&SyslogTimeReader::named_date) || attempt(&SyslogTimeReader::numeric_date)) || !clock()) return false;
    attempt(&SyslogTimeReader::half_of_day);
    attempt(&SyslogTimeReader::later_year);
    if (!fields_.offset && attempt(&SyslogTimeReader::later_zone)) attempt(&SyslogTimeReader::later_year);
    return at_word_end();
  }

  [[nodiscard]] const TimeFields& fields() const { return fields_; }
  [[nodiscard]] std::string_view rest() const { return in_.rest(); }

 private:
  /// Takes nothing unless the whole step succeeds.
  bool attempt(bool (SyslogTimeReader::*step)()) {
    SyslogTimeReader ahead = *this;
    if (!(ahead.*step)()) return false;
    *this = ahead;
    return true;
  }

  [[nodiscard]] bool at_word_end() const { return in_.at_end() || is_space(rest()[0]) || rest()[0] == ':'; }

  bool blanks() {
    if (!in_.skip(' ')) return false;
    in_.skip_blanks();
    return true;
  }

  template <class Target>
  bool number(Target& target, size_t fewest, size_t most) {
    const auto found = in_.digits(fewest, most);
    if (found) target = static_cast<int>(*found);
    return found.has_value();
  }

  bool fraction() {
    const auto nanos = in_.skip('.') || in_.skip(',') ? in_.fraction() : std::nullopt;
    fields_.nanos = nanos.value_or(0);
    return nanos.has_value();
  }

  bool epoch() {
    const auto seconds = in_.digits(10, 10);
    if (!seconds || !fraction() || !at_word_end()) return false;
    const CivilTime utc({*seconds}, TimeZone::utc());
    fields_ = {utc.year, utc.month, utc.day, {}, utc.hour, utc.minute, utc.second, fields_.nanos, 0};
    return true;
  }

  bool weekday() { return in_.name(kWeekdayNames) && (in_.skip(','), blanks()); }
  bool year_and_blanks() { return number(fields_.year, 4, 4) && blanks(); }
  bool day_and_blanks() { return number(fields_.day, 1, 2) && (in_.skip(','), blanks()); }

  /// Mar 5, 5 Mar, Mar 5 2024 or 2024 Mar 5, and the blanks after it.
  bool named_date() {
    const bool year_first = attempt(&SyslogTimeReader::year_and_blanks);
    const bool day_first = attempt(&SyslogTimeReader::day_and_blanks);
    const std::optional<int> month = in_.name(kMonthNames);
    if (!month || !blanks() || (!day_first && !day_and_blanks())) return false;
    fields_.month = *month + 1;
    if (!year_first) attempt(&SyslogTimeReader::year_and_blanks);
    return true;
  }

  bool numeric_date() {
    const auto separator = [&] { return in_.skip('-') || in_.skip('/'); };
    return number(fields_.year, 4, 4) && separator() && number(fields_.month, 1, 2) && separator() &&
           number(fields_.day, 1, 2) && (in_.skip('T') || in_.skip('t') || blanks());
  }

  bool clock() {
    if (!number(fields_.hour, 1, 2) || !in_.skip(':') || !number(fields_.minute, 2, 2)) return false;
    if (attempt(&SyslogTimeReader::second)) attempt(&SyslogTimeReader::fraction);
    if (!at_word_end()) fields_.offset = in_.offset();
    return true;
  }
  bool second() { return in_.skip(':') && number(fields_.second, 2, 2); }

  /// A host or a program may be called PM, WEST or CAT. Such a word is a part of the time only if what follows it
  /// shows that: the year of `date`'s form, a Cisco message, or both a host and a program.
  [[nodiscard]] bool last_word_is_of_the_time() const {
    SyslogTimeReader ahead = *this;
    const bool has_year = ahead.attempt(&SyslogTimeReader::later_year);
    if (has_year && has_weekday_) return true;
    const bool has_colon = ahead.in_.skip(':');
    const std::string_view first = ahead.next_word();
    if (has_colon) return is_cisco_ || has_year || first.starts_with('%') || first.ends_with("]:");
    if (first.empty() || !is_word_char(first[0]) || first.ends_with(':') || first.find_first_of("[=\",") != first.npos)
      return false;
    const std::string_view second = ahead.next_word();
    return second.find_first_of("{=\"") == second.npos &&
           (second.ends_with(':') || (second.ends_with(']') && !second.starts_with('[')));
  }

  std::string_view next_word() {
    in_.skip_blanks();
    const std::string_view word = rest().substr(0, rest().find(' '));
    in_ = TimeScanner(rest().substr(word.size()));
    return word;
  }

  bool half_of_day() {
    const bool is_morning = in_.skip(" AM");
    if ((!is_morning && !in_.skip(" PM")) || fields_.hour > 12 || !at_word_end()) return false;
    fields_.hour = fields_.hour % 12 + (is_morning ? 0 : 12);
    return last_word_is_of_the_time() || SyslogTimeReader(*this).later_zone();
  }

  /// Not the start of 2001:db8::1, nor a host called 2048.
  bool later_year() {
    if (fields_.year || !blanks() || !number(fields_.year, 4, 4)) return false;
    const std::string_view after = rest().substr(rest().starts_with(':') ? 1 : 0);
    return *fields_.year >= 1970 && *fields_.year <= latest_year_ && at_word_end() &&
           (after.empty() || is_space(after[0]) || after[0] == '%');
  }

  bool later_zone() {
    if (!blanks()) return false;
    const std::string_view word = rest().substr(0, rest().find_first_of(" :"));
    if (word.size() < 3 || word.size() > 8 || std::ranges::any_of(word, [](char c) { return c != ascii_upper(c); }))
      return false;
    fields_.offset = in_.offset();
    if (!fields_.offset || !at_word_end()) return false;
    return !is_letter(word[0]) || word == "UTC" || word == "GMT" || last_word_is_of_the_time();
  }

  TimeScanner in_;
  TimeFields fields_;
  int latest_year_;
  bool is_cisco_;
  bool has_weekday_ = false;
};

}  // namespace

std::optional<TimeFields> take_syslog_time(std::string_view& text, int latest_year, bool is_cisco) {
  SyslogTimeReader reader(text, latest_year, is_cisco);
  if (!reader.read()) return std::nullopt;
  text = reader.rest();
  return reader.fields();
}

}  // namespace lagline
