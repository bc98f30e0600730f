#include "formats/regex.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "formats/json.h"
#include "formats/text.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

std::string first_match(std::string_view pattern, std::string_view subject) {
  RegexMatch match;
  const Regex::Outcome outcome = Regex::from_config(pattern).search(subject, match);
  if (outcome == Regex::Outcome::Match) return std::string(*match.group(0));
  return outcome == Regex::Outcome::NoMatch ? "no match" : "too costly";
}

struct RegexCase {
  std::string flags;
  std::string pattern;
  Lines subjects;

  [[nodiscard]] std::string question() const {
    std::string out = fmt::format(R"(["{}",{})", flags, to_json(Value::text(pattern)));
    for (const std::string& subject : subjects) {
      out += ",\"";
      for (const unsigned char byte : subject) out += fmt::format("{:02x}", byte);
      out += '"';
    }
    return out + ']';
  }

  /// In the same format as tests/oracles/ruby_regex.rb.
  [[nodiscard]] std::string answer() const {
    Regex regex;
    if (error_of([&] { regex = Regex::from_config(fmt::format("/{}/{}", pattern, flags)); }) != "no error") {
      return "refused";
    }
    Lines words;
    for (const Regex::NamedGroup& group : regex.named_groups()) {
      if (std::ranges::count(words, group.name) == 0) words.push_back(group.name);
    }
    for (const std::string& subject : subjects) words.push_back(bounds(regex, subject));
    return fmt::to_string(fmt::join(words, " "));
  }

  static std::string bounds(const Regex& regex, const std::string& subject) {
    RegexMatch match;
    if (regex.search(subject, match) != Regex::Outcome::Match) return "-";
    Lines groups;
    for (size_t index = 0; index <= regex.group_count(); ++index) {
      const auto text = match.group(index);
      const size_t start = text && !subject.empty() ? text->data() - subject.data() : 0;
      groups.push_back(text ? fmt::format("{}-{}", start, start + text->size()) : "x");
    }
    return fmt::to_string(fmt::join(groups, ","));
  }
};

std::string in_greek(std::string text) {
  for (const auto& [latin, greek] : {std::pair{"é", "δ"}, {"É", "Δ"}, {"ü", "λ"}}) {
    for (size_t at = 0; (at = text.find(latin, at)) != std::string::npos;) text.replace(at, 2, greek);
  }
  return text;
}

void compare_searches(std::vector<RegexCase> cases) {
  // In a set, Ruby 3.1 fails to fold the letters of Latin-1, unlike all others.
  for (RegexCase& each : cases) {
    if (each.flags != "i" && each.pattern.find("(?i") == std::string::npos) continue;
    each.pattern = in_greek(each.pattern);
    for (std::string& subject : each.subjects) subject = in_greek(subject);
  }
  Lines questions;
  for (const RegexCase& each : cases) questions.push_back(each.question());
  const Lines theirs = ask_oracle("ruby", "ruby_regex.rb", questions);
  for (size_t i = 0; i < cases.size(); ++i) {
    CHECK_MESSAGE(
        cases[i].answer() == theirs[i],
        printable(fmt::format("/{}/{} on {}", cases[i].pattern, cases[i].flags, fmt::join(cases[i].subjects, " | "))));
  }
}

