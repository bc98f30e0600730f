// Oniguruma's syntax for Ruby is close to Ruby's own, but its \w, \d and \s are Unicode's, it has other escapes and
// options, and it allows fewer names. So the pattern is read here, and written out in an unambiguous form.
#include "formats/regex_ruby.h"

#include <algorithm>
#include <array>

#include "formats/error.h"
#include "formats/regex_ruby_scanner.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr int kDeepestGroup = 100;
constexpr uint32_t kNoMost = UINT32_MAX;

/// A part of a pattern, for each engine.
struct PatternPart {
  static PatternPart for_both(const std::string& text) { return {text, text}; }

  PatternPart& operator+=(const PatternPart& next) {
    oniguruma += next.oniguruma;
    pcre2 += next.pcre2;
    return *this;
  }

  std::string oniguruma;
  std::string pcre2;
  bool may_be_empty = false;
};

/// What (?imxadu) sets.
struct PatternMode {
  bool ignore_case = false;
  bool extended = false;
  char classes = 'd';  // a: all are ASCII; u: all are Unicode; d: only \w, \d, \s and \h are ASCII
};

/// \w, \d, \s and \h.
struct Shorthand {
  char letter;
  std::string_view ascii_members;
  std::string_view posix_name;
};
constexpr std::array<Shorthand, 4> kShorthands{
    {{'w', "0-9A-Z_a-z", "word"}, {'d', "0-9", "digit"}, {'s', R"(\t-\r )", "space"}, {'h', "0-9A-Fa-f", "xdigit"}}};
constexpr std::array<std::string_view, 14> kPosixNames{"alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph",
                                                       "lower", "print", "punct", "space", "upper", "word",  "xdigit"};

class RubyTranslator {
 public:
  explicit RubyTranslator(std::string_view pattern) : in_(pattern) {}

  RubyTranslation run(const Regex::Options& options) {
    const RubyPatternScanner start = in_;
    PatternPart whole;
    // A group without a name captures only if none has one, and \12 is octal if there are fewer groups. So it takes a
    // first pass to know what the second means.
    for (int pass = 0; pass < 2; ++pass) {
      has_names_ = !result_.named_groups.empty();
      group_total_ = std::exchange(groups_opened_, 0);
      in_ = start;
      result_ = {};
      suits_pcre2_ = true;
      whole = alternatives({options.ignore_case, options.extended}, 0);
      if (!in_.at_end()) fail("unmatched closing parenthesis");
    }
    for (const std::string& name : names_) {
      if (std::ranges::count(result_.named_groups, name, &Regex::NamedGroup::name) != 0) continue;
      fail("no group is named {}", printable(name));
    }
    const std::string_view before = options.whole_subject ? R"(\G(?:)" : "";
    const std::string_view after = options.whole_subject ? R"()\z)" : "";
    result_.for_oniguruma = fmt::format("{}{}{}", before, whole.oniguruma, after);
    if (suits_pcre2_) result_.for_pcre2 = fmt::format("{}{}{}", before, whole.pcre2, after);
    return std::move(result_);
  }

 private:
  PatternPart only_oniguruma(std::string text, bool may_be_empty = false) {
    suits_pcre2_ = false;
    return {std::move(text), "", may_be_empty};
  }

  // Structure.

  PatternPart alternatives(PatternMode mode, int depth) {
    if (depth > kDeepestGroup) fail("groups nest more than {} deep", kDeepestGroup);
    result_.needs_unicode_tables |= mode.ignore_case || mode.classes == 'u';
    PatternPart all;
    do {
      bool may_be_empty = true;
      while (skip_comments(mode), !in_.at_end() && !in_.at("|") && !in_.at(")")) {
        const PatternPart item = repeated(atom(mode, depth), mode);
        may_be_empty &= item.may_be_empty;
        all += item;
      }
      all.may_be_empty |= may_be_empty;
      if (in_.at("|")) all += PatternPart::for_both("|");
    } while (in_.skip("|"));
    return all;
  }

  void skip_comments(const PatternMode& mode) {
    for (;;) {
      if (in_.skip("(?#")) {
        while (!in_.skip(")")) {
          if (in_.take(in_.at("\\") ? 2 : 1).empty()) fail("missing closing parenthesis");
        }
      } else if (mode.extended && in_.at("#")) {
        in_.take(in_.rest().find('\n'));
      } else if (mode.extended && is_space(in_.peek()) && !in_.at("\v")) {
        in_.take(1);
      } else {
        return;
      }
    }
  }

