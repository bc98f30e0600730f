// A SELECT, clause by clause: FROM, WHERE, the grouping, HAVING, sliding windows, the items, DISTINCT, ORDER BY.
#include <algorithm>
#include <numeric>

#include "formats/text.h"
#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

using ast::Expression;

bool is_plain_aggregate(const Expression& e) {
  return e.kind == Expression::Call && !e.over && find_aggregate(e.text) != nullptr;
}
bool is_windowed(const Expression& e) { return e.over != nullptr; }
bool is_bare_rowtime(const Expression& e) { return is_rowtime(e) && e.parts.size() == 1; }

/// Adds the outermost subexpressions that `matches`.
void collect(const Expression& expression, bool (*matches)(const Expression&), std::vector<const Expression*>& found) {
  if (matches(expression)) return found.push_back(&expression);
  for (const Expression& argument : expression.arguments) collect(argument, matches, found);
}

bool contains(const Expression& expression, bool (*matches)(const Expression&)) {
  std::vector<const Expression*> found;
  collect(expression, matches, found);
  return !found.empty();
}

std::vector<size_t> first_indexes(size_t count) {
  std::vector<size_t> indexes(count);
  std::iota(indexes.begin(), indexes.end(), size_t{0});
  return indexes;
}

/// After a period's rows have been stamped with its end, only the columns that mark the period still follow time.
void restamp(Relation& rows, const FoundBoundary& found) {
  const Relation before = rows;
  rows.forget_timing();
  for (const size_t column : found.columns) {
    Timing& timing = rows.columns[column].value.timing = before.columns[column].value.timing;
    timing.closes_late = true;
  }
  rows.compute_values_at = [before, offset = found.stamp_offset](int64_t time, Context& context) {
    context.now = time + offset;
    std::vector<Value> values = before.values_at(time + offset, context);
    context.now = time;
    return values;
  };
}

class SelectPlanner {
 public:
  SelectPlanner(Planner& planner, const ast::Query& query)
      : planner_(planner), query_(query), scope_(planner.plan_source(*query.from, query)), rows_(scope_) {}

  Relation plan() {
    if (query_.where) filter(Binder(planner_, scope_, "WHERE").bind_condition(*query_.where));
    expand_items();
    resolve_order_keys();
    group();
    if (query_.having) filter(binder_for("HAVING").bind_condition(*query_.having));
    slide();
    select();
    if (query_.distinct) drop_duplicates();
    if (!query_.order_by.empty()) sort();
    for (size_t i = 0; i < selected_ && !query_.within; ++i) {
      if (rows_.columns[i].sets_rowtime) rows_ = planner_.retime(std::move(rows_), i);
    }
    rows_.columns.resize(selected_);
    return std::move(rows_);
  }

 private:
  void filter(Expr condition) { rows_ = planner_.then(std::move(rows_), make_filter(std::move(condition))); }

  [[nodiscard]] std::string signature(const Expression& expression) const {
    return Binder(planner_, scope_, "").signature(expression);
  }

  void expand_items() {
    if (query_.items.empty()) expand_star({.at = query_.at}, true);
    for (const ast::SelectItem& item : query_.items) {
      if (item.expression.kind == Expression::Star) {
        expand_star(item.expression, false);
      } else {
        items_.push_back(item);
      }
    }
    selected_ = items_.size();
  }

  void expand_star(const Expression& star, bool with_rowtime_items) {
    const auto is_source = [&](const ScopeColumn& column) {
      return column.qualifier == scope_.qualifier_for(star.parts.front());
    };
    const auto is_record = [&](const ScopeColumn& column) {
      return column.name == star.parts.front() && column.value.type.kind == Type::Record;
    };
    if (star.parts.size() > 1 || (star.parts.size() == 1 && std::ranges::none_of(scope_.columns, is_source) &&
                                  std::ranges::any_of(scope_.columns, is_record))) {
      return expand_record(star);
    }
    const size_t before = items_.size();
    std::vector<std::string_view> qualifiers;
    for (size_t i = 0; i < scope_.columns.size(); ++i) {
      const ScopeColumn& column = scope_.columns[i];
      const bool chosen = star.parts.empty() ? !column.needs_qualifier : is_source(column);
      if (chosen && (column.in_star || with_rowtime_items))
        items_.push_back({{.kind = Expression::Column, .at = star.at, .column = i}});
      if (qualifiers.empty() || qualifiers.back() != column.qualifier) qualifiers.emplace_back(column.qualifier);
    }
    if (items_.size() > before || star.parts.empty()) return;
    fail_at(star.at, "nothing in FROM is called {}{}", spell(star.parts.front()),
            suggest_name(star.parts.front(), qualifiers));
  }

