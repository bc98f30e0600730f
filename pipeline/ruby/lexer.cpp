#include "pipeline/ruby/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "formats/text.h"
#include "formats/text_cursor.h"

namespace lagline::ruby {
namespace {

using Kind = Token::Kind;

constexpr auto kKeywords = std::to_array<std::string_view>(
    {"and", "begin", "case", "class", "def",    "do",     "else", "elsif", "end",    "ensure", "false", "for",
     "if",  "nil",   "not",  "or",    "rescue", "return", "then", "true",  "unless", "until",  "when",  "while"});

// Longer ones come first. Some have no meaning here, but are listed so that they are refused and not read
// as two operators.
constexpr auto kOperators = std::to_array<std::string_view>(
    {"<=>", "===", "...", "||=", "&&=", "**", "==", "!=", "=~", "!~", "<=", ">=", "&&", "||",
     "&.",  "..",  "=>",  "+=",  "-=",  "*=", "/=", "%=", "<<", ">>", "::", "->", "&:"});

constexpr bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

constexpr char closer_of(char opener) {
  const size_t pair = std::string_view("([{<").find(opener);
  return pair == std::string_view::npos ? opener : ")]}>"[pair];
}

class Lexer {
 public:
  Lexer(std::string_view text, const Location& start) : in_(text, start) {}

  /// Reads to the end, or with `embedded` to the brace that closes an interpolation.
  void read_code(bool embedded) {
    for (int braces = 0; skip_blanks(), !in_.at_end();) {
      if (embedded && braces == 0 && in_.peek() == '}') return;
      braces += in_.peek() == '{' ? 1 : in_.peek() == '}' ? -1 : 0;
      read_token();
    }
  }

  /// Reads the inside of a double-quoted string, which a template is without the quotes.
  void read_interpolated(bool is_template) {
    add(Kind::StringOpen, "\"");
    const Location opening = start_;
    while (is_template ? !in_.at_end() : !in_.skip("\"")) {
      if (in_.at_end()) fail_at(opening, "this string is not closed");
      start_ = in_.location();
      if (in_.skip("#{") || (is_template && in_.skip("${"))) {
        read_interpolation();
        continue;
      }
      if (tokens_.back().kind != Kind::Text) add(Kind::Text, "");
      if (in_.skip("\\")) {
        read_escape(tokens_.back().text);
      } else {
        tokens_.back().text += in_.take(1);
      }
    }
    add(Kind::StringClose, "\"");
  }

  std::vector<Token> finish() && {
    start_ = in_.location();
    add(Kind::End, "");
    return std::move(tokens_);
  }

