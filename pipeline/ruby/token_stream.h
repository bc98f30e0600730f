#pragma once

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "formats/text.h"
#include "pipeline/ruby/lexer.h"

namespace lagline::ruby {

/// Walks through tokens, and stays at the last one, which is End.
class TokenStream {
 public:
  using Symbols = std::initializer_list<std::string_view>;

  explicit TokenStream(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  [[nodiscard]] const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool at(Token::Kind kind, size_t ahead = 0) const { return peek(ahead).kind == kind; }
  [[nodiscard]] bool at(Symbols symbols, size_t ahead = 0) const {
    return at(Token::Kind::Symbol, ahead) && std::ranges::count(symbols, peek(ahead).text) != 0;
  }

  const Token& take() { return tokens_[std::min(next_++, tokens_.size() - 1)]; }
  bool skip(std::string_view symbol) { return at({symbol}) && (take(), true); }
  bool skip(Token::Kind kind) { return at(kind) && (take(), true); }
  void skip_separators() {
    while (at({";"})) take();
  }

  void expect(std::string_view symbol) {
    if (!skip(symbol)) fail_expecting(fmt::format("'{}'", symbol));
  }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    const std::string found = at(Token::Kind::End) ? "end of the code" : fmt::format("'{}'", printable(peek().text));
    fail_at(peek().at, "unexpected {}; expected {}", found, expected);
  }

 private:
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace lagline::ruby