  /// t.r.* stands for the fields of the record r.
  void expand_record(Expression name) {
    name.kind = Expression::Name;
    const Type type = Binder(planner_, scope_, "the select list").bind(name).type;
    if (type.kind != Type::Record) fail_at(name.at, "{} has no fields for * to stand for", type.to_string());
    for (const Column& field : *type.fields) {
      items_.push_back({name});
      items_.back().expression.parts.push_back(field.name);
    }
  }

  /// A key that is not selected becomes an item too, until the rows are sorted.
  void resolve_order_keys() {
    for (const ast::OrderKey& key : query_.order_by) {
      size_t column = selected_item_for(key.expression);
      if (column == selected_) {
        column = items_.size();
        items_.push_back({key.expression});
      }
      sorting_.keys.push_back({column, key.descending, key.nulls_first.value_or(!key.descending)});
    }
  }

  [[nodiscard]] size_t selected_item_for(const Expression& key) const {
    if (key.kind == Expression::Literal && key.type.is_integer()) {
      const int64_t position = *parse_integer(key.text);
      if (position < 1 || position > static_cast<int64_t>(selected_))
        fail_at(key.at, "there is no select item number {}", position);
      return position - 1;
    }
    const auto end = items_.begin() + static_cast<ptrdiff_t>(selected_);
    if (key.kind == Expression::Name && key.parts.size() == 1 && (!is_rowtime(key) || query_.within)) {
      const auto named = std::ranges::find(items_.begin(), end, key.parts.front(), &ast::SelectItem::alias);
      if (named != end) return named - items_.begin();
    }
    const std::string wanted = signature(key);
    return std::find_if(items_.begin(), end,
                        [&](const ast::SelectItem& item) { return signature(item.expression) == wanted; }) -
           items_.begin();
  }

  void group() {
    std::vector<const Expression*> calls;
    for (const ast::SelectItem& item : items_) collect(item.expression, is_plain_aggregate, calls);
    if (query_.having) collect(*query_.having, is_plain_aggregate, calls);
    grouped_ = !calls.empty() || !query_.group_by.empty() || query_.stagger || query_.having;
    if (!grouped_) return;

    std::vector<ScopeColumn> inputs;
    for (const Expression& key : query_.group_by)
      inputs.push_back({signature(key), Binder(planner_, scope_, "GROUP BY").bind(key)});
    Grouping grouping;
    for (const ScopeColumn& key : inputs) grouping.keys.push_back(key.value.type);
    for (const Expression* call : calls) {
      const std::string name = signature(*call);
      if (std::ranges::find(inputs, name, &ScopeColumn::name) != inputs.end()) continue;
      const Aggregate& aggregate =
          grouping.aggregates.emplace_back(Binder(planner_, scope_, "another aggregate").bind_aggregate(*call));
      inputs.push_back({name, aggregate.argument});
    }
    rows_ = planner_.project(rows_, std::move(inputs));
    add_grouping_window(grouping, calls.empty() ? query_.at : calls.front()->at);

    for (size_t i = 0; i < rows_.columns.size(); ++i) {
      const ScopeColumn& column = rows_.columns[i];
      grouped_values_[column.name] =
          i < grouping.keys.size() ? column.value : result_of(grouping.aggregates[i - grouping.keys.size()], i);
    }
  }