  struct Quantifier {
    std::string text;
    uint32_t fewest;
    uint32_t most;
  };

  std::optional<Quantifier> take_quantifier() {
    if (const char sign = in_.peek(); sign == '*' || sign == '+' || sign == '?') {
      const bool lazy_or_possessive = in_.peek(1) == '?' || in_.peek(1) == '+';
      return Quantifier{std::string(in_.take(lazy_or_possessive ? 2 : 1)), sign == '+' ? 1U : 0U,
                        sign == '?' ? 1 : kNoMost};
    }
    RubyPatternScanner ahead = in_;
    if (!ahead.skip("{")) return std::nullopt;
    const std::optional<uint32_t> fewest = ahead.take_number(10, 9);
    const bool is_range = ahead.skip(",");
    const std::optional<uint32_t> most = is_range ? ahead.take_number(10, 9) : fewest;
    if ((!fewest && !most) || !ahead.skip("}")) return std::nullopt;
    if (fewest && most && *fewest > *most) fail("the bounds of a count are the wrong way round");
    in_ = ahead;
    // A + after the braces is a quantifier of its own, and so is a ? after {n}.
    const std::string upper = is_range ? "," + (most ? std::to_string(*most) : "") : "";
    return Quantifier{fmt::format("{{{}{}}}{}", fewest.value_or(0), upper, is_range && in_.skip("?") ? "?" : ""),
                      fewest.value_or(0), most.value_or(kNoMost)};
  }

  PatternPart repeated(PatternPart item, const PatternMode& mode) {
    for (int count = 0; skip_comments(mode), count <= kDeepestGroup; ++count) {
      const std::optional<Quantifier> quantifier = take_quantifier();
      if (!quantifier) return item;
      // The engines end a loop at different points if a round of it matches nothing.
      if (item.may_be_empty && quantifier->most > 1) suits_pcre2_ = false;
      // PCRE2's machine code keeps what a possessive loop captured, even if the match then goes another way.
      if (item.pcre2.starts_with('(') && quantifier->text.size() == 2 && quantifier->text[1] == '+')
        suits_pcre2_ = false;
      if (count > 0) item = enclosed(PatternPart::for_both("(?:"), item);
      // Oniguruma will not repeat an anchor on its own.
      if (item.may_be_empty) item.oniguruma = "(?:" + item.oniguruma + ".{0})";
      item += PatternPart::for_both(quantifier->text);
      item.may_be_empty |= quantifier->fewest == 0;
    }
    fail("groups nest more than {} deep", kDeepestGroup);
  }

  static PatternPart enclosed(PatternPart opening, const PatternPart& inside) {
    opening += inside;
    opening += PatternPart::for_both(")");
    opening.may_be_empty |= inside.may_be_empty;
    return opening;
  }

  PatternPart atom(const PatternMode& mode, int depth) {
    if (in_.skip("(")) return group(mode, depth + 1);
    if (in_.skip("[")) return set(mode, depth + 1);
    if (in_.skip(".")) return PatternPart::for_both(".");
    if (take_quantifier()) fail("a quantifier follows nothing that it could repeat");
    for (const std::string anchor : {"^", "$", "\\A", "\\z", "\\Z", "\\G"}) {
      if (in_.skip(anchor)) return {anchor, anchor, true};
    }
    if (in_.at("\\b") || in_.at("\\B")) return word_boundary(mode);
    if (in_.skip("\\R")) return PatternPart::for_both(R"((?>\r\n|[\n-\r\x{85}\x{2028}\x{2029}]))");
    if (in_.skip("\\X")) return only_oniguruma("\\X");
    if (in_.skip("\\K")) return only_oniguruma("\\K", true);
    if (const auto reference = take_reference()) return only_oniguruma(*reference, true);
    if (const auto members = take_shorthand(mode)) {
      // These do not fold: \W has ß, and must not match ss for it.
      return {(mode.ignore_case ? "(?-i:" : "") + members->oniguruma + (mode.ignore_case ? ")" : ""),
              '[' + members->pcre2 + ']'};
    }
    if (const auto property = take_property()) return *property;
    const std::u32string characters = in_.take_literal();
    if (characters.size() > 1 && take_quantifier()) fail(R"(a quantifier follows a \u{{...}} of several characters)");
    PatternPart text;
    for (const char32_t character : characters) text += literal(character, mode);
    return text;
  }