Lines words_of(std::string_view text) {
  Lines words;
  for (const std::string_view line : split(text, '\n')) {
    for (const std::string_view word : split(line, ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
  }
  return words;
}

/// What matches one character.
const Lines kClasses = words_of(R"(
  . \w \W \d \D \s \S \h \H [[:alpha:]] [[:alnum:]] [[:upper:]] [[:lower:]] [[:digit:]] [[:space:]] [[:blank:]]
  [[:punct:]] [[:print:]] [[:graph:]] [[:cntrl:]] [[:xdigit:]] [[:word:]] [[:ascii:]] [[:^alpha:]] [^[:space:]]
  \p{Alpha} \p{Alnum} \p{Upper} \p{Lower} \p{Digit} \p{Space} \p{Punct} \p{Word} \p{Graph} \p{Print} \p{XDigit} \p{L}
  \p{Lu} \P{L} \P{Lu} \p{^Ll} \p{^N} \p{Han} \p{hiragana} \p{Katakana} \p{Greek} \p{Cyrillic} \p{Emoji} \p{InBasicLatin} \p{Any}
  [a-z] [^a-z] [a-zé] [ぁ-ん] [^\x00-\x7F] [\w.-] [^\W_] [\W\d] [^\s"] [\Sa] [a-z&&[^aeiou]] [[:alpha:]&&[^a-z]] [a[é-ü]1]
  [^a[^é]] [\p{L}\d] []a] [a-] [\b] [a-c-e] [$-/] [\u3042-\u3093] [\]\[\\] [.*+?(){}|^])");

const Lines kCharacters{"a", "b",  "A",  "B",  "e",    "k",    "s",      "Z",      "1",      "7",     "_", "-",
                        ".", " ",  "\t", "$",  "+",    "]",    "/",      "\"",     "é",      "É",     "ü", "Ω",
                        "ω", "Ж",  "ж",  "あ", "エ",   "ー",   "漢",     "。",     "３",     "٣",     "€", "«",
                        "😀", "\n", "\r", "\v", "\x01", "\xFF", "\u3000", "\u00A0", "\u0301", "\u0085"};

class PatternMaker {
 public:
  explicit PatternMaker(unsigned seed) : random_(seed) {}

  RegexCase make() {
    named_ = random_() % 2 == 0;
    RegexCase made{pick({"", "", "", "i", "m", "x"}), alternatives(0)};
    for (int count = 0; count < 8; ++count) {
      std::string& subject = made.subjects.emplace_back();
      // Half are ASCII, which another engine may search.
      for (size_t left = random_() % 9; left > 0; --left) {
        subject += count % 2 == 0 ? pick({"a", "a", "b", "A", "1", " ", "\n", "-", "_"}) : pick(kCharacters);
      }
    }
    return made;
  }

 private:
  std::string pick(const Lines& choices) { return choices[random_() % choices.size()]; }

  std::string alternatives(int depth) {
    std::string out;
    for (size_t left = 1 + random_() % 3; left > 0; --left) out += item(depth);
    return random_() % 5 == 0 ? out + '|' + alternatives(depth + 1) : out;
  }

  std::string item(int depth) {
    static const Lines anchors = words_of(R"(^ $ \A \z \Z \b \B \b (?i) (?-i) (?m) (?a) (?u) (?<=a) (?<![é\d]) (?#c))");
    static const Lines atoms = words_of(R"(a a b A é É あ 1 - \. \n \x61 \u00e9 \R . \w \s \d)");
    static const Lines quantifiers = words_of("* + ? *? +? ?? *+ ++ {2} {1,2} {,2} {2,} {1,2}? {2}+ {2}?");
    const auto kind = random_() % 10;
    if (kind == 0) return pick(anchors);
    if (kind == 1 && depth < 2) {
      const std::string opening = pick({"(?=", "(?!"});
      return opening + alternatives(depth + 1) + ')';
    }
    std::string out = pick(kind < 6 ? kClasses : atoms);
    if (kind > 7 && depth < 2) {
      // The group starts with an atom, since Ruby's own versions disagree on loops whose rounds match nothing.
      out = pick({"(", "(?:", "(?>", "(?i:", named_ ? "(?<x>" : "(", named_ ? "(?<a.b>" : "(?m:"}) + out + "(?:";
      out += alternatives(depth + 1) + "))";
    }
    return random_() % 2 == 0 ? out : out + pick(quantifiers);
  }

  std::mt19937 random_;
  bool named_ = false;
};

TEST_SUITE_BEGIN("regex");

TEST_CASE("classes, word boundaries and counts mean what they do in Ruby") {
  CHECK(first_match("[[:alpha:]]+", "José") == "José");
  CHECK(first_match(R"(\bエラー\b)", "重大な エラー です") == "エラー");
  CHECK(first_match(R"(\d{2}+)", "123456") == "123456");
  CHECK(first_match(R"(\w+)", "José") == "Jos");
}

TEST_CASE("each class has the members that it has in Ruby") {
  std::vector<RegexCase> cases;
  for (const std::string& each : kClasses) {
    for (const char* option : {"", "(?a)", "(?u)", "(?i)"}) cases.push_back({"", option + each, kCharacters});
  }
  compare_searches(cases);
}

TEST_CASE("rare syntax is read, or refused, as in Ruby") {
  const Lines patterns = words_of(R"RE(
    straße STRASSE ss ǆ k [^\W]+ σ+ \X \X+ \R+ a\Kb (?<=\()\w+ /\*(?~\*/)\*/ (?~ab) (?~a|ab|[b ]c)b (?:^|,)+a (?:b|$)? \Ga a{,} a{ a{x} {
    a{1 a** a+* a?+ a{2}{2} a{3,2} ^* $? \b+ (?=a)? (a*)* (a|b*)+ (?:a?){3} (a)\1 (a)|b\1 (.)\k<1> (.)\k<-1> (.)\g<1>
    (?<c>.)\k<c> (?<c>.)\k'c' (?'c'.)\g'c' (?<c>a)|(?<c>b)\k<c> (?<p>\((?:[^()]|\g<p>)*\)) (?<d>\d){0}\g<d>-\g<d>
    \((?:[^()]|\g<0>)*\) (?<a>a)(b) (?<a>a)\1 \k<none> \g<none> (?<1a>a) (?<>a) (?<@t>a) (?<名前>.) (?<a-b>a) (a)?(?(1)b|c)
    (?<a>a)?(?(<a>)b|c) \A(?<a>|.|(?:(?<b>.)\g<a>\k<b+0>))\z a(?i)b|c (?i-i)a (?mi-x:a.) (?x)a#b (?s). (?P<a>.) (?|a) (?)
    (?-a)a (*FAIL) \Qa\E \N \O \y \o{141} \x{61} \141 \0 \11 \8 \18 \cA \C-a \e \v \xC3\xA9 \303\251 \xE9 [\x80-\xFF] \u{e9}
    \u00 \u{110000} \pL \p{Nope} \p{L \i \k \g \/ \' \< [a [] [^] [z-a] [a-\d] [:alpha:] [a&&] [&&a] [a&b] [\R]
    [\1] [--a] [a-z-9] ( ) a) (?<a *a +a ?a a|* (?<=a|bc)b (?<!é)a \ a{100001} a$\n ^$ \n^ (?u)\w+\b (?a)\b.)RE");
  const Lines subjects{"",
                       "a",
                       "aab",
                       "aaaab c",
                       "abba",
                       "aB",
                       "C",
                       "Straße",
                       "STRASSE",
                       "é class",
                       "Ǆ\u212A",
                       "ΣσςΣ",
                       "e\u0301👍🏽",
                       "\r\n\n\u2028",
                       "(a(b)c) (",
                       "/* a */ */",
                       "1-2",
                       "a\n",
                       "\t\x01\v",
                       "QaE N O y",
                       "a{,}{x}{1",
                       "8\0018",
                       "pL i k g/'<",
                       "R:&-",
                       "José",
                       "\377a\376"};
  std::vector<RegexCase> cases;
  for (const std::string& pattern : patterns) {
    for (const char* flags : {"", "i"}) cases.push_back({flags, pattern, subjects});
  }
  for (const char* spaced : {"a b # c\n b", "a +", "[a ]\\ c", "a{1, 2}", "\\u{61 62}", "(?-x:b c)"}) {
    cases.push_back({"x", spaced, subjects});
  }
  compare_searches(cases);
}

TEST_CASE("generated patterns find what they find in Ruby") {
  PatternMaker maker(1);
  std::vector<RegexCase> cases(is_sanitized() ? 300 : 1500);
  for (RegexCase& each : cases) each = maker.make();
  compare_searches(cases);
}

TEST_CASE("a byte that is not UTF-8 is one character, and the characters around it stay whole") {
  CHECK(first_match("^.{4}$", "é\xE3\x81漢") == "é\xE3\x81漢");
  CHECK(first_match("[[:alpha:]]+", "\xFFJosé\xE9x") == "José");
  CHECK(first_match(R"(\uFFFD+)", "é\xFF\xFEx") == "\xFF\xFE");
  RegexMatch match;
  REQUIRE(Regex::from_config(".b").search("\xFF"
                                          "b\xFE"
                                          "b",
                                          match, 2) == Regex::Outcome::Match);
  CHECK(*match.group(0) ==
        "\xFE"
        "b");
}

TEST_CASE("a pattern that Ruby refuses, or that would mean something else here, is refused with the cause") {
  const auto refusal = [](std::string_view pattern) { return error_of([&] { Regex(pattern, {}); }); };
  CHECK(refusal("(?P<a>.)").ends_with("an option or a kind of group that Ruby does not have"));
  CHECK(refusal(R"(\k<nmae>)") == R"(the regular expression /\k<nmae>/ is not valid: no group is named nmae)");
  CHECK(refusal(R"(\p{Age=6.0})").ends_with("invalid character property name {Age=6.0}"));
  CHECK(refusal("(?~a+b)").ends_with("only for alternatives of up to 40 characters and sets"));
  CHECK(refusal("[[:alhpa:]]").ends_with("unknown POSIX class [:alhpa:]"));
  for (const char piece : {'(', '[', '*'}) CHECK(refusal('a' + std::string(20'000, piece)).ends_with("100 deep"));
}

TEST_CASE("a search that takes Ruby a part of a second succeeds, and one that would take it hours fails") {
  // Ruby needs 0.2 s for this.
  CHECK(first_match("^(?:(a+)+b|a+c)", std::string(23, 'a') + "c-b") == std::string(23, 'a') + "c");
  // Each round of this takes stack.
  const std::string trace(500'000, 'x');
  CHECK(first_match(R"(\A(.|\n)*\z)", trace).size() == trace.size());
  // No one start of these is too costly, but all of them together are.
  std::string many;
  for (int count = 0; count < 10'000; ++count) many += std::string(24, 'a') + "!";
  CHECK(first_match("(a+)+$", many) == "too costly");
}

TEST_CASE("sets nest and intersect, and POSIX classes have their names, as in Ruby and Java") {
  for (const auto dialect : {Regex::Dialect::Ruby, Regex::Dialect::Java}) {
    const auto members = [&](std::string_view set) {
      std::string matched = "abcx1!^-";
      std::erase_if(matched, [regex = Regex(set, {dialect})](char c) { return !regex.matches({&c, 1}); });
      return matched;
    };
    CHECK(members("[a-c&&[^b]]") == "ac");
    CHECK(members("[a[x1]^]") == "ax1^");
    CHECK(members("[^a[x1]]") == "bc!^-");
    CHECK(members(R"(\p{Digit})") == "1");
    CHECK(members(R"([\P{Alnum}a])") == "a!^-");
    CHECK(members(R"([\d-!])") == "1!-");
  }
}

TEST_CASE("a config's pattern has flags, and any names") {
  RegexMatch match;
  const Regex named = Regex::from_config(R"(/^(?<user-id>[\w-.]+) (x|y) (?<@hex>\h+)$/i)");
  REQUIRE(named.search("first\nA-b.c X 1F", match) == Regex::Outcome::Match);
  REQUIRE(named.named_groups().size() == 2);
  CHECK(named.named_groups()[0].name == "user-id");
  CHECK(*match.group(named.named_groups()[1].index) == "1F");
  CHECK(named.group_count() == 2);
  CHECK(Regex::from_config("/a.b/m").matches("a\nb"));
  CHECK(Regex::from_config("/^a.b$/").matches("aéb"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