  void add_grouping_window(const Grouping& grouping, const Location& first_aggregate) {
    if (query_.stagger) {
      if (rows_.is_table) fail_at(query_.stagger->at, "a stagger window needs a stream");
      const int64_t range = bind_constants(planner_, "RANGE", {&*query_.stagger, 1}).constant_millis(0);
      if (range == 0) fail_at(query_.stagger->at, "a stagger window's range must be above zero");
      rows_ = planner_.then(std::move(rows_), make_stagger_window(range, grouping));
      return rows_.forget_timing();
    }
    const std::optional<FoundBoundary> found = find_boundary(rows_, first_indexes(grouping.keys.size()));
    if (!found && query_.group_by.empty()) {
      explain_monotonic_rule(first_aggregate, "an aggregate over a stream needs OVER, or a GROUP BY key");
    }
    if (!found) {
      explain_monotonic_rule(query_.group_by.front().at, "GROUP BY needs a key",
                             ". Add such a key beside these, or use WINDOWED BY STAGGER");
    }
    rows_ = planner_.then(std::move(rows_), make_tumbling_window(found->boundary, grouping));
    restamp(rows_, *found);
  }

  static Expr result_of(const Aggregate& aggregate, size_t column) {
    const Expr results = Expr::of_column(column, aggregate.type);
    return aggregate.finish ? aggregate.finish(results) : results;
  }

  /// Binds what comes after the grouping. A bare ROWTIME there is the time of the row being made, except in ORDER BY.
  [[nodiscard]] Binder binder_for(std::string_view clause) const {
    return {planner_, scope_, clause, [this, clause](const Expression& expression) -> std::optional<Expr> {
              if (const auto windowed = windowed_values_.find(&expression); windowed != windowed_values_.end())
                return windowed->second;
              if (!grouped_ || is_windowed(expression)) return std::nullopt;
              if (clause == "ORDER BY" || is_plain_aggregate(expression) || !contains(expression, is_bare_rowtime)) {
                if (const auto known = grouped_values_.find(signature(expression)); known != grouped_values_.end())
                  return known->second;
              }
              if ((expression.kind == Expression::Name && !is_bare_rowtime(expression)) ||
                  expression.kind == Expression::Column) {
                refuse_ungrouped(expression);
              }
              return std::nullopt;
            }};
  }

  [[noreturn]] void refuse_ungrouped(const Expression& column) const {
    if (is_rowtime(column)) {
      fail(
          "a group's rows have many ROWTIMEs; write ROWTIME alone for the window's end, or repeat the key for its "
          "start");
    }
    const std::string& name =
        column.kind == Expression::Name ? column.parts.back() : scope_.columns[column.column].name;
    fail("{} can differ within a group; add it to {}, or put it in an aggregate such as MIN", spell(name),
         query_.stagger ? "PARTITION BY" : "GROUP BY");
  }

  void slide() {
    std::vector<const Expression*> calls;
    for (const ast::SelectItem& item : items_) collect(item.expression, is_windowed, calls);
    if (calls.empty()) return;

    // Every key and argument is computed before any window takes the row, so a row that fails is in none of them.
    std::vector<ScopeColumn> inputs;
    for (size_t i = 0; i < rows_.width; ++i) inputs.push_back({"", Expr::of_column(i, {}, Timing::rowtime())});
    const auto add_input = [&](Expr value) {
      inputs.push_back({"", std::move(value)});
      return inputs.size() - 1;
    };
    const Binder binder = binder_for("another window's function");
    std::map<std::string, std::pair<SlidingWindow, std::vector<const Expression*>>> windows;
    for (const Expression* call : calls) {
      const ast::Window written = resolve_window(*call->over, query_);
      if (written.following) fail_at(written.at, "FOLLOWING is not supported here; a frame ends at the current row");
      const WindowFrame extent = extent_of(planner_, written);
      std::string identity = fmt::format("{} {}", extent.millis.value_or(-1), extent.rows.value_or(UINT64_MAX));
      for (const Expression& key : written.partition_by) identity += signature(key);

      auto& [window, members] = windows[identity];
      window.extent = extent;
      for (size_t i = 0; members.empty() && i < written.partition_by.size(); ++i) {
        window.key_columns.push_back(add_input(binder.bind(written.partition_by[i])));
      }
      window.argument_columns.push_back(
          add_input(window.aggregates.emplace_back(binder.bind_aggregate(*call)).argument));
      members.push_back(call);
    }

    rows_ = planner_.project(rows_, std::move(inputs));
    for (auto& [identity, entry] : windows) {
      auto& [window, members] = entry;
      for (size_t i = 0; i < members.size(); ++i)
        windowed_values_[members[i]] = result_of(window.aggregates[i], rows_.width++);
      rows_ = planner_.then(std::move(rows_), make_sliding_window(std::move(window)));
    }
  }

