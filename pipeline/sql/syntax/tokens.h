#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace lagline::sql {

class Schemas;

enum class Dialect {
  Streaming,  // that of Kinesis Data Analytics
  AdHoc,      // one SELECT over bounded data, whose names are those of the records' fields
};

struct Token {
  enum Kind { Word, QuotedName, String, Binary, Number, Symbol, End };

  Kind kind;
  std::string text;  // a Word in upper case; the others without quotes or escapes
  Location at;
  std::string_view written;  // views the SQL

  /// A text that is different for any two different tokens.
  [[nodiscard]] std::string canonical() const { return fmt::format("{}:{} ", static_cast<int>(kind), text); }
};

/// `start` is where the text begins in the user's file. Throws Error.
std::vector<Token> tokenize(std::string_view text, const Location& start, Dialect dialect = Dialect::Streaming);

/// The parser's place among the tokens. It remembers what was tried there, so that an error can suggest a correction.
class Tokens {
 public:
  explicit Tokens(std::vector<Token> tokens, Dialect dialect = Dialect::Streaming)
      : tokens_(std::move(tokens)), dialect_(dialect) {}

  [[nodiscard]] bool is_ad_hoc() const { return dialect_ == Dialect::AdHoc; }
  [[nodiscard]] const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  /// Whether the token `ahead` is this keyword or symbol.
  [[nodiscard]] bool is(std::string_view text, size_t ahead = 0) const;
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> texts, size_t ahead = 0) const;
  const Token& take();
  [[nodiscard]] size_t place() const { return next_; }
  /// The tokens from an earlier place() up to here, without comments or layout.
  [[nodiscard]] std::string text_since(size_t place) const;
  /// The same tokens, of which there is at least one, just as they were written.
  [[nodiscard]] std::string_view written_since(size_t place) const;

  /// Takes the keyword or symbol, which must be a literal, if it comes next.
  bool accept(std::string_view text);
  bool accept(std::string_view first, std::string_view second);
  /// Takes whichever comes next and returns it; empty if none does.
  std::string_view accept_any(std::initializer_list<std::string_view> texts);
  void expect(std::string_view text);

  /// A quoted name, or a word that is not reserved.
  [[nodiscard]] bool at_name() const;
  std::string name(std::string_view what);
  /// Ad hoc, where an expression starts: a reserved word that can only be a field's name there, such as `window`.
  [[nodiscard]] bool at_keyword_as_field() const;
  /// A name that stands without AS, and so may really be a misspelt keyword.
  std::string bare_alias();
  std::string string(std::string_view what);
  int64_t integer(std::string_view what, int64_t least, int64_t most);

  /// Throws "expected `what`, not ...", with the nearest word that was tried here.
  [[noreturn]] void unexpected(std::string_view what) const;

  Schemas* schemas = nullptr;  // of the script, if these are its tokens

  /// A scope guard that limits the parser's recursion.
  class Nesting {
   public:
    explicit Nesting(Tokens& tokens);
    Nesting(const Nesting&) = delete;
    ~Nesting() { --tokens_.depth_; }

   private:
    Tokens& tokens_;
  };

 private:
  std::vector<Token> tokens_;
  Dialect dialect_;
  size_t next_ = 0;
  std::vector<std::string_view> tried_;
  size_t after_bare_alias_ = SIZE_MAX;
  int depth_ = 0;
};

}  // namespace lagline::sql
