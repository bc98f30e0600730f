#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace lagline::ruby {

/// Code nests at most this deep, so that reading and running it may recurse.
constexpr int kMaxDepth = 100;

struct Token {
  enum class Kind : uint8_t {
    Name,    // a variable, with any @ or $; a constant, with any ::; or, after a dot or &:, a method
    Symbol,  // an operator, a bracket or a keyword; a line break is ";"
    Number,
    Regexp,  // as /pattern/flags, whatever its delimiters were
    Words,   // the inside of %w[...]
    // A string is StringOpen, any mix of Text and CodeOpen ... CodeClose, then StringClose.
    StringOpen,
    Text,
    CodeOpen,
    CodeClose,
    StringClose,
    End,
  };

  Kind kind;
  std::string text;
  Location at;
  bool after_blank = false;
};

/// The tokens of Ruby code, closed by End. Throws Error.
std::vector<Token> lex_code(std::string_view code, const Location& start);

/// The tokens of `text` as the inside of a double-quoted string in which ${ is another spelling of #{.
std::vector<Token> lex_template(std::string_view text, const Location& start);

}  // namespace lagline::ruby
