#pragma once

#include <functional>
#include <memory>

#include "formats/bytes.h"
#include "pipeline/sql/functions/function.h"
#include "pipeline/sql/values/exact.h"
#include "pipeline/sql/values/restoring.h"

namespace lagline::sql {

/// One aggregate's state for one group or partition.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  virtual void add(const Value& value, int64_t time) = 0;
  /// Undoes the oldest add(). Only for an accumulator of a sliding window.
  virtual void remove_oldest() {}
  /// Whether remove_oldest() can be called this many times. Used to validate a restored state.
  [[nodiscard]] virtual bool can_remove(uint64_t /*rows*/) const { return true; }
  /// The result may view the accumulator or `arena`. Throws RowError.
  [[nodiscard]] virtual Value result(Arena& arena) const = 0;

  /// Roughly the memory that it holds.
  [[nodiscard]] virtual size_t bytes() const = 0;
  virtual void save(ByteWriter& out) const = 0;
  virtual void restore(ByteReader& in, const Type& argument) = 0;
};

/// A use of an aggregate or analytic function.
struct Aggregate {
  Expr argument;
  Type type;
  std::function<std::unique_ptr<Accumulator>(bool sliding)> make;
  /// Turns the column of results into the function's value, where that takes the current row too.
  std::function<Expr(const Expr& results)> finish;
};

struct AggregateCall : Call {
  bool distinct = false;
  bool ignore_nulls = false;
  bool from_last = false;
};

struct AggregateFunction {
  std::string_view name;
  size_t fewest_arguments;
  size_t most_arguments;
  Aggregate (*bind)(const AggregateCall&);
  bool needs_over = false;
};

std::span<const AggregateFunction> aggregate_functions();
const AggregateFunction* find_aggregate(std::string_view name);

// Aggregates that keep the values, not just a summary; see collecting_aggregates.cpp.
Aggregate bind_distinct(const AggregateCall& call, const Expr& argument, const Type& type);
Aggregate bind_percentile(const AggregateCall& call);
Aggregate bind_nth_value(const AggregateCall& call);
Aggregate bind_lag(const AggregateCall& call);

/// The result of SUM or, with `mean`, of AVG.
Value total_of(Int128 sum, int64_t count, bool mean, const Type& type);
/// For a wide `type`, in whose units `sum` is.
Value total_of(const Exact& sum, int64_t count, bool mean, const Type& type, Arena& arena);
Value total_of(double sum, int64_t count, bool mean, const Type& type);

/// A scalar Value that owns its text.
class HeldValue {
 public:
  HeldValue() = default;
  explicit HeldValue(const Value& value)
      : value_(value), text_(value.is_text() || is_numeral() ? value.as_text() : "") {}

  [[nodiscard]] Value get() const {
    return value_.is_text() ? Value::text(text_) : is_numeral() ? Value::numeral(text_) : value_;
  }
  [[nodiscard]] size_t text_size() const { return text_.size(); }

  void save(ByteWriter& out) const;
  void restore(ByteReader& in, const Type& type);

 private:
  [[nodiscard]] bool is_numeral() const { return value_.kind() == Value::Kind::Numeral; }

  Value value_;
  std::string text_;
};

}  // namespace lagline::sql
