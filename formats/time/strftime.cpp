#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "formats/text.h"
#include "formats/time/calendar.h"
#include "formats/time/digits.h"
#include "formats/time/ruby_format.h"

namespace lagline {
namespace {

class Printer {
 public:
  Printer(std::string& out, Moment time, const TimeZone& zone) : out_(out), time_(time), zone_(zone), at_(time, zone) {}

  void print(const TimeDirective& d) {
    switch (d.letter) {
      case 'Y': return number(d, at_.year, at_.year < 0 ? 5 : 4);
      case 'C': return number(d, floor_div(at_.year, 100), 2);
      case 'y': return number(d, floor_mod(at_.year, 100), 2);
      case 'm': return number(d, at_.month, 2);
      case 'd': return number(d, at_.day, 2);
      case 'e': return number(d, at_.day, 2, ' ');
      case 'j': return number(d, at_.day_of_year(), 3);
      case 'H': return number(d, at_.hour, 2);
      case 'k': return number(d, at_.hour, 2, ' ');
      case 'I': return number(d, (at_.hour + 11) % 12 + 1, 2);
      case 'l': return number(d, (at_.hour + 11) % 12 + 1, 2, ' ');
      case 'M': return number(d, at_.minute, 2);
      case 'S': return number(d, at_.second, 2);
      case 's': return number(d, time_.seconds, 1);
      case 'u': return number(d, (at_.weekday() + 6) % 7 + 1, 1);
      case 'w': return number(d, at_.weekday(), 1);
      case 'U': return number(d, (at_.day_of_year() + 6 - at_.weekday()) / 7, 2);
      case 'W': return number(d, (at_.day_of_year() + 6 - (at_.weekday() + 6) % 7) / 7, 2);
      case 'G': return number(d, iso_week_of(at_.days).year, 4);
      case 'g': return number(d, floor_mod(iso_week_of(at_.days).year, 100), 2);
      case 'V': return number(d, iso_week_of(at_.days).week, 2);
      case 'B': return word(d, kMonthNames[at_.month - 1], Case::Upper);
      case 'b':
      case 'h': return word(d, kMonthNames[at_.month - 1].substr(0, 3), Case::Upper);
      case 'A': return word(d, kWeekdayNames[at_.weekday()], Case::Upper);
      case 'a': return word(d, kWeekdayNames[at_.weekday()].substr(0, 3), Case::Upper);
      case 'p': return word(d, at_.hour < 12 ? "AM" : "PM", Case::Lower);
      case 'P': return word(d, at_.hour < 12 ? "am" : "pm", Case::Upper);
      case 'Z': return word(d, zone_.abbreviation_at(time_.seconds), Case::Lower);
      case 'z': return offset(d);
      case 'n': return word(d, "\n", Case::Same);
      case 't': return word(d, "\t", Case::Same);
      case '%': return word(d, "%", Case::Same);
      case 0: return plain(d.text);
      default: {
        const std::string_view expansion = expand_time_shorthand(d.letter);
        return expansion.empty() ? plain(d.text) : word(d, Strftime(expansion).format(time_, zone_), Case::Same);
      }
    }
  }

 private:
  enum class Case { Same, Upper, Lower };

  void plain(std::string_view text) {
    for (const char c : text) out_ += c;
  }

  void number(const TimeDirective& d, int64_t value, size_t width, char pad = '0') {
    append_padded(out_, value, d.pad == '-' ? 0 : d.width != 0 ? d.width : width, d.pad != 0 ? d.pad : pad);
  }

  void word(const TimeDirective& d, std::string_view text, Case swapped) {
    if (d.pad != '-' && d.width > text.size() && !text.empty()) {
      out_.append(d.width - text.size(), d.pad == '0' ? '0' : ' ');
    }
    const Case style = d.swap_case && swapped != Case::Same ? swapped : d.upper_case ? Case::Upper : Case::Same;
    for (const char c : text) out_ += style == Case::Upper ? ascii_upper(c) : style == Case::Lower ? ascii_lower(c) : c;
  }

  void offset(const TimeDirective& d) {
    const int size = std::abs(at_.offset);
    const int parts = d.colons == 3 ? (size % 3600 == 0 ? 1 : size % 60 == 0 ? 2 : 3) : d.colons == 2 ? 3 : 2;
    const int after_hours = (parts - 1) * (d.colons == 0 ? 2 : 3);
    const int hour_digits = std::max(2, d.width - after_hours - 1);
    if (d.pad == ' ') out_.append(hour_digits - (size < 36000 ? 1 : 2), ' ');
    out_ += at_.offset < 0 || (d.pad == '-' && zone_.is_utc()) ? '-' : '+';
    append_padded(out_, size / 3600, d.pad == ' ' ? 1 : hour_digits);
    for (int part = 1; part < parts; ++part) {
      if (d.colons != 0) out_ += ':';
      append_padded(out_, part == 1 ? size / 60 % 60 : size % 60, 2);
    }
  }

  std::string& out_;
  Moment time_;
  const TimeZone& zone_;
  CivilTime at_;
};

struct Piece {
  std::string text;
  size_t fraction_digits = 0;  // that follow it
};

/// A stamp is printed for every record, and from one to the next only the fraction of a second changes.
struct PrintedSecond {
  uint64_t format = 0;
  int64_t time = 0;
  TimeZone zone;
  std::vector<Piece> pieces;
};

std::vector<Piece> print_around_fractions(std::span<const TimeDirective> directives, Moment time,
                                          const TimeZone& zone) {
  std::vector<Piece> pieces;
  std::string text;
  Printer printer(text, time, zone);
  for (const TimeDirective& directive : directives) {
    if (directive.letter == 'L' || directive.letter == 'N') {
      const size_t usual_digits = directive.letter == 'L' ? 3 : 9;
      pieces.push_back({std::exchange(text, {}), directive.width != 0 ? directive.width : usual_digits});
    } else {
      printer.print(directive);
    }
  }
  pieces.push_back({text});
  return pieces;
}

std::atomic<uint64_t> formats_made = 0;

}  // namespace

Strftime::Strftime(std::string_view format) : id_(++formats_made) {
  for (TimeDirective& directive : split_time_format(format)) {
    // Flags apply to a shorthand as a whole, so only one without any can be spelt out here.
    const std::string_view expansion = directive.text.size() == 2 ? expand_time_shorthand(directive.letter) : "";
    if (expansion.empty()) directives_.push_back(std::move(directive));
    for (TimeDirective& part : split_time_format(expansion)) directives_.push_back(std::move(part));
  }
}

void Strftime::append(std::string& out, Moment time, const TimeZone& zone) const {
  thread_local std::array<PrintedSecond, 4> recent;
  PrintedSecond& second = recent[id_ % recent.size()];
  if (second.format != id_ || second.time != time.seconds || second.zone != zone) {
    second = {id_, time.seconds, zone, print_around_fractions(directives_, time, zone)};
  }
  for (const Piece& piece : second.pieces) append_fraction(out += piece.text, time.nanos, piece.fraction_digits);
}

std::string Strftime::format(Moment time, const TimeZone& zone) const {
  std::string out;
  append(out, time, zone);
  return out;
}

}  // namespace lagline
