#pragma once

#include <functional>
#include <span>

#include "formats/value.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {

/// A row on its way through a plan. Its values are valid only during the call that hands it over.
struct Row {
  int64_t time;  // ROWTIME, in ms
  std::span<const Value> values;
};

/// What an expression may use beside its row.
struct Context {
  Arena arena;  // for the text that it makes; cleared between input records
  int64_t now = 0;
  int64_t started = 0;
};

/// How a value changes from row to row. A window can close only on a monotonic value.
struct Timing {
  enum Trend { Constant, Rising, Falling, Erratic };

  Trend trend = Erratic;
  bool of_rowtime = false;   // ROWTIME alone decides it, so the time at which it will change can be computed
  bool closes_late = false;  // it changes a millisecond after a boundary, not on it, as CEIL does

  static Timing rowtime() { return {Rising, true}; }
  [[nodiscard]] bool is_monotonic() const { return trend == Rising || trend == Falling; }
  [[nodiscard]] Timing reversed() const;
  /// Of the sum of two values.
  [[nodiscard]] Timing plus(const Timing& other) const;
};

/// A typed, compiled expression. Evaluating it may throw RowError. Copies share their code.
class Expr {
 public:
  using Evaluate = std::function<Value(const Row&, Context&)>;

  Expr() = default;
  Expr(Type of, Timing moves, Evaluate evaluate);
  /// One that is computed from `operands` and nothing else. If they are all constants, it becomes one.
  Expr(Type of, std::span<const Expr> operands, Evaluate evaluate);

  static Expr of_constant(const Value& value, Type type);
  static Expr of_column(size_t index, Type type, Timing timing = {});
  static Expr of_rowtime();

  Value operator()(const Row& row, Context& context) const {
    // Most operands are columns and constants, which are not worth a call.
    return column_ != kNoColumn ? row.values[column_] : constant ? *constant : (*evaluate_)(row, context);
  }
  [[nodiscard]] bool is_true(const Row& row, Context& context) const {
    const Value value = (*this)(row, context);
    return !value.is_null() && value.as_bool();
  }

  [[nodiscard]] Expr with_timing(Timing moves) const;
  /// Converted as by CAST. Throws Error if the types do not allow it.
  [[nodiscard]] Expr cast_to(const Type& target) const;

  Type type;
  Timing timing;
  std::optional<Value> constant;
  Location at;

 private:
  static constexpr size_t kNoColumn = SIZE_MAX;

  std::shared_ptr<const Evaluate> evaluate_;
  std::shared_ptr<const Arena> constant_storage_;
  size_t column_ = kNoColumn;
  size_t weight_ = 1;  // steps in one evaluation, at most
};

/// An expression that is NULL if any operand is, and else `compute(values...)` or `compute(values..., arena)`.
template <class Compute, class... Operands>
Expr strict(Type type, Compute compute, Operands... operands) {
  const std::array<Expr, sizeof...(operands)> all{operands...};
  return Expr(std::move(type), all, [compute = std::move(compute), operands...](const Row& row, Context& context) {
    const auto apply = [&](const auto&... values) -> Value {
      if ((values.is_null() || ...)) return {};
      if constexpr (std::is_invocable_v<const Compute&, decltype(values)...>) {
        return compute(values...);
      } else {
        return compute(values..., context.arena);
      }
    };
    return apply(operands(row, context)...);
  });
}

/// Converts expressions to the one type that holds them all. Throws Error.
Type unify(std::span<Expr> expressions);
/// Like unify(), but a string may stand for a number or a time, and a CHAR's padding does not count.
void make_comparable(std::span<Expr> expressions);

}  // namespace lagline::sql