  PatternPart literal(char32_t character, const PatternMode& mode) {
    const bool is_ascii = character < 0x80;
    if (!is_ascii && mode.ignore_case) suits_pcre2_ = false;
    if (is_ascii && is_letter(static_cast<char>(character)))
      return PatternPart::for_both({static_cast<char>(character)});
    return PatternPart::for_both(fmt::format("\\x{{{:X}}}", static_cast<uint32_t>(character)));
  }

  PatternPart word_boundary(const PatternMode& mode) {
    const std::string anchor(in_.take(2));
    result_.needs_unicode_tables |= mode.classes != 'a';
    if (mode.classes != 'a') return {anchor, anchor, true};
    return {fmt::format("(?-i:(?<=[{0}])(?{1}[{0}])|(?<![{0}])(?{2}[{0}]))", kShorthands[0].ascii_members,
                        anchor == "\\b" ? '!' : '=', anchor == "\\b" ? '=' : '!'),
            anchor, true};
  }

  // Groups, and references to them.

  PatternPart group(PatternMode mode, int depth) {
    PatternPart opening;
    if (!in_.skip("?")) {
      opening = PatternPart::for_both(has_names_ ? "(?:" : "(");
      groups_opened_ += has_names_ ? 0 : 1;
    } else if (in_.at(":") || in_.at(">")) {
      opening = PatternPart::for_both(fmt::format("(?{}", in_.take(1)));
    } else if (in_.at("=") || in_.at("!") || in_.at("<=") || in_.at("<!")) {
      opening = PatternPart::for_both(fmt::format("(?{}", in_.take(in_.at("<") ? 2 : 1)));
      opening.may_be_empty = true;
    } else if (in_.at("<") || in_.at("'")) {
      opening = named_group();
    } else if (in_.skip("~")) {
      return absence(mode, depth);
    } else if (in_.skip("(")) {
      const std::string condition = in_.at("<") || in_.at("'") ? renamed(take_name()) : "";
      const std::string_view number = in_.take_through(')', "a condition");
      if (condition.empty() == number.empty() || !std::ranges::all_of(number, is_digit)) fail("invalid condition");
      opening = only_oniguruma(fmt::format("(?(<{}{}>)", condition, number), true);
    } else {
      opening = take_options(mode);
      // With no colon, the options hold for all the rest of the enclosing group, with its other alternatives.
      if (in_.skip(")")) return enclosed(opening, alternatives(mode, depth));
      if (!in_.skip(":")) fail("(? is followed by an option or a kind of group that Ruby does not have");
    }
    return rest_of_group(opening, mode, depth);
  }

  PatternPart rest_of_group(const PatternPart& opening, const PatternMode& mode, int depth) {
    const PatternPart inside = alternatives(mode, depth);
    if (!in_.skip(")")) fail("missing closing parenthesis");
    return enclosed(opening, inside);
  }

  /// (?~abc) matches any text that does not hold abc. Oniguruma's own stops short of an abc that only starts in the
  /// text, so this looks behind instead, after each character, for each alternative that could have ended there.
  PatternPart absence(const PatternMode& mode, int depth) {
    constexpr size_t kLongest = 40;
    std::vector<std::string> checks;  // by the length of the alternative, from 1
    do {
      std::string text;
      size_t length = 0;
      for (; skip_comments(mode), !in_.at("|") && !in_.at(")") && !in_.at_end(); ++length) {
        const bool varies = in_.at("(") || in_.at("\\R") || in_.at("\\X") || in_.at("\\u{") || take_quantifier();
        const PatternPart character = varies ? PatternPart{.may_be_empty = true} : atom(mode, depth);
        if (character.may_be_empty || length == kLongest) {
          fail("(?~...) is supported only for alternatives of up to {} characters and sets", kLongest);
        }
        text += character.oniguruma;
      }
      if (length == 0) fail("(?~...) has an empty alternative");
      checks.resize(std::max(checks.size(), length));
      checks[length - 1] += "(?<!" + text + ')';
    } while (in_.skip("|"));
    if (!in_.skip(")")) fail("missing closing parenthesis");

    std::string out;
    std::string step = "(?:(?m:.)";
    for (const std::string& check : checks) out += step += check;
    out += ")*";
    for (size_t level = 1; level < checks.size(); ++level) out += ")?";
    return only_oniguruma("(?:" + out + ')', true);
  }

