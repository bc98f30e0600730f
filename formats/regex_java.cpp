#include "formats/regex_java.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr int kDeepestSet = 32;
constexpr std::array<std::string_view, 13> kPosixClasses{"Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph",
                                                         "Lower", "Print", "Punct", "Space", "Upper", "XDigit"};

class JavaTranslator {
 public:
  explicit JavaTranslator(std::string_view pattern) : rest_(pattern) {}

  std::string run() {
    std::string out;
    while (!rest_.empty()) out += rest_[0] == '\\' ? escape(false) : rest_[0] == '[' ? set(0) : take(1);
    return out;
  }

 private:
  std::string escape(bool in_set) {
    const auto members = [in_set](bool negated, std::string_view name) {
      const std::string inside = fmt::format("[:{}{}:]", negated ? "^" : "", ascii_lower(name));
      return in_set ? inside : '[' + inside + ']';
    };
    for (const std::string_view name : kPosixClasses) {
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

  std::string take(size_t size) {
    std::string taken(rest_.substr(0, size));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool skip(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }

  std::string_view rest_;
};

}  // namespace

std::string translate_java_pattern(std::string_view pattern) { return JavaTranslator(pattern).run(); }

}  // namespace lagline
