#include <algorithm>
#include <cassert>

#include "pipeline/sql/operators/operators.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

class Tap final : public Operator {
 public:
  explicit Tap(std::function<void(const Row&)> observe) : observe_(std::move(observe)) {}

  void push(const Row& row, size_t /*port*/) override {
    if (observe_) observe_(row);
    emit(row);
  }
  [[nodiscard]] bool is_row_by_row() const override { return true; }

 private:
  std::function<void(const Row&)> observe_;
};

class Filter final : public Operator {
 public:
  explicit Filter(Expr condition) : condition_(std::move(condition)) {}

  void push(const Row& row, size_t /*port*/) override {
    bool wanted = false;
    attempt(row, [&] { wanted = condition_.is_true(row, context()); });
    if (wanted) emit(row);
  }
  [[nodiscard]] bool is_row_by_row() const override { return true; }

 private:
  Expr condition_;
};

class Projection final : public Operator {
 public:
  explicit Projection(std::vector<Expr> columns) : columns_(std::move(columns)), values_(columns_.size()) {}

  void push(const Row& row, size_t /*port*/) override {
    const auto compute = [&] {
      Value* value = values_.data();
      for (const Expr& column : columns_) {
        *value++ = column(row, context());
        // Else a saved state that held it would be refused. A column that is only passed along is given no type.
        assert(column.type.kind == Type::Null || is_of_type(value[-1], column.type));
      }
    };
    if (attempt(row, compute)) emit({row.time, values_});
  }
  [[nodiscard]] bool is_row_by_row() const override { return true; }

 private:
  std::vector<Expr> columns_;
  std::vector<Value> values_;
};

class Retiming final : public Operator {
 public:
  Retiming(size_t column, std::function<int64_t(int64_t)> map_bound)
      : column_(column), map_bound_(std::move(map_bound)) {}

  void push(const Row& row, size_t /*port*/) override {
    const Value& time = row.values[column_];
    if (!map_bound_ && !time.is_null()) rewind_future_times(latest_, time.as_integer());
    if (!attempt(row, [&] { check(time); })) return;
    latest_ = time.as_integer();
    note_reach(latest_ - row.time);
    pass_on(latest_);
    emit({latest_, row.values});
  }

  void advance(int64_t bound, size_t /*port*/) override {
    if (bound == kEndOfTime) return pass_on(bound);
    if (map_bound_) pass_on(map_bound_(bound));
  }

  bool rewind(int64_t /*millis*/) override {
    // Event times that are not in the future were not affected by the wrong clock.
    if (!map_bound_ && latest_ <= context().now) return false;
    latest_ = INT64_MIN;
    return true;
  }

  /// A time from the records must not be before the last one's.
  [[nodiscard]] bool is_row_by_row() const override { return map_bound_ != nullptr; }
  [[nodiscard]] bool sets_rowtime() const override { return true; }

 private:
  void check(const Value& time) const {
    if (time.is_null()) fail_row(kNotNullError, "ROWTIME cannot be NULL");
    if (time.as_integer() >= latest_) return;
    const auto shown = [&](int64_t millis) {
      return to_output(Value::integer(millis), Type::Timestamp, context().arena).as_text();
    };
    fail_row(kRowtimeError, "ROWTIME {} is before the last row's, {}", shown(time.as_integer()), shown(latest_));
  }

  void save_state(ByteWriter& out) const override { out.signed_varint(latest_); }
  void restore_state(ByteReader& in) override { latest_ = restore_bound(in); }

  const size_t column_;
  std::function<int64_t(int64_t)> map_bound_;
  int64_t latest_ = INT64_MIN;
};

}  // namespace

OperatorPtr make_tap(std::function<void(const Row&)> observe) { return std::make_unique<Tap>(std::move(observe)); }
OperatorPtr make_filter(Expr condition) { return std::make_unique<Filter>(std::move(condition)); }
OperatorPtr make_projection(std::vector<Expr> columns) { return std::make_unique<Projection>(std::move(columns)); }

OperatorPtr make_retiming(size_t column, std::function<int64_t(int64_t)> map_bound) {
  return std::make_unique<Retiming>(column, std::move(map_bound));
}

std::vector<double> point_of(const Row& row, std::span<const Dimension> dimensions, Context& context) {
  // Beyond this, the sides of a box around two points could add up to infinity.
  constexpr double kFarthest = 1e150;
  std::vector<double> point;
  for (const Dimension& dimension : dimensions) {
    const Value value = dimension.value(row, context);
    if (value.is_null())
      fail_row(kNotNullError, "{} is NULL, so the row has no place among the others", spell(dimension.name));
    point.push_back(std::clamp(value.as_real(), -kFarthest, kFarthest));
  }
  return point;
}

}  // namespace lagline::sql