  PatternPart take_options(PatternMode& mode) {
    if (in_.at(")")) fail("(?) sets no option");
    std::string on;
    std::string off;
    for (bool sets = true; std::string_view(sets ? "imxadu-" : "imx-").find(in_.peek()) != std::string_view::npos;) {
      const char option = in_.take(1)[0];
      if (option == '-') sets = false;
      if (option == 'i') mode.ignore_case = sets;
      if (option == 'x') mode.extended = sets;
      if (option == 'a' || option == 'd' || option == 'u') mode.classes = option;
      if (option == 'i' || option == 'm') (sets ? on : off) += option;
    }
    PatternPart opening = PatternPart::for_both(fmt::format("(?{}{}{}:", on, off.empty() ? "" : "-", off));
    std::ranges::replace(opening.pcre2, 'm', 's');
    return opening;
  }

  std::string_view take_name() { return in_.take_through(in_.take(1) == "<" ? '>' : '\'', "the name of a group"); }

  /// Ruby allows more characters in a name than the engines do, so names become n0, n1 and so on.
  std::string renamed(std::string_view name) {
    if (std::ranges::find(names_, name) == names_.end()) names_.emplace_back(name);
    return fmt::format("n{}", std::ranges::find(names_, name) - names_.begin());
  }

  PatternPart named_group() {
    const std::string_view name = take_name();
    if (name.empty() || is_digit(name[0]) || name[0] == '-' || name.find(')') != std::string_view::npos) {
      fail("invalid group name <{}>", printable(name));
    }
    result_.named_groups.push_back({std::string(name), ++groups_opened_});
    return {fmt::format("(?<{}>", renamed(name)), "("};
  }

  /// \1, \k<name> or \g<name>.
  std::optional<std::string> take_reference() {
    RubyPatternScanner ahead = in_;
    if (!ahead.skip("\\")) return std::nullopt;
    if (const auto number = ahead.at("0") ? std::nullopt : ahead.take_number(10, 9)) {
      if (*number > 9 && *number > group_total_) return std::nullopt;
      in_ = ahead;
      return fmt::format("\\k<{}>", *number);
    }
    if ((!ahead.at("k") && !ahead.at("g")) || (ahead.peek(1) != '<' && ahead.peek(1) != '\'')) return std::nullopt;
    const std::string_view kind = in_.take(2);
    const std::string_view name = take_name();
    if (name.find_first_not_of("+-0123456789") == std::string_view::npos) return fmt::format("{}<{}>", kind, name);
    // \k<name+1> refers to a level of recursion.
    const size_t sign = name.find_last_of("+-");
    const bool has_level = kind == "\\k" && sign != std::string_view::npos && parse_integer(name.substr(sign));
    return fmt::format("{}<{}{}>", kind, renamed(has_level ? name.substr(0, sign) : name),
                       has_level ? name.substr(sign) : "");
  }

  // Sets. What these take stands within brackets as it is, and for Oniguruma on its own as well.

  std::optional<PatternPart> take_shorthand(const PatternMode& mode) {
    const auto* known = std::ranges::find(kShorthands, ascii_lower(in_.peek(1)), &Shorthand::letter);
    if (!in_.at("\\") || known == kShorthands.end()) return std::nullopt;
    const std::string written(in_.take(2));
    const std::string_view negation = written[1] == known->letter ? "" : "^";
    return PatternPart{mode.classes == 'u' ? fmt::format("[{}[:{}:]]", negation, known->posix_name)
                                           : fmt::format("[{}{}]", negation, known->ascii_members),
                       written == "\\h"   ? std::string(known->ascii_members)
                       : written == "\\H" ? R"(\x00-/:-@G-`g-\x{10FFFF})"
                                          : written};
  }

  std::optional<PatternPart> take_property() {
    if (!in_.at("\\p{") && !in_.at("\\P{")) return std::nullopt;
    const bool is_capital = in_.take(3)[1] == 'P';
    const std::string_view negation = in_.skip("^") != is_capital ? "^" : "";
    // Oniguruma ignores case only in a set.
    return only_oniguruma(fmt::format("[{}\\p{{{}}}]", negation, in_.take_through('}', "a property")));
  }

