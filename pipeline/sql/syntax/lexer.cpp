#include <charconv>

#include "formats/text.h"
#include "formats/text_cursor.h"
#include "pipeline/sql/syntax/tokens.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

constexpr size_t kLongestName = 128;

void skip_space_and_comments(TextCursor& in) {
  for (;;) {
    in.take_while(is_space);
    if (in.skip("\xC2\xA0")) continue;  // the no-break space of code that was copied from a web page
    if (in.rest().starts_with("--") || in.rest().starts_with("//")) {
      in.take_line();
    } else if (in.rest().starts_with("/*")) {
      const size_t end = in.rest().find("*/", 2);
      if (end == std::string_view::npos) fail_at(in.location(), "this comment is not closed");
      in.take(end + 2);
    } else {
      return;
    }
  }
}

std::string read_quoted(TextCursor& in) {
  const Location opening = in.location();
  const char quote = in.peek();
  std::string text;
  for (bool first = true; in.peek() == quote; first = false) {
    in.take(1);
    if (!first) text += quote;
    text += in.take_while([quote](char c) { return c != quote; });
    if (in.take(1).empty()) fail_at(opening, "this {} is not closed", quote == '"' ? "quoted name" : "string");
  }
  return text;
}

std::string read_unicode_string(TextCursor& in) {
  const Location at = in.location();
  const std::string written = read_quoted(in);
  char escape = '\\';
  skip_space_and_comments(in);
  if (equal_ignoring_case(in.rest().substr(0, 7), "UESCAPE")) {
    in.take(7);
    skip_space_and_comments(in);
    const std::string chosen = in.peek() == '\'' ? read_quoted(in) : "";
    if (chosen.size() != 1) fail_at(in.location(), "UESCAPE takes one character in quotes");
    escape = chosen[0];
  }
  std::string text;
  for (TextCursor rest(written, at); !rest.at_end();) {
    if (rest.peek() != escape || rest.peek(1) == escape) {
      text += rest.take(rest.peek() == escape ? 2 : 1)[0];
      continue;
    }
    const std::string_view digits = rest.take(5).substr(1);
    uint16_t code_point = 0;
    if (digits.size() != 4 || std::from_chars(digits.begin(), digits.end(), code_point, 16).ptr != digits.end()) {
      fail_at(at, "in this string, {} must be followed by four hex digits or by itself", escape);
    }
    append_utf8(text, code_point);
  }
  return text;
}

std::string read_number(TextCursor& in) {
  std::string text(in.take_while(is_digit));
  if (in.skip(".")) text.append(".").append(in.take_while(is_digit));
  const size_t sign = in.peek(1) == '+' || in.peek(1) == '-' ? 1 : 0;
  if (ascii_upper(in.peek()) == 'E' && is_digit(in.peek(1 + sign))) {
    text += in.take(1 + sign);
    text += in.take_while(is_digit);
  }
  return text;
}

/// As in @timestamp, or a letter beyond ASCII. Spaces and punctuation beyond it start with C2 or E2.
bool is_field_char(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return c == '@' || (byte >= 0x80 && byte < 0xF8 && byte != 0xC2 && byte != 0xE2);
}

Token read_token(TextCursor& in, Dialect dialect) {
  const Location at = in.location();
  const char c = in.peek();
  if (c == '\'') return {Token::String, read_quoted(in), at};
  if (c == '"') return {Token::QuotedName, read_quoted(in), at};
  if (is_digit(c) || (c == '.' && is_digit(in.peek(1)))) return {Token::Number, read_number(in), at};
  if (ascii_upper(c) == 'U' && in.peek(1) == '&' && in.peek(2) == '\'') {
    in.take(2);
    return {Token::String, read_unicode_string(in), at};
  }
  if (ascii_upper(c) == 'X' && in.peek(1) == '\'') {
    in.take(1);
    const std::optional<std::string> bytes = parse_hex(read_quoted(in));
    if (!bytes) fail_at(at, "X'...' holds pairs of hex digits");
    return {Token::Binary, *bytes, at};
  }
  const auto is_of_word = [dialect](char next) {
    return is_word_char(next) || next == '$' || (dialect == Dialect::AdHoc && is_field_char(next));
  };
  if (is_of_word(c) && c != '$') return {Token::Word, ascii_upper(in.take_while(is_of_word)), at};
  for (const std::string_view symbol :
       {"<>", "!=", "<=", ">=", "||", "(", ")", ",", ";", ".", "+", "-", "*", "/", "=", "<", ">"}) {
    if (in.skip(symbol)) return {Token::Symbol, std::string(symbol == "!=" ? "<>" : symbol), at};
  }
  if (c == '%') fail_at(at, "the operator % is not supported; write MOD(a, b)");
  if (c == '\0' || c == '\xFF' || c == '\xFE') fail_at(at, "this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  fail_at(at, "the character {} has no meaning here; strings stand in '...' and names in \"...\"",
          printable(utf8_prefix(in.rest(), 1)));
}

}  // namespace

std::vector<Token> tokenize(std::string_view text, const Location& start, Dialect dialect) {
  std::vector<Token> tokens;
  TextCursor in(without_bom(text), start);
  for (skip_space_and_comments(in); !in.at_end(); skip_space_and_comments(in)) {
    const std::string_view rest = in.rest();
    Token& token = tokens.emplace_back(read_token(in, dialect));
    token.written = rest.substr(0, rest.size() - in.rest().size());
    const bool is_name = token.kind == Token::Word || token.kind == Token::QuotedName;
    if (is_name && (token.text.empty() || utf8_length(token.text) > kLongestName)) {
      fail_at(token.at, "a name has 1 to {} characters", kLongestName);
    }
  }
  tokens.push_back({Token::End, "", in.location()});
  return tokens;
}

}  // namespace lagline::sql
