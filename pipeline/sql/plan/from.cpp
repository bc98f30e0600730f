// The items of a FROM clause, and the joins between them.
#include <algorithm>

#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

using ast::Expression;
using ast::Source;

void collect_equalities(const Expression& condition, std::vector<const Expression*>& found) {
  if (condition.kind != Expression::Call) return;
  if (condition.text == "=") found.push_back(&condition);
  if (condition.text != "AND") return;
  for (const Expression& part : condition.arguments) collect_equalities(part, found);
}

bool names_a_column(const Expression& expression) {
  return expression.kind == Expression::Name || std::ranges::any_of(expression.arguments, names_a_column);
}

/// Whether its value can depend on when, or in which row, it is computed.
bool reads_the_time(const Expression& expression) {
  return (is_rowtime(expression) && expression.parts.size() == 1) || expression.text == "CURRENT_ROW_TIMESTAMP" ||
         std::ranges::any_of(expression.arguments, reads_the_time);
}

class JoinPlanner {
 public:
  JoinPlanner(Planner& planner, const Source& written, const ast::Query& query)
      : planner_(planner), written_(written), query_(query) {
    for (size_t side = 0; side < 2; ++side) {
      sides_[side] = planner.flatten(planner.plan_source(written.sides[side], query));
      join_.sides[side].types = sides_[side].types();
      join_.sides[side].outer =
          written.join == Source::Full || written.join == (side == 0 ? Source::Left : Source::Right);
    }
  }

  Relation plan() {
    for (size_t side = 0; side < 2; ++side) read_window(side);
    Relation joined = joined_scope();
    join_.condition = written_.on ? Binder(planner_, joined, "ON").bind_condition(*written_.on)
                                  : Expr::of_constant(Value::boolean(true), Type::Boolean);
    for (size_t side = 0; side < 2; ++side) require_live_pair(side);
    share_columns(joined);
    find_keys();
    if (sides_[0].is_table || sides_[1].is_table) return with_table(std::move(joined));

    // It keeps whole rows, and so also the columns that the pump never names.
    for (const Relation& side : sides_) {
      for (const ScopeColumn& column : side.columns)
        planner_.depends_on(column.name + describe_fully(column.value.type));
    }
    joined.source = &planner_.add(make_stream_join(join_), sides_);
    if (!looks_ahead_from_) return with_pair_lifetime(std::move(joined));
    const size_t time_column = *looks_ahead_from_ == 0 ? sides_[0].width : joined.width - 1;
    return planner_.then(std::move(joined), make_reordering(joined_types(), time_column,
                                                            *join_.sides[*looks_ahead_from_].extent.millis, true));
  }

 private:
  void read_window(size_t side) {
    const std::optional<ast::Window>& over = written_.sides[side].over;
    if (!over) {
      if (is_open_pair(side)) join_.sides[side].extent.millis = sides_[side].pair_lifetime;
      return;
    }
    const ast::Window window = resolve_window(*over, query_);
    if (sides_[side].is_table) fail_at(over->at, "a table has no ROWTIME, and so takes no OVER");
    if (!window.partition_by.empty())
      fail_at(over->at, "a join's window takes no PARTITION BY; compare the keys in ON");
    const WindowFrame extent = extent_of(planner_, window);
    if (!window.following) {
      join_.sides[side].extent = extent;
      return;
    }
    if (!extent.millis || written_.sides[1 - side].over || join_.sides[side].outer) {
      fail_at(over->at,
              "FOLLOWING is supported with a RANGE, on a side that is not outer, when the other side has no OVER");
    }
    // If the partner may come later, the other side's rows must wait.
    looks_ahead_from_ = 1 - side;
    join_.sides[1 - side].extent = extent;
  }

  /// In a chain of joins, a pair can meet the next side's rows for as long as both its own are in their windows.
  [[nodiscard]] bool is_open_pair(size_t side) const {
    const Source& source = written_.sides[side];
    return source.kind == Source::Join && !source.over && sides_[side].pair_lifetime && !sides_[1 - side].is_table;
  }