 private:
  void add(Kind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), start_, after_blank_}); }

  [[nodiscard]] bool follows_dot(size_t back = 1) const {
    if (tokens_.size() < back) return false;
    const Token& token = tokens_[tokens_.size() - back];
    return token.kind == Kind::Symbol && (token.text == "." || token.text == "&." || token.text == "&:");
  }

  [[nodiscard]] bool follows_value() const {
    constexpr auto kEnders = std::to_array<std::string_view>({")", "]", "}", "end", "nil", "true", "false"});
    if (tokens_.empty() || tokens_.back().kind == Kind::CodeOpen) return false;
    return tokens_.back().kind != Kind::Symbol || std::ranges::count(kEnders, tokens_.back().text) != 0;
  }

  /// Whether a / or a % starts a literal. As in Ruby, `s.split /,/` passes one, and `s.size / 2` divides.
  [[nodiscard]] bool expects_operand() const {
    return !follows_value() || (follows_dot(2) && after_blank_ && !is_space(in_.peek(1)));
  }

  /// A line break ends a statement only where one is whole and the next line does not start with a dot.
  [[nodiscard]] bool at_end_of_statement() const {
    if (in_.peek() != '\n' || !follows_value()) return false;
    const std::string_view next = trim(in_.rest());
    return !next.starts_with('.') && !next.starts_with("&.");
  }

  void skip_blanks() {
    const size_t before = in_.rest().size();
    while (in_.peek() == '#' || (is_space(in_.peek()) && !at_end_of_statement())) {
      in_.peek() == '#' ? in_.take_line() : in_.take(1);
    }
    after_blank_ = in_.rest().size() != before;
    start_ = in_.location();
  }

  void read_token() {
    const char c = in_.peek();
    if (is_digit(c)) return read_number();
    if (is_word_char(c)) return read_word();
    if (in_.skip("\n")) return add(Kind::Symbol, ";");
    if (in_.skip("\"")) return read_interpolated(false);
    if (c == '\'') return read_single_quoted();
    if (c == '/' && expects_operand()) return read_regexp();
    if (c == '%' && expects_operand()) return read_percent_literal();
    if (c == '@' || c == '$') return read_marked_variable();
    const auto* known = std::ranges::find_if(kOperators, [&](auto text) { return in_.rest().starts_with(text); });
    const size_t size =
        known != kOperators.end() ? known->size() : std::max<size_t>(1, utf8_sequence_length(in_.rest()));
    add(Kind::Symbol, in_.take(size));
  }

  /// Takes letters along with the digits, so that the parser sees 12abc whole and refuses it.
  void read_number() {
    std::string text(in_.take_while(is_word_char));
    if (in_.peek() == '.' && is_digit(in_.peek(1))) {
      text += in_.take(1);
      text += in_.take_while(is_word_char);
    }
    const bool in_exponent = ascii_lower(text.back()) == 'e' && !ascii_lower(text).starts_with("0x");
    if (in_exponent && is_one_of(in_.peek(), "+-")) {
      text += in_.take(1);
      text += in_.take_while(is_word_char);
    }
    add(Kind::Number, text);
  }

  void read_marked_variable() {
    std::string name(in_.take(1));
    name += in_.peek() == '~' ? in_.take(1) : in_.take_while(is_word_char);
    add(Kind::Name, name);
  }

  void read_word() {
    std::string word(in_.take_while(is_word_char));
    if (follows_dot()) {
      if (is_one_of(in_.peek(), "?!") && in_.peek(1) != '=') word += in_.take(1);
      return add(Kind::Name, word);
    }
    while (in_.rest().starts_with("::") && is_letter(in_.peek(2))) {
      word += in_.take(2);
      word += in_.take_while(is_word_char);
    }
    add(std::ranges::count(kKeywords, word) != 0 ? Kind::Symbol : Kind::Name, word);
  }

  /// The text between the delimiter at the cursor and its partner, with escapes left as they are.
  std::string_view take_delimited(std::string_view what) {
    const char opener = in_.peek();
    size_t end = 1;
    for (int depth = 1; depth > 0; end += in_.peek(end) == '\\' ? 2 : 1) {
      if (end >= in_.rest().size()) fail_at(start_, "this {} is not closed", what);
      depth += in_.peek(end) == closer_of(opener) ? -1 : in_.peek(end) == opener ? 1 : 0;
    }
    return in_.take(end).substr(1, end - 2);
  }

  void read_single_quoted() {
    const std::string_view written = take_delimited("string");
    std::string text;
    for (size_t at = 0; at < written.size(); ++at) {
      if (written[at] == '\\' && is_one_of(written[at + 1], "\\'")) ++at;
      text += written[at];
    }
    add(Kind::StringOpen, "'");
    add(Kind::Text, text);
    add(Kind::StringClose, "'");
  }

  void read_regexp() {
    const std::string_view pattern = take_delimited("regular expression");
    for (size_t at = 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
      if (pattern.substr(at, 2) == "#{") fail_at(start_, "#{{}} inside a regular expression is not supported");
    }
    const std::string_view flags = in_.take_while(is_letter);
    if (flags.find_first_not_of("imx") != std::string_view::npos) {
      fail_at(start_, "unknown regular expression option in '{}'; expected i, m or x", flags);
    }
    add(Kind::Regexp, fmt::format("/{}/{}", pattern, flags));
  }

  void read_percent_literal() {
    if (in_.skip("%r")) return read_regexp();
    if (!in_.skip("%w")) fail_at(start_, "of the % literals only %w and %r are supported");
    const std::string_view words = take_delimited("%w list");
    if (words.find('\\') != std::string_view::npos) fail_at(start_, "escapes in a %w list are not supported");
    add(Kind::Words, words);
  }

  void read_interpolation() {
    const Location opening = start_;
    if (++depth_ > kMaxDepth) fail_at(opening, "the expression is nested too deeply");
    add(Kind::CodeOpen, "{");
    read_code(true);
    if (!in_.skip("}")) fail_at(opening, "this placeholder has no closing }}");
    add(Kind::CodeClose, "}");
    --depth_;
  }

  uint32_t take_digits(int base, size_t fewest, size_t most) {
    const std::string_view digits = in_.rest().substr(0, most);
    uint32_t number = 0;
    const size_t size = std::from_chars(digits.begin(), digits.end(), number, base).ptr - digits.begin();
    if (in_.take(size).size() < fewest) fail_at(start_, "this escape has too few digits");
    return number;
  }

  void read_unicode_escape(std::string& out) {
    const bool braced = in_.skip("{");
    const uint32_t code_point = braced ? take_digits(16, 1, 6) : take_digits(16, 4, 4);
    if ((braced && !in_.skip("}")) || code_point > 0x10FFFF || (code_point >= 0xD800 && code_point <= 0xDFFF)) {
      fail_at(start_, "invalid Unicode escape");
    }
    append_utf8(out, code_point);
  }

  void read_escape(std::string& out) {
    if (in_.at_end()) fail_at(start_, "nothing follows this backslash; write \\\\ for a backslash");
    if (in_.skip("\n")) return;
    if (in_.skip("u")) return read_unicode_escape(out);
    if (is_one_of(in_.peek(), "cCM")) fail_at(start_, "the escape \\{} is not supported", in_.peek());
    if (in_.skip("x")) {
      out += static_cast<char>(take_digits(16, 1, 2));
    } else if (is_one_of(in_.peek(), "01234567")) {
      out += static_cast<char>(take_digits(8, 1, 3));
    } else {
      const char c = in_.take(1)[0];
      const size_t known = std::string_view("ntrfvabes").find(c);
      out += known == std::string_view::npos ? c : "\n\t\r\f\v\a\b\x1B "[known];
    }
  }

  TextCursor in_;
  std::vector<Token> tokens_;
  Location start_ = in_.location();  // of the token being read
  bool after_blank_ = false;
  int depth_ = 0;
};

}  // namespace

std::vector<Token> lex_code(std::string_view code, const Location& start) {
  Lexer lexer(code, start);
  lexer.read_code(false);
  return std::move(lexer).finish();
}

std::vector<Token> lex_template(std::string_view text, const Location& start) {
  Lexer lexer(text, start);
  lexer.read_interpolated(true);
  return std::move(lexer).finish();
}

}  // namespace lagline::ruby
