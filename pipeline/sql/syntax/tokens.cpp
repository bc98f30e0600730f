#include "pipeline/sql/syntax/tokens.h"

#include <algorithm>
#include <array>

#include "formats/text.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {
namespace {

constexpr int kDeepestNesting = 100;

// Only the words that would make the grammar ambiguous as names.
constexpr auto kReserved = std::to_array<std::string_view>(
    {"FROM",  "WHERE", "GROUP", "HAVING",  "WINDOW", "WINDOWED", "ORDER", "UNION", "INTERSECT", "EXCEPT",  "JOIN",
     "INNER", "LEFT",  "RIGHT", "FULL",    "CROSS",  "NATURAL",  "ON",    "USING", "OVER",      "AS",      "SELECT",
     "AND",   "OR",    "NOT",   "CASE",    "WHEN",   "THEN",     "ELSE",  "END",   "NULL",      "TRUE",    "FALSE",
     "IS",    "IN",    "LIKE",  "BETWEEN", "LIMIT",  "CREATE",   "FETCH", "BY",    "WITH",      "DISTINCT"});

std::string shown(const Token& token) {
  switch (token.kind) {
    case Token::End: return "the end of the text";
    case Token::String: return fmt::format("'{}'", printable(token.text, 40));
    case Token::QuotedName: return fmt::format("\"{}\"", printable(token.text, 40));
    default: return printable(token.text, 40);
  }
}

}  // namespace

bool Tokens::is(std::string_view text, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Word || token.kind == Token::Symbol) && token.text == text;
}

bool Tokens::is_any(std::initializer_list<std::string_view> texts, size_t ahead) const {
  return std::ranges::any_of(texts, [&](std::string_view text) { return is(text, ahead); });
}

std::string Tokens::text_since(size_t place) const {
  std::string text;
  for (; place < std::min(next_, tokens_.size()); ++place) text += tokens_[place].canonical();
  return text;
}

std::string_view Tokens::written_since(size_t place) const {
  return {tokens_[place].written.begin(), tokens_[next_ - 1].written.end()};
}

const Token& Tokens::take() {
  const Token& token = peek();
  ++next_;
  tried_.clear();
  return token;
}

bool Tokens::accept(std::string_view text) {
  if (!is(text)) {
    if (is_letter(text[0])) tried_.push_back(text);
    return false;
  }
  take();
  return true;
}

bool Tokens::accept(std::string_view first, std::string_view second) {
  if (!accept(first)) return false;
  expect(second);
  return true;
}

std::string_view Tokens::accept_any(std::initializer_list<std::string_view> texts) {
  const auto* const found = std::ranges::find_if(texts, [&](std::string_view text) { return accept(text); });
  return found == texts.end() ? std::string_view() : *found;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) unexpected(text);
}

bool Tokens::at_name() const {
  const Token& token = peek();
  return token.kind == Token::QuotedName ||
         (token.kind == Token::Word && std::ranges::find(kReserved, token.text) == kReserved.end());
}

std::string Tokens::name(std::string_view what) {
  if (!at_name()) unexpected(what);
  return take().text;
}

bool Tokens::at_keyword_as_field() const {
  return is_ad_hoc() && !is("BY", 1) && peek(1).kind != Token::Number &&
         is_any({"GROUP", "ORDER", "LIMIT", "WINDOW", "LEFT", "RIGHT", "FULL", "END", "CREATE", "FETCH", "JOIN", "BY"});
}

std::string Tokens::bare_alias() {
  after_bare_alias_ = next_ + 1;
  return take().text;
}

std::string Tokens::string(std::string_view what) {
  if (peek().kind != Token::String) unexpected(fmt::format("{} in single quotes", what));
  return take().text;
}

int64_t Tokens::integer(std::string_view what, int64_t least, int64_t most) {
  const auto number = peek().kind == Token::Number ? parse_integer(peek().text) : std::nullopt;
  if (!number || *number < least || *number > most) unexpected(fmt::format("{} from {} to {}", what, least, most));
  take();
  return *number;
}

void Tokens::unexpected(std::string_view what) const {
  const Token& token = peek();
  if (after_bare_alias_ == next_ && tokens_[next_ - 1].kind == Token::Word) {
    const Token& alias = tokens_[next_ - 1];
    if (const auto meant = alias.text.size() > 2 ? nearest_word(alias.text, kReserved) : std::nullopt) {
      fail_at(alias.at, "{} is not a keyword; did you mean {}?", alias.text, *meant);
    }
  }
  const auto meant = token.kind == Token::Word ? nearest_word(token.text, tried_) : std::nullopt;
  fail_at(token.at, "expected {}, not {}{}", what, shown(token),
          meant ? fmt::format("; did you mean {}?", *meant) : "");
}

Tokens::Nesting::Nesting(Tokens& tokens) : tokens_(tokens) {
  if (tokens_.depth_ == kDeepestNesting) fail_at(tokens_.peek().at, "the SQL nests more than {} deep", kDeepestNesting);
  ++tokens_.depth_;
}

}  // namespace lagline::sql
