#include "formats/regex_dialects.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr int kDeepestSet = 32;
constexpr std::array<std::string_view, 13> kPosixClasses{"Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph",
                                                         "Lower", "Print", "Punct", "Space", "Upper", "XDigit"};

class Translator {
 public:
  Translator(std::string_view pattern, Regex::Dialect dialect)
      : rest_(pattern), ruby_(dialect == Regex::Dialect::Ruby) {}

  TranslatedPattern run() {
    while (!rest_.empty()) result_.pattern += next();
    return std::move(result_);
  }

 private:
  std::string next() {
    if (ruby_ && (rest_.starts_with("\\k<") || rest_.starts_with("\\g<"))) return renamed();
    if (rest_[0] == '\\') return escape(false);
    if (rest_[0] == '[') return set(0);
    if (!ruby_) return take(1);
    if (rest_.starts_with("(?<") && !rest_.starts_with("(?<=") && !rest_.starts_with("(?<!")) return renamed();
    if (skip("(?")) {
      std::string flags = take(rest_.find_first_not_of("imx-"));
      std::ranges::replace(flags, 'm', 's');
      return "(?" + flags;
    }
    return rest_.size() > 2 && is_digit(rest_[2]) && skip("{,") ? "{0," : take(1);
  }

  std::string escape(bool in_set) {
    const auto members = [in_set](bool negated, std::string_view name) {
      const std::string inside = fmt::format("[:{}{}:]", negated ? "^" : "", ascii_lower(name));
      return in_set ? inside : '[' + inside + ']';
    };
    if (ruby_ && (rest_.starts_with("\\h") || rest_.starts_with("\\H"))) return members(take(2) == "\\H", "XDigit");
    for (const std::string_view name : kPosixClasses) {
      // In Ruby the letters among these are Unicode's, which PCRE2 knows by the same names.
      if (ruby_ && (name == "Alpha" || name == "Lower" || name == "Upper")) continue;
      if (skip(fmt::format("\\p{{{}}}", name))) return members(false, name);
      if (skip(fmt::format("\\P{{{}}}", name))) return members(true, name);
    }
    if (skip("\\u{")) return "\\x{";
    if (skip("\\u")) return fmt::format("\\x{{{}}}", take(4));
    if (rest_.starts_with("\\Q")) return take(std::min(rest_.find("\\E"), rest_.size()) + 2);
    std::string text = take(2);
    // The hyphen of [\w-.] is itself, where PCRE2 would see a bad range.
    if (in_set && text.find_first_of("dDsSwW") != std::string::npos && skip("-")) text += "\\-";
    return text;
  }

  /// PCRE2 has neither [a[b]] nor [a&&b], so those become alternatives and look-aheads.
  std::string set(int depth) {
    const std::string_view start = rest_;
    const bool negated = take(rest_.starts_with("[^") ? 2 : 1) == "[^";
    std::string members = skip("]") ? "\\]" : "";
    std::string nested;
    std::string required;
    const auto either = [&] {
      const std::string all = (members.empty() ? "(?!)" : '[' + members + ']') + nested;
      members.clear();
      nested.clear();
      return "(?:" + all + ')';
    };
    while (!skip("]")) {
      if (rest_.empty() || depth == kDeepestSet) return take(rest_.size()).assign(start);
      if (const size_t end = rest_.find(":]"); rest_.starts_with("[:") && end == rest_.find(']') - 1) {
        members += take(end + 2);
      } else if (rest_[0] == '[') {
        nested += '|' + set(depth + 1);
      } else if (skip("&&")) {
        required += "(?=" + either() + ')';
      } else {
        members += rest_[0] == '\\' ? escape(true) : skip("^") ? "\\^" : take(1);
      }
    }
    if (nested.empty() && required.empty()) return (negated ? "[^" : "[") + members + ']';
    const std::string whole = required + either();
    return negated ? "(?:(?!" + whole + ")(?s:.))" : "(?:" + whole + ')';
  }

  std::string renamed() {
    std::string opening = take(3);
    const std::string name = take(rest_.find('>'));
    if (name.empty() || parse_integer(name)) return opening + name;
    std::vector<std::string>& names = result_.names;
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    return fmt::format("{}n{}", opening, std::ranges::find(names, name) - names.begin());
  }

  std::string take(size_t size) {
    std::string taken(rest_.substr(0, size));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool skip(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }

  std::string_view rest_;
  const bool ruby_;
  TranslatedPattern result_;
};

}  // namespace

TranslatedPattern translate_pattern(std::string_view pattern, Regex::Dialect dialect) {
  return Translator(pattern, dialect).run();
}

}  // namespace lagline
