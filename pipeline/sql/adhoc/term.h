#pragma once

#include "pipeline/sql/values/expr.h"

namespace lagline::sql {

/// An expression of an ad hoc query. Either it has a SQL type, or it is dynamic: its value is any JSON, as a field's
/// is. The dialect's functions take only the first kind, so a dynamic term is converted for each use.
struct Term {
  Expr expr;
  bool is_dynamic = false;
  std::string field;  // for messages, if it is one

  static Term dynamic(Expr of);

  /// One of the same type that is this column of another row.
  [[nodiscard]] Term as_column(size_t index) const { return {Expr::of_column(index, expr.type), is_dynamic, field}; }
  /// Its values as JSON.
  [[nodiscard]] Expr as_dynamic() const;

  // These convert a dynamic term, and fail the row for a value that does not fit. They leave any other as it is.

  /// The result is dynamic too: each value is an Integer or a Real.
  [[nodiscard]] Expr as_number() const;
  [[nodiscard]] Expr as_integer() const;
  [[nodiscard]] Expr as_real() const;
  [[nodiscard]] Expr as_text() const;
  [[nodiscard]] Expr as_boolean() const;
  [[nodiscard]] Expr as_timestamp() const;

  /// CAST. Throws Error.
  [[nodiscard]] Expr cast_to(const Type& type) const;
  /// For a message, as in `ms ("n/a")`.
  [[nodiscard]] std::string describe(const Value& value) const;
};

/// The type that a dynamic Expr claims. Functions that only pass values on, such as COALESCE, leave those of it alone.
inline Type dynamic_type() { return Type::varchar(); }

}  // namespace lagline::sql
