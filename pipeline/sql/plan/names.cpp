// What the names in an expression stand for.
#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {

const ScopeColumn* Binder::find(const std::string* qualifier, const std::string& name) const {
  const auto only_one = [&](auto matches) {
    const ScopeColumn* found = nullptr;
    for (const ScopeColumn& column : scope_.columns) {
      if ((qualifier != nullptr ? column.qualifier != *qualifier : column.needs_qualifier) || !matches(column))
        continue;
      if (found != nullptr && found->qualifier != column.qualifier) {
        fail("{0} is ambiguous; write {1}.{0} or {2}.{0}", spell(name), spell(found->qualifier),
             spell(column.qualifier));
      }
      if (found != nullptr) fail("two columns are named {}; give each its own name with AS", spell(name));
      found = &column;
    }
    return found;
  };
  if (const ScopeColumn* exact = only_one([&](const ScopeColumn& column) { return column.name == name; })) return exact;
  return only_one([&](const ScopeColumn& column) { return column.answers_to(name); });
}

Binder::Resolved Binder::resolve(const ast::Expression& name) const {
  const std::span<const std::string> parts = name.parts;
  if (parts.size() == 1 && parts[0] == kRowtime && !scope_.is_table) return {nullptr};
  return located_at(name.at, [&]() -> Resolved {
    if (const ScopeColumn* column = parts.size() > 1 ? find(&scope_.qualifier_for(parts[0]), parts[1]) : nullptr)
      return {column, parts.subspan(2)};
    const ScopeColumn* column = find(nullptr, parts[0]);
    if (column == nullptr || (parts.size() > 1 && column->value.type.kind != Type::Record)) refuse_unknown(name);
    return {column, parts.subspan(1)};
  });
}

void Binder::refuse_unknown(const ast::Expression& name) const {
  const bool qualified = name.parts.size() > 1;
  std::vector<std::string_view> qualifiers;
  std::vector<std::string_view> columns;
  const auto add = [](std::vector<std::string_view>& all, std::string_view each) {
    if (!each.empty() && std::ranges::find(all, each) == all.end()) all.push_back(each);
  };
  for (const ScopeColumn& column : scope_.columns) {
    add(qualifiers, column.qualifier);
    if (!qualified || column.qualifier == scope_.qualifier_for(name.parts[0])) add(columns, column.name);
  }
  if (qualified && columns.empty()) {
    fail("nothing in FROM is called {}{}", spell(name.parts[0]), suggest_name(name.parts[0], qualifiers));
  }
  const std::string& wanted = name.parts[qualified ? 1 : 0];
  if (scope_.columns.empty()) fail("{} can use no column here, and so not {}", clause_, spell(wanted));
  const Location at = qualified ? name.second_part_at : name.at;
  fail_at(at, "there is no column {}{}", spell(wanted), suggest_name(wanted, columns));
}

std::string Binder::signature(const ast::Expression& expression) const {
  using ast::Expression;
  std::string text = fmt::format("{}{}:{}{}", static_cast<int>(expression.kind), expression.text.size(),
                                 expression.text, expression.type.to_string());
  if (expression.kind == Expression::Name || expression.kind == Expression::Column) {
    const auto [column, fields] =
        expression.kind == Expression::Name ? resolve(expression) : Resolved{&scope_.columns[expression.column]};
    text = column == nullptr || column->is_row_time ? std::string(kRowtime)
                                                    : fmt::format("#{}", column - scope_.columns.data());
    for (const std::string& field : fields) text += '.' + spell(field);
  }
  text +=
      fmt::format("{:d}{:d}{:d}{}{}(", expression.distinct, expression.ignore_nulls, expression.from_last,
                  static_cast<const void*>(expression.over.get()), static_cast<const void*>(expression.query.get()));
  for (const Expression& argument : expression.arguments) text += signature(argument) + ',';
  return text + ')';
}

ast::Window resolve_window(const ast::Window& window, const ast::Query& query) {
  ast::Window resolved = window;
  for (size_t steps = 0; !resolved.name.empty(); ++steps) {
    const auto named =
        std::ranges::find_if(query.windows, [&](const auto& each) { return each.first == resolved.name; });
    if (named == query.windows.end() || steps > query.windows.size()) {
      std::vector<std::string_view> names;
      for (const auto& each : query.windows) names.emplace_back(each.first);
      if (named != query.windows.end()) fail_at(window.at, "the window {} is defined by itself", spell(resolved.name));
      fail_at(window.at, "the query has no WINDOW {}{}", spell(resolved.name), suggest_name(resolved.name, names));
    }
    ast::Window base = named->second;
    if (!resolved.partition_by.empty()) base.partition_by = resolved.partition_by;
    if (resolved.frame)
      std::tie(base.frame, base.extent, base.following) = std::tie(resolved.frame, resolved.extent, resolved.following);
    resolved = std::move(base);
  }
  return resolved;
}

WindowFrame extent_of(Planner& planner, const ast::Window& window) {
  if (!window.frame || window.frame == ast::Window::Unbounded) return {};
  const bool by_rows = window.frame == ast::Window::Rows;
  if (!window.extent) return by_rows ? WindowFrame{.rows = 0} : WindowFrame{.millis = 0};
  const Call length = bind_constants(planner, by_rows ? "ROWS" : "RANGE", {&*window.extent, 1});
  return by_rows ? WindowFrame{.rows = length.constant_integer(0, 0, INT32_MAX)}
                 : WindowFrame{.millis = length.constant_millis(0)};
}

}  // namespace lagline::sql