  std::optional<PatternPart> take_posix_class(const PatternMode& mode) {
    const size_t end = in_.rest().find(']');
    if (!in_.at("[:") || end == std::string_view::npos || end < 3 || in_.peek(end - 1) != ':') return std::nullopt;
    const std::string written(in_.take(end + 1));
    const bool negated = written[2] == '^';
    const std::string name = written.substr(negated ? 3 : 2, end - (negated ? 4 : 3));
    if (std::ranges::count(kPosixNames, name) == 0) fail("unknown POSIX class {}", printable(written));
    result_.needs_unicode_tables = true;
    if (mode.ignore_case && (name == "lower" || name == "upper")) suits_pcre2_ = false;
    const std::string members = name == "punct" ? R"(\p{P}$+<=>^`|~)" : "[:" + name + ":]";
    return PatternPart{fmt::format("[{}{}{}]", negated ? "^" : "", members, mode.classes == 'a' ? "&&[:ascii:]" : ""),
                       written};
  }

  /// A character, or a range of them.
  PatternPart take_range(const PatternMode& mode) {
    const auto take_characters = [&] { return in_.skip("\\b") ? U"\b" : in_.take_literal(); };
    std::u32string low = take_characters();
    PatternPart members;
    for (const char32_t character : low) members += literal(character, mode);
    if (!in_.at("-") || in_.peek(1) == ']' || in_.at("-&&") || in_.rest().size() == 1) return members;
    in_.take(1);
    if (in_.at("[") || take_shorthand(mode) || take_property()) fail("a range in a set ends in a class");
    const std::u32string high = take_characters();
    if (high[0] < low.back()) fail("a range in a set is empty");
    members += PatternPart::for_both("-");
    for (const char32_t character : high) members += literal(character, mode);
    return members;
  }

  PatternPart set(const PatternMode& mode, int depth, bool is_nested = false) {
    if (depth > kDeepestGroup) fail("sets nest more than {} deep", kDeepestGroup);
    const std::string opening = in_.skip("^") ? "[^" : "[";
    PatternPart members;
    std::string shorthands;
    std::string others;
    bool intersects = false;
    for (bool first = true; first || !in_.skip("]"); first = false) {
      if (in_.at_end()) fail("a set has no closing ]");
      PatternPart member;
      if (const auto shorthand = take_shorthand(mode)) {
        members += *shorthand;
        shorthands += shorthand->oniguruma;
        continue;
      }
      if (const auto named = in_.at("[") ? take_posix_class(mode) : take_property()) {
        member = *named;
      } else if (in_.skip("[")) {
        member = only_oniguruma(set(mode, depth + 1, true).oniguruma);
      } else if (in_.skip("&&")) {
        member = only_oniguruma("&&");
        intersects = true;
      } else {
        member = take_range(mode);
      }
      members += member;
      others += member.oniguruma;
    }
    PatternPart whole{opening + members.oniguruma + ']', opening + members.pcre2 + ']'};
    if (mode.ignore_case && !shorthands.empty() && !is_nested && !intersects) {
      whole.oniguruma = without_folding(opening, shorthands, others);
    }
    return whole;
  }

  /// A set of which only `others` ignore case.
  static std::string without_folding(std::string_view opening, std::string_view shorthands, std::string_view others) {
    std::string exact = fmt::format("(?-i:{}{}])", opening, shorthands);
    if (others.empty()) return exact;
    return opening == "[" ? fmt::format("(?:{}|[{}](?<!(?-i:[{}])))", exact, others, shorthands)
                          : fmt::format("(?:{}(?<=[^{}]))", exact, others);
  }

  RubyPatternScanner in_;
  RubyTranslation result_;
  bool suits_pcre2_ = true;
  std::vector<std::string> names_;
  size_t groups_opened_ = 0;
  // From the first pass.
  bool has_names_ = false;
  size_t group_total_ = 0;
};

}  // namespace

RubyTranslation translate_ruby_pattern(std::string_view pattern, const Regex::Options& options) {
  return RubyTranslator(pattern).run(options);
}

}  // namespace lagline