  void select() {
    std::vector<ScopeColumn> columns;
    for (const auto& [expression, alias, written] : items_) {
      const bool is_selected = columns.size() < selected_;
      ScopeColumn column{alias, binder_for(is_selected ? "the select list" : "ORDER BY").bind(expression)};
      if (expression.kind == Expression::Column) {
        column.name = scope_.columns[expression.column].name;
        planner_.depends_on(column.name);
        column.discovered_from = scope_.columns[expression.column].discovered_from;
      } else if (alias.empty()) {
        column.name =
            expression.kind == Expression::Name ? expression.parts.back() : fmt::format("EXPR${}", columns.size());
      }
      column.is_row_time =
          is_selected && (is_bare_rowtime(expression) || (!grouped_ && signature(expression) == signature(rowtime())));
      column.sets_rowtime = alias == kRowtime;
      column.in_star = column.name != kRowtime;
      columns.push_back(std::move(column));
    }
    rows_ = planner_.project(rows_, std::move(columns));
  }

  [[nodiscard]] Expression rowtime() const {
    return scope_.is_table ? Expression{} : Expression{.kind = Expression::Name, .parts = {std::string(kRowtime)}};
  }

  void drop_duplicates() {
    std::vector<size_t> compared = first_indexes(selected_);
    std::erase_if(compared, [&](size_t i) { return is_rowtime(items_[i].expression); });
    std::optional<FoundBoundary> found = find_boundary(rows_, compared);
    if (!found) found = find_boundary(rows_, first_indexes(selected_));
    if (!found) explain_monotonic_rule(query_.at, "SELECT DISTINCT needs an item");
    rows_ = planner_.then(std::move(rows_), make_distinct(found->boundary, std::move(compared)));
  }

  void sort() {
    const ast::OrderKey& first = query_.order_by.front();
    const size_t column = sorting_.keys.front().column;
    if (query_.within) return sort_by_event_time(first, column);
    const std::optional<FoundBoundary> found = find_boundary(rows_, {&column, 1});
    if (!found)
      explain_monotonic_rule(first.expression.at, "ORDER BY needs a first key",
                             ". To sort by one of those, add WITHIN");
    rows_ = planner_.then(rows_, make_sort(rows_.types(), found->boundary, sorting_));
    restamp(rows_, *found);
  }

  void sort_by_event_time(const ast::OrderKey& key, size_t column) {
    const auto is_key = [&](size_t i) {
      return rows_.columns[i].sets_rowtime && signature(items_[i].expression) == signature(items_[column].expression);
    };
    if (query_.order_by.size() > 1 || key.descending || rows_.is_table ||
        rows_.columns[column].value.type.kind != Type::Timestamp ||
        std::ranges::none_of(first_indexes(selected_), is_key)) {
      fail_at(key.expression.at,
              "ORDER BY ... WITHIN takes one rising TIMESTAMP key of a stream, which is also selected AS ROWTIME");
    }
    const int64_t slack = bind_constants(planner_, "WITHIN", {&*query_.within, 1}).constant_millis(0);
    rows_ = planner_.then(rows_, make_reordering(rows_.types(), column, slack, false));
    rows_.forget_timing();
    rows_.columns[column].value = Expr::of_rowtime();
  }

  Planner& planner_;
  const ast::Query& query_;
  const Relation scope_;
  Relation rows_;

  std::vector<ast::SelectItem> items_;
  size_t selected_ = 0;
  Sorting sorting_;
  bool grouped_ = false;
  std::map<std::string, Expr> grouped_values_;  // keys and aggregates, by signature
  std::map<const Expression*, Expr> windowed_values_;
};

}  // namespace

Relation plan_select(Planner& planner, const ast::Query& query) { return SelectPlanner(planner, query).plan(); }

}  // namespace lagline::sql
