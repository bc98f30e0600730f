#include "formats/time/ruby_format.h"

#include "formats/time/scanner.h"

namespace lagline {
namespace {

TimeDirective take_directive(std::string_view& format) {
  TimeDirective directive;
  TimeScanner in(format.substr(1));
  for (;;) {
    if (in.skip('-')) {
      directive.pad = '-';
    } else if (in.skip('0')) {
      directive.pad = directive.pad == '-' ? '-' : '0';
    } else if (in.skip('_')) {
      directive.pad = directive.pad == '-' ? '-' : ' ';
    } else if (in.skip('^')) {
      directive.upper_case = true;
    } else if (in.skip('#')) {
      directive.swap_case = true;
    } else {
      break;
    }
  }
  directive.width = static_cast<uint16_t>(in.digits(1, 3).value_or(0));
  while (directive.colons < 3 && in.skip(':')) ++directive.colons;
  // %E and %O ask for a locale's own digits and eras; Ruby accepts them and has none.
  const auto modifies = [&](char modifier, std::string_view letters) {
    return in.rest().size() > 1 && letters.find(in.rest()[1]) != std::string_view::npos && in.skip(modifier);
  };
  if (!modifies('E', "cCxXyY")) modifies('O', "deHkIlmMSuUVwWy");
  if (!in.at_end() && (directive.colons == 0 || in.rest()[0] == 'z')) {
    directive.letter = in.rest()[0];
    in.skip(directive.letter);
  }
  directive.text = format.substr(0, format.size() - in.rest().size());
  format = in.rest();
  return directive;
}

}  // namespace

std::vector<TimeDirective> split_time_format(std::string_view format) {
  std::vector<TimeDirective> directives;
  while (!format.empty()) {
    if (format[0] == '%') {
      directives.push_back(take_directive(format));
    } else {
      directives.push_back({.text = std::string(format.substr(0, format.find('%')))});
      format.remove_prefix(directives.back().text.size());
    }
  }
  return directives;
}

std::string_view expand_time_shorthand(char letter) {
  switch (letter) {
    case 'c': return "%a %b %e %H:%M:%S %Y";
    case 'D':
    case 'x': return "%m/%d/%y";
    case 'F': return "%Y-%m-%d";
    case 'T':
    case 'X': return "%H:%M:%S";
    case 'R': return "%H:%M";
    case 'r': return "%I:%M:%S %p";
    case 'v': return "%e-%^b-%Y";
    default: return {};
  }
}

}  // namespace lagline
