#include "pipeline/sql/plan/relation.h"

#include "formats/text.h"

namespace lagline::sql {
namespace {

/// The first time after `time` at which `key_at` gives something else. A monotonic key never returns to a value, so
/// doubling and then halving the step finds it.
template <class KeyAt>
int64_t next_change(int64_t time, KeyAt key_at) {
  constexpr int64_t kLongestPeriod = int64_t{1} << 44;
  const std::string key = key_at(time);
  int64_t step = 1;
  for (; key_at(time + step) == key; step *= 2) {
    if (step >= kLongestPeriod) return kEndOfTime;
  }
  int64_t same = step / 2;
  for (int64_t half = step / 4; half > 0; half /= 2) {
    if (key_at(time + same + half) == key) same += half;
  }
  return time + same + 1;
}

}  // namespace

bool ScopeColumn::answers_to(std::string_view written) const {
  return discovered_from ? equal_ignoring_case(name, written) || equal_ignoring_case(*discovered_from, written)
                         : name == written;
}

Relation Relation::of(Operator& source, std::span<const Column> columns) {
  Relation relation{&source, columns.size()};
  for (const Column& column : columns) {
    relation.columns.push_back({column.name, Expr::of_column(relation.columns.size(), column.type)});
  }
  return relation;
}

RowTypes Relation::types() const {
  RowTypes all;
  for (const ScopeColumn& column : columns) all.push_back(column.value.type);
  return all;
}

void Relation::forget_timing() {
  for (ScopeColumn& column : columns) {
    column.value.timing = {};
    column.is_row_time = false;
  }
  compute_values_at = {};
}

std::vector<Value> Relation::values_at(int64_t time, Context& context) const {
  std::vector<Value> values = compute_values_at ? compute_values_at(time, context) : std::vector<Value>();
  values.resize(width);
  return values;
}

std::optional<FoundBoundary> find_boundary(const Relation& rows, std::span<const size_t> columns) {
  FoundBoundary found;
  if (rows.is_table) return found;
  bool closes_late = true;
  for (const size_t column : columns) {
    const Timing& timing = rows.columns[column].value.timing;
    if (!timing.is_monotonic()) continue;
    (timing.of_rowtime ? found.columns : found.boundary.watched).push_back(column);
    closes_late = closes_late && (timing.closes_late || !timing.of_rowtime);
  }
  if (found.columns.empty()) {
    found.columns = found.boundary.watched;
    return found.columns.empty() ? std::nullopt : std::optional(found);
  }

  const auto closing_time = [rows, keys = found.columns](int64_t from) {
    Context context;
    KeyMaker maker;
    return next_change(from, [&](int64_t time) {
      context.now = time;
      const std::vector<Value> values = rows.values_at(time, context);
      return std::string(maker.of({time, values}, keys));
    });
  };
  // A key that changes every millisecond, such as ROWTIME itself, has periods that end at their own time.
  const bool instantaneous = closing_time(1) == 2 && closing_time(2) == 3;
  const int64_t overshoot = closes_late || instantaneous ? 1 : 0;
  found.stamp_offset = overshoot - 1;
  found.boundary = {[closing_time, overshoot, instantaneous](int64_t time) {
    const int64_t closes_at = instantaneous ? time + 1 : closing_time(time);
    return Boundary::End{closes_at, closes_at - overshoot};
  }};
  return found;
}

void explain_monotonic_rule(const Location& at, std::string_view needs, std::string_view or_else) {
  fail_at(at,
          "{} that is monotonic, such as STEP(s.ROWTIME BY INTERVAL '10' SECOND). A stream never ends, so only a value "
          "that never goes back can tell when no more rows belong with the ones so far. ROWTIME is one; event times "
          "and APPROXIMATE_ARRIVAL_TIME are not, since rows can come late{}",
          needs, or_else);
}

const std::string& Relation::qualifier_for(const std::string& written) const {
  const std::string* found = nullptr;
  for (const ScopeColumn& column : columns) {
    if (column.qualifier == written) return written;
    if (column.window != written) continue;
    found = found == nullptr || *found == column.qualifier ? &column.qualifier : &written;
  }
  return found != nullptr ? *found : written;
}

}  // namespace lagline::sql