  /// The time until which this side's part of a joined row is in its window.
  [[nodiscard]] Expr window_end(size_t side) const {
    const size_t time_column = side == 0 ? sides_[0].width : sides_[0].width + 1 + sides_[1].width;
    if (is_open_pair(side)) return Expr::of_column(time_column - 1, Type::BigInt);
    const Expr length = Expr::of_constant(Value::integer(*join_.sides[side].extent.millis), Type::BigInt);
    return apply_function("+", {Expr::of_column(time_column, Type::BigInt), length});
  }

  void require_live_pair(size_t side) {
    if (!is_open_pair(side)) return;
    const Expr now = apply_function("UNIX_TIMESTAMP", {Expr::of_rowtime()});
    join_.condition = apply_function("AND", {apply_function("<=", {now, window_end(side)}), join_.condition});
  }

  [[nodiscard]] Relation with_pair_lifetime(Relation joined) const {
    if (!join_.sides[0].extent.millis || !join_.sides[1].extent.millis) return joined;
    joined.pair_lifetime = std::min(*join_.sides[0].extent.millis, *join_.sides[1].extent.millis);
    const Expr left = window_end(0);
    const Expr right = window_end(1);
    const Expr earlier =
        apply_function("CASE", {apply_function("<", {left, right}), left, apply_function("COALESCE", {right, left})});
    joined.columns.push_back({.value = earlier, .in_star = false, .needs_qualifier = true});
    return joined;
  }

  /// Whether each joined row has this side's row, and its time.
  [[nodiscard]] bool sets_the_time(size_t side) const {
    if (sides_[side].is_table || join_.sides[1 - side].outer) return false;
    return sides_[1 - side].is_table ||
           (looks_ahead_from_ ? side == *looks_ahead_from_ : join_.sides[side].extent.millis == 0);
  }

  [[nodiscard]] RowTypes joined_types() const {
    RowTypes types;
    for (const JoinSide& side : join_.sides) {
      types.insert(types.end(), side.types.begin(), side.types.end());
      types.emplace_back(Type::Timestamp);
    }
    return types;
  }

  [[nodiscard]] Relation joined_scope() const {
    Relation joined{.is_table = sides_[0].is_table && sides_[1].is_table};
    for (size_t side = 0; side < 2; ++side) {
      for (ScopeColumn column : sides_[side].columns) {
        column.value =
            Expr::of_column(joined.width++, column.value.type, sets_the_time(side) ? column.value.timing : Timing{});
        column.is_row_time = column.is_row_time && sets_the_time(side);
        joined.columns.push_back(std::move(column));
      }
      ++joined.width;
    }
    joined.compute_values_at = [sides = std::make_shared<const std::array<Relation, 2>>(sides_)](int64_t time,
                                                                                                 Context& context) {
      std::vector<Value> values = (*sides)[0].values_at(time, context);
      values.emplace_back();
      for (const Value& value : (*sides)[1].values_at(time, context)) values.push_back(value);
      return values;
    };
    return joined;
  }

  /// USING and NATURAL: each shared name is compared, and then stands for one column, which comes first.
  void share_columns(Relation& joined) {
    const auto find = [&](size_t side, const std::string& name) {
      const auto& columns = sides_[side].columns;
      return static_cast<size_t>(std::ranges::find_if(columns,
                                                      [&](const ScopeColumn& column) {
                                                        return column.in_star && !column.needs_qualifier &&
                                                               column.answers_to(name);
                                                      }) -
                                 columns.begin());
    };
    std::vector<std::string> names = written_.using_columns;
    for (const ScopeColumn& column : sides_[0].columns) {
      if (written_.natural && column.in_star && !column.needs_qualifier && find(1, column.name) < sides_[1].width)
        names.push_back(column.name);
    }
    std::vector<ScopeColumn> shared;
    for (const std::string& name : names) {
      const size_t left = find(0, name);
      const size_t right = find(1, name);
      if (left == sides_[0].width || right == sides_[1].width)
        fail("USING names {}, which is not a column of both sides", spell(name));
      add_key(sides_[0].columns[left].value, sides_[1].columns[right].value);
      ScopeColumn& a = joined.columns[left];
      ScopeColumn& b = joined.columns[sides_[0].width + right];
      shared.push_back({.name = a.name,
                        .value = apply_function("COALESCE", {a.value, b.value}),
                        .discovered_from = a.discovered_from});
      a.needs_qualifier = b.needs_qualifier = true;
    }
    joined.columns.insert(joined.columns.begin(), shared.begin(), shared.end());
  }

