// The steps that plans are built from.
#include "pipeline/sql/plan/planner.h"

#include <algorithm>

namespace lagline::sql {
namespace {

constexpr int kDeepestQuery = 120;
// A view is planned anew for each use, so views of views can multiply.
constexpr size_t kMaxOperators = 5000;
// A function is also planned for each use, and one with constant arguments adds no operator or step to count.
constexpr int kMaxQueryUses = 100'000;

Value value_or_null(const Expr& expr, const Row& row, Context& context) {
  try {
    return expr(row, context);
  } catch (const RowError&) {
    return {};
  }
}

}  // namespace

Planner::DepthGuard::DepthGuard(Planner& planner, const Location& at) : planner_(planner) {
  if (planner_.depth_ == kDeepestQuery) {
    fail_at(at, "queries, views and functions nest more than {} deep; does one use itself?", kDeepestQuery);
  }
  if (++planner_.descents_ > kMaxQueryUses)
    fail_at(at, "functions and views are used more than {} times, counting their uses of each other", kMaxQueryUses);
  ++planner_.depth_;
}

Operator& Planner::add(OperatorPtr added, std::span<const Relation> inputs) {
  // A pump's sink is not a step that the user wrote.
  if (plan_.operators.size() >= kMaxOperators + plan_.pumps.size())
    fail("the application has more than {} steps", kMaxOperators);
  added->attach(plan_.runtime, pump_ != nullptr ? pump_->name : "");
  if (pump_ != nullptr) pump_->add(*added);
  for (const Relation& input : inputs) added->read_from(*input.source);
  return *plan_.operators.emplace_back(std::move(added));
}

Relation Planner::then(Relation input, OperatorPtr added) {
  input.source = &add(std::move(added), {&input, 1});
  return input;
}

Relation Planner::project(const Relation& input, std::vector<ScopeColumn> columns) {
  std::vector<Expr> values;
  for (ScopeColumn& column : columns) {
    values.push_back(column.value);
    column.value = Expr::of_column(values.size() - 1, column.value.type, column.value.timing);
    column.value.at = values.back().at;
  }
  Relation output = then(input, make_projection(values));
  output.width = columns.size();
  output.columns = std::move(columns);
  const auto earlier =
      std::make_shared<const Relation>(Relation{.width = input.width, .compute_values_at = input.compute_values_at});
  output.compute_values_at = [earlier, values = std::make_shared<const std::vector<Expr>>(std::move(values))](
                                 int64_t time, Context& context) {
    const std::vector<Value> before = earlier->values_at(time, context);
    std::vector<Value> after;
    for (const Expr& value : *values) {
      const bool known = value.timing.of_rowtime || value.timing.trend == Timing::Constant;
      after.push_back(known ? value_or_null(value, {time, before}, context) : Value());
    }
    return after;
  };
  return output;
}

Relation Planner::retime(Relation rows, size_t column) {
  const ScopeColumn& time = rows.columns[column];
  if (time.is_row_time) return rows;
  if (rows.is_table) fail_at(time.value.at, "a table has no ROWTIME to set");
  if (time.value.type.kind != Type::Timestamp) {
    fail_at(time.value.at, "ROWTIME must be a TIMESTAMP, not {}", time.value.type.to_string());
  }
  std::function<int64_t(int64_t)> map_bound;
  if (time.value.timing.of_rowtime && time.value.timing.trend == Timing::Rising) {
    map_bound = [rows, column](int64_t bound) {
      Context context{.now = bound};
      const Value least = rows.values_at(bound, context)[column];
      return least.is_null() ? INT64_MIN : least.as_integer();
    };
  }
  rows = then(std::move(rows), make_retiming(column, std::move(map_bound)));
  rows.forget_timing();
  rows.columns[column].value = Expr::of_rowtime();
  rows.columns[column].is_row_time = true;
  return rows;
}

Relation Planner::scan(std::span<const Column> columns, std::shared_ptr<const TableRows> rows) {
  Relation table = Relation::of(add(make_tap(), {}), columns);
  table.is_table = true;
  table.scans.emplace_back(table.source, std::move(rows));
  return table;
}

std::shared_ptr<const TableRows> Planner::materialize(const Relation& table) {
  auto rows = std::make_shared<TableRows>();
  then(flatten(table), make_tap([rows](const Row& row) { rows->emplace_back(row); }));
  Arena& arena = plan_.runtime.context.arena;
  for (const auto& [start, held_rows] : table.scans) {
    start->advance(0, 0);
    for (const HeldRow& held : *held_rows) {
      arena.clear();
      start->push(held.view(arena), 0);
    }
    start->advance(kEndOfTime, 0);
  }
  return rows;
}

void rename_columns(Relation& rows, std::span<const std::string> names, const Location& at) {
  if (names.empty()) return;
  const auto count = static_cast<size_t>(std::ranges::count_if(rows.columns, &ScopeColumn::in_star));
  if (count != names.size()) fail_at(at, "there are {} names for {} columns", names.size(), count);
  auto name = names.begin();
  for (ScopeColumn& column : rows.columns) {
    if (!column.in_star) continue;
    column.name = *name++;
    column.discovered_from.reset();
  }
}

}  // namespace lagline::sql
