// Fits a pump's query to the columns of its stream.
#include <algorithm>

#include "pipeline/sql/plan/planner.h"

namespace lagline::sql {
namespace {

std::vector<Column> columns_for(const ast::CreatePump& pump, std::span<const ScopeColumn> items) {
  std::vector<Column> columns;
  for (size_t i = 0; i < items.size(); ++i) {
    const bool listed = !pump.columns.empty();
    const Type& type = items[i].value.type;
    Column column{listed ? pump.columns[i].text : items[i].name, type.kind == Type::Null ? Type::varchar() : type};
    const Location& at = listed ? pump.columns[i].at : items[i].value.at;
    if (type.kind == Type::Interval || type.kind == Type::Record) {
      fail_at(at, "a column cannot be {}; {}", type.to_string(),
              type.kind == Type::Record ? "select its fields" : "CAST it to BIGINT");
    }
    if (std::ranges::find(columns, column.name, &Column::name) != columns.end()) {
      fail_at(at, "{} would get two columns named {}; give each its own name", spell(pump.target.text),
              spell(column.name));
    }
    columns.push_back(std::move(column));
  }
  return columns;
}

Expr assigned(const Expr& value, const Column& column) {
  Expr converted;
  try {
    converted = value.cast_to(column.type);
  } catch (const Error& error) {
    fail_at(value.at, "this goes into the column {} by its position, but {}", spell(column.name), error.cause());
  }
  if (!column.not_null) return converted;
  const auto check = [converted, name = spell(column.name)](const Row& row, Context& context) {
    const Value result = converted(row, context);
    if (result.is_null()) fail_row(kNotNullError, "{} cannot be NULL", name);
    return result;
  };
  return {column.type, Timing{}, check};
}

std::vector<ast::Name> target_names(const ast::CreatePump& pump, std::span<const Column> columns) {
  std::vector<std::string_view> declared;
  for (const Column& column : columns) declared.emplace_back(column.name);
  for (auto name = pump.columns.begin(); name != pump.columns.end(); ++name) {
    if (std::ranges::find(pump.columns.begin(), name, name->text, &ast::Name::text) != name) {
      fail_at(name->at, "{} is listed twice", spell(name->text));
    }
    if (!columns.empty() && name->text != kRowtime && std::ranges::find(declared, name->text) == declared.end()) {
      fail_at(name->at, "{} has no column {}{}", spell(pump.target.text), spell(name->text),
              suggest_name(name->text, declared));
    }
  }
  std::vector<ast::Name> names = pump.columns;
  for (size_t i = 0; pump.columns.empty() && i < columns.size(); ++i) names.push_back({columns[i].name, columns[i].at});
  return names;
}

}  // namespace

Relation plan_insert(Planner& planner, const ast::CreatePump& pump, std::vector<Column>& columns) {
  Relation rows = planner.plan_query(pump.query);
  if (rows.is_table) fail_at(pump.query.at, "the pump {} reads no stream", spell(pump.name.text));

  std::vector<ast::Name> names = target_names(pump, columns);
  if (rows.columns.size() == names.size() + 1 && !names.empty())
    std::erase_if(rows.columns, [](const ScopeColumn& item) { return item.sets_rowtime; });
  if (!names.empty() && rows.columns.size() != names.size()) {
    fail_at(pump.query.at, "the pump {} selects {} value{} for {} column{} of {}", spell(pump.name.text),
            rows.columns.size(), rows.columns.size() == 1 ? "" : "s", names.size(), names.size() == 1 ? "" : "s",
            spell(pump.target.text));
  }
  if (columns.empty()) {
    columns = columns_for(pump, rows.columns);
    names = target_names(pump, columns);
  }
  if (const auto time = std::ranges::find(pump.columns, kRowtime, &ast::Name::text); time != pump.columns.end()) {
    planner.depends_on(fmt::format("ROWTIME {}", time - pump.columns.begin()));
    rows = planner.retime(planner.flatten(rows), time - pump.columns.begin());
  }

  std::vector<ScopeColumn> values;
  for (const Column& column : columns) {
    const auto name = std::ranges::find(names, column.name, &ast::Name::text);
    if (name == names.end() && column.not_null) {
      fail_at(pump.target.at, "the pump {} gives no value to {}, which is NOT NULL", spell(pump.name.text),
              spell(column.name));
    }
    values.push_back({column.name, name == names.end() ? Expr::of_constant({}, column.type)
                                                       : assigned(rows.columns[name - names.begin()].value, column)});
  }
  return planner.project(rows, std::move(values));
}

}  // namespace lagline::sql
