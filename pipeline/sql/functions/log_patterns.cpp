#include "pipeline/sql/functions/log_patterns.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/text_cursor.h"
#include "pipeline/sql/functions/function.h"

namespace lagline::sql {
namespace {

/// Matches the digit strings from `low` to `high`, which are equally long.
std::string digits_between(std::string_view low, std::string_view high) {
  if (low.empty()) return "";
  if (low[0] == high[0]) return low[0] + digits_between(low.substr(1), high.substr(1));
  const size_t rest = low.size() - 1;
  if (low.find_first_not_of('0', 1) == low.npos && high.find_first_not_of('9', 1) == high.npos) {
    return fmt::format("[{}-{}]\\d{{{}}}", low[0], high[0], rest);
  }
  const std::string between =
      high[0] - low[0] < 2 ? "" : fmt::format("|[{:c}-{:c}]\\d{{{}}}", low[0] + 1, high[0] - 1, rest);
  return fmt::format("(?:{}{}{}|{}{})", low[0], digits_between(low.substr(1), std::string(rest, '9')), between, high[0],
                     digits_between(std::string(rest, '0'), high.substr(1)));
}

/// A class such as <Digit>, or a range such as <1-12>. Bounds of equal length fix the number's width.
std::string angled(std::string_view inside) {
  constexpr std::array<std::string_view, 13> kClasses{"Digit", "Alpha",  "Alnum", "Upper", "Lower", "Space", "Blank",
                                                      "Punct", "XDigit", "ASCII", "Cntrl", "Print", "Graph"};
  if (std::ranges::find(kClasses, inside) != kClasses.end()) return fmt::format("[[:{}:]]", ascii_lower(inside));
  const auto bounds = split(inside, '-');
  const auto is_number = [](std::string_view text) {
    return !text.empty() && text.size() < 19 && std::ranges::all_of(text, is_digit);
  };
  if (bounds.size() != 2 || !is_number(bounds[0]) || !is_number(bounds[1]) ||
      parse_integer(bounds[0]) > parse_integer(bounds[1])) {
    fail("<{}> is neither a class nor a range of numbers{}", printable(inside), suggestion(inside, kClasses));
  }
  if (bounds[0].size() == bounds[1].size()) return "(?:" + digits_between(bounds[0], bounds[1]) + ")";
  const std::string low = std::to_string(*parse_integer(bounds[0]));
  const std::string high = std::to_string(*parse_integer(bounds[1]));
  std::string regex = "(?:0*(?:";
  for (size_t width = low.size(); width <= high.size(); ++width) {
    regex += digits_between(width == low.size() ? low : "1" + std::string(width - 1, '0'),
                            width == high.size() ? high : std::string(width, '9'));
    regex += width < high.size() ? "|" : "))";
  }
  return regex;
}

std::string_view named_format(std::string_view name) {
  const std::pair<std::string_view, std::string_view> formats[] = {
      {"COMMON", R"(%h %l %u %t "%r" %>s %b)"},
      {"COMMON WITH VHOST", R"(%v %h %l %u %t "%r" %>s %b)"},
      {"NCSA EXTENDED", R"(%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-agent}i")"},
      {"REFERER", "%{Referer}i ---> %U"},
      {"AGENT", "%{User-agent}i"},
      {"IIS", "%a, %u, %d, %T, %s, %v, %A, %D, %I, %O, %s, %s, %m, %U, %q,"},
  };
  for (const auto& [known, format] : formats) {
    if (equal_ignoring_case(known, trim(name))) return format;
  }
  if (name.find('%') == std::string_view::npos) {
    fail("'{}' has no % and is not COMMON, COMMON WITH VHOST, NCSA EXTENDED, REFERER, AGENT or IIS", printable(name));
  }
  return name;
}

}  // namespace

std::string fast_pattern_to_regex(std::string_view pattern) {
  std::string finished;  // look-aheads for what stands before each &
  std::string regex;
  int depth = 0;
  for (TextCursor in(pattern, {}); !in.at_end();) {
    const char c = in.peek();
    if (c == '\\') {
      regex += in.take(2);
    } else if (c == '[' || c == '<') {
      size_t close = 1;
      while (close < in.rest().size() && in.peek(close) != (c == '[' ? ']' : '>'))
        close += in.peek(close) == '\\' ? 2 : 1;
      if (close >= in.rest().size()) fail("the pattern has a {} that is not closed", c);
      const std::string_view whole = in.take(close + 1);
      regex += c == '[' ? std::string(whole) : angled(whole.substr(1, close - 1));
    } else if (in.skip("&")) {
      if (depth > 0) fail("& inside brackets is not supported");
      finished += "(?=(?:" + std::exchange(regex, "") + ")\\z)";
    } else {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
      regex += in.skip("@") ? ".*" : in.skip("#") ? "(?!)" : in.take(1);
    }
  }
  return "(?U)" + finished + "(?:" + regex + ")";
}

std::string log_format_to_regex(std::string_view format) {
  std::string regex;
  for (TextCursor in(named_format(format), {}); !in.at_end();) {
    if (in.peek() != '%' || in.peek(1) == '%') {
      regex += escape_regex(in.skip("%%") ? "%" : in.take(1));
      continue;
    }
    in.take(1);
    in.take_while([](char c) { return is_digit(c) || c == '<' || c == '>' || c == '!' || c == ','; });
    const bool has_name = in.peek() == '{' || in.peek() == '[';
    if (has_name) in.take(in.rest().find_first_of("}]") + 1);
    if (!is_letter(in.peek())) fail("a % in the log format is not followed by a letter");
    const char letter = in.take(1)[0];
    const bool quoted = regex.ends_with('"');
    const bool bracketed_time = letter == 't' && !has_name && !regex.ends_with('[');
    const bool may_hold_blanks = has_name || letter == 'r' || letter == 't' || in.peek() == ',';
    regex += quoted            ? R"(((?:[^"\\]|\\.)*+))"
             : bracketed_time  ? R"((\[[^\]]*\]))"
             : may_hold_blanks ? "(.*?)"
                               : R"((\S*?))";
  }
  return regex;
}

}  // namespace lagline::sql