  /// Equalities with one operand from each side let partners be found by hash. The condition is still tested whole.
  void find_keys() {
    std::vector<const Expression*> equalities;
    if (written_.on) collect_equalities(*written_.on, equalities);
    if (query_.where && written_.join == Source::Inner && &*query_.from == &written_)
      collect_equalities(*query_.where, equalities);
    for (const Expression* equality : equalities) {
      const std::vector<Expression>& operands = equality->arguments;
      if (!std::ranges::all_of(operands, names_a_column) || reads_the_time(*equality)) continue;
      for (size_t first = 0; first < 2; ++first) {
        try {
          add_key(Binder(planner_, sides_[0], "ON").bind(operands[first]),
                  Binder(planner_, sides_[1], "ON").bind(operands[1 - first]));
          break;
        } catch (const Error&) {
          // The operands do not divide between the sides in this way.
        }
      }
    }
  }

  void add_key(const Expr& left, const Expr& right) {
    std::array<Expr, 2> pair{left, right};
    make_comparable(pair);
    for (size_t side = 0; side < 2; ++side) join_.sides[side].keys.push_back(pair[side]);
  }

  Relation with_table(Relation joined) {
    const size_t table = sides_[1].is_table && !(sides_[0].is_table && join_.sides[1].outer) ? 1 : 0;
    if (join_.sides[table].outer) {
      fail("an outer join that keeps a table's unmatched rows is not supported, since a match might always still come");
    }
    const Relation& driver = sides_[1 - table];
    joined.source = &planner_.add(make_table_join(join_, table, planner_.materialize(sides_[table])), {&driver, 1});
    joined.scans = driver.scans;
    return joined;
  }

  Planner& planner_;
  const Source& written_;
  const ast::Query& query_;
  std::array<Relation, 2> sides_;
  Join join_;
  std::optional<size_t> looks_ahead_from_;
};

}  // namespace

Relation Planner::plan_source(const Source& source, const ast::Query& query) {
  if (source.over && &source == &*query.from) fail_at(source.over->at, "OVER after a stream is for a side of a join");
  return located_at(source.at, [&] {
    Relation rows = source.kind == Source::Named      ? plan_named(source.name, source.at)
                    : source.kind == Source::Subquery ? plan_query(*source.query)
                    : source.kind == Source::Function ? plan_table_function(*this, source)
                                                      : JoinPlanner(*this, source, query).plan();
    if (source.kind == Source::Join && source.alias.empty()) return rows;

    rename_columns(rows, source.column_aliases, source.at);
    const std::string& qualifier = source.alias.empty() ? source.name : source.alias;
    for (ScopeColumn& column : rows.columns) {
      column.qualifier = qualifier;
      column.window = source.over ? source.over->name : "";
      column.sets_rowtime = false;
    }
    if (rows.is_table) return rows;
    // The items of a set operation that only gets sorted keep their places; elsewhere ROWTIME is the rows' own.
    if (!query.items.empty())
      std::erase_if(rows.columns, [](const ScopeColumn& column) { return column.name == kRowtime; });
    rows.columns.push_back({std::string(kRowtime), Expr::of_rowtime(), qualifier, false, true, true});
    return rows;
  });
}

}  // namespace lagline::sql
