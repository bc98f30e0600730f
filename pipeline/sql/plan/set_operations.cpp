// VALUES, UNION ALL, and the set operations of tables.
#include <algorithm>

#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

using ast::Query;

Relation plan_values(Planner& planner, const Query& query) {
  std::vector<std::vector<Expr>> by_column(query.rows.front().size());
  for (const auto& row : query.rows) {
    if (row.size() != by_column.size())
      fail_at(row.front().at, "this row has {} values, and the first {}", row.size(), by_column.size());
    const Call values = bind_constants(planner, "VALUES", row);
    for (size_t i = 0; i < row.size(); ++i) by_column[i].push_back(values[i]);
  }
  std::vector<Column> columns;
  for (std::vector<Expr>& values : by_column)
    columns.push_back({fmt::format("EXPR${}", columns.size()), unify(values)});

  auto rows = std::make_shared<TableRows>();
  for (size_t row = 0; row < query.rows.size(); ++row) {
    std::vector<Value> values;
    for (const std::vector<Expr>& column : by_column) {
      if (!column[row].constant) fail_at(column[row].at, "VALUES holds only constants that can be computed");
      values.push_back(*column[row].constant);
    }
    rows->emplace_back(Row{0, values});
  }
  return planner.scan(columns, std::move(rows));
}

std::array<Relation, 2> plan_matching_sides(Planner& planner, const Query& query) {
  std::array<Relation, 2> sides{planner.plan_query(query.operands[0]), planner.plan_query(query.operands[1])};
  auto& [left, right] = sides;
  if (left.is_table != right.is_table) fail("a set operation cannot mix a stream with a table");
  if (left.columns.size() != right.columns.size()) {
    fail("the left side has {} columns and the right {}", left.columns.size(), right.columns.size());
  }
  for (size_t i = 0; i < left.columns.size(); ++i) {
    std::array<Expr, 2> pair{left.columns[i].value, right.columns[i].value};
    located_at(pair[1].at, [&] { return unify(pair); });
    left.columns[i].value = pair[0];
    right.columns[i].value = pair[1];
  }
  return {planner.flatten(left), planner.flatten(right)};
}

Relation combine_tables(Planner& planner, Query::Kind kind, const std::array<Relation, 2>& sides) {
  TableRows left = *planner.materialize(sides[0]);
  const std::shared_ptr<const TableRows> right = planner.materialize(sides[1]);
  if (kind == Query::UnionAll || kind == Query::Union) {
    left.insert(left.end(), right->begin(), right->end());
  } else {
    std::set<std::string_view> on_right;
    for (const HeldRow& row : *right) on_right.insert(row.bytes);
    std::erase_if(left, [&](const HeldRow& row) { return on_right.contains(row.bytes) != (kind == Query::Intersect); });
  }
  std::set<std::string> seen;
  if (kind != Query::UnionAll) std::erase_if(left, [&](const HeldRow& row) { return !seen.insert(row.bytes).second; });

  std::vector<Column> columns;
  for (const ScopeColumn& column : sides[0].columns) columns.push_back({column.name, column.value.type});
  return planner.scan(columns, std::make_shared<TableRows>(std::move(left)));
}

Relation plan_set_operation(Planner& planner, const Query& query) {
  const std::array<Relation, 2> sides = plan_matching_sides(planner, query);
  if (sides[0].is_table) return combine_tables(planner, query.kind, sides);
  if (query.kind != Query::UnionAll)
    fail("UNION ALL is the only set operation for streams, since the others need every row first");
  Relation merged = sides[0];
  merged.source = &planner.add(make_merge(2, sides[0].types()), sides);
  merged.forget_timing();
  for (size_t i = 0; i < merged.columns.size(); ++i) {
    merged.columns[i].is_row_time = sides[0].columns[i].is_row_time && sides[1].columns[i].is_row_time;
    if (merged.columns[i].is_row_time) merged.columns[i].value = Expr::of_rowtime();
  }
  return merged;
}

}  // namespace

Relation Planner::plan_query(const Query& query) {
  const DepthGuard depth_guard(*this, query.at);
  return located_at(query.at, [&] {
    if (query.kind == Query::Select) return plan_select(*this, query);
    return query.kind == Query::Values ? plan_values(*this, query) : plan_set_operation(*this, query);
  });
}

}  // namespace lagline::sql
