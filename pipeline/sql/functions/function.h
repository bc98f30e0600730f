#pragma once

#include <functional>
#include <span>

#include "formats/regex.h"
#include "pipeline/sql/values/expr.h"

namespace lagline::sql {

/// One use of a function or an operator, with its arguments bound. Each accessor checks an argument's type, converts it
/// if needed, and throws Error if it does not fit.
struct Call {
  std::string name;
  std::vector<Expr> arguments;
  Instant today;

  [[nodiscard]] size_t size() const { return arguments.size(); }
  [[nodiscard]] const Expr& operator[](size_t index) const { return arguments[index]; }

  [[nodiscard]] Expr boolean(size_t index) const;
  [[nodiscard]] Expr number(size_t index) const;
  [[nodiscard]] Expr integer(size_t index) const;
  /// A number, as a DOUBLE.
  [[nodiscard]] Expr real(size_t index) const { return number(index).cast_to(Type::Double); }
  /// A string, or anything that CAST makes one of.
  [[nodiscard]] Expr text(size_t index) const;
  /// A DATE, TIME or TIMESTAMP; a string is read as a TIMESTAMP.
  [[nodiscard]] Expr datetime(size_t index) const;

  [[nodiscard]] std::string_view constant_text(size_t index) const;
  [[nodiscard]] int64_t constant_integer(size_t index, int64_t least, int64_t most) const;
  [[nodiscard]] double constant_real(size_t index) const;
  /// A constant day-time interval that is not negative, in ms.
  [[nodiscard]] int64_t constant_millis(size_t index) const;
  [[nodiscard]] Unit unit(size_t index) const;

  [[noreturn]] void refuse(size_t index, std::string_view wanted) const;
  void check_count(size_t fewest, size_t most) const;
};

struct Function {
  std::string_view name;
  size_t fewest_arguments;
  size_t most_arguments;
  Expr (*bind)(const Call&);
};

constexpr size_t kAnyNumber = SIZE_MAX;

// Each file of functions has its table.
std::span<const Function> arithmetic_functions();
std::span<const Function> logic_functions();
std::span<const Function> math_functions();
std::span<const Function> text_functions();
std::span<const Function> pattern_functions();
std::span<const Function> time_functions();
std::span<const Function> log_parser_functions();

const std::vector<Function>& scalar_functions();
const Function* find_function(std::string_view name);

/// Something compiled from a text argument, such as a pattern. A constant is compiled at load, and an error in it fails
/// the program. Otherwise each new text is compiled when its row arrives, and an error fails only that row.
template <class Compiled>
class CompiledArgument {
 public:
  CompiledArgument(const Expr& argument, std::function<Compiled(std::string_view)> compile)
      : compile_(std::move(compile)) {
    if (!argument.constant || argument.constant->is_null()) return;
    compiled_ = located_at(argument.at, [&] { return compile_(argument.constant->as_text()); });
    is_constant_ = true;
  }

  const Compiled& operator()(const Value& text) const {
    if (is_constant_ || (compiled_ && text.as_text() == text_)) return *compiled_;
    try {
      compiled_ = compile_(text.as_text());
    } catch (const Error& error) {
      throw RowError{kArgumentError, error.cause()};
    }
    text_ = text.as_text();
    return *compiled_;
  }

 private:
  std::function<Compiled(std::string_view)> compile_;
  bool is_constant_ = false;
  mutable std::string text_;
  mutable std::optional<Compiled> compiled_;
};

/// Regex::search(), with runaway backtracking as a RowError. The match is valid until the next search on this thread.
const RegexMatch* search(const Regex& regex, std::string_view subject, size_t from = 0);
/// A pattern that matches just `text`.
std::string escape_regex(std::string_view text);

}  // namespace lagline::sql
