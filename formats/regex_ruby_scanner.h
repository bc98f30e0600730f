#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lagline {

/// A tokenizer for Ruby patterns. It throws Error for a malformed token.
class RubyPatternScanner {
 public:
  explicit RubyPatternScanner(std::string_view pattern);

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool at(std::string_view text) const { return rest_.starts_with(text); }
  /// 0 past the end.
  [[nodiscard]] char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(size_t size);
  bool skip(std::string_view text) { return at(text) && !take(text.size()).empty(); }
  /// The text before `closer`, which is taken too. `what` names the piece in the error.
  std::string_view take_through(char closer, std::string_view what);
  std::optional<uint32_t> take_number(int base, size_t most_digits);
  /// One character, as itself or as an escape. Only \u{61 62} gives more.
  std::u32string take_literal();

 private:
  char32_t take_character();
  char32_t take_escaped_byte();
  char32_t complete_sequence(char32_t first_byte);
  std::u32string take_unicode_escape();

  std::string_view rest_;
};

}  // namespace lagline
