#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

constexpr size_t kMaxDimensions = 30;

/// A call of a table function: the flat rows of its cursor, and its other arguments.
struct TableCall {
  Planner& planner;
  Relation rows;
  Call arguments;

  [[nodiscard]] size_t column(size_t argument) const {
    const std::string_view name = arguments.constant_text(argument);
    const auto found =
        std::ranges::find_if(rows.columns, [&](const ScopeColumn& each) { return each.answers_to(name); });
    if (found != rows.columns.end()) return found - rows.columns.begin();
    std::vector<std::string_view> names;
    for (const ScopeColumn& each : rows.columns) names.emplace_back(each.name);
    fail_at(arguments[argument].at, "the cursor has no column '{}'{}", name, suggestion(name, names));
  }

  [[nodiscard]] std::vector<Dimension> dimensions() const {
    std::vector<Dimension> found;
    for (const ScopeColumn& each : rows.columns) {
      if (each.value.type.is_number()) found.push_back({each.name, each.value.cast_to(Type::Double)});
    }
    if (found.empty() || found.size() > kMaxDimensions) {
      fail("{} needs 1 to {} numeric columns in its cursor, not {}", arguments.name, kMaxDimensions, found.size());
    }
    return found;
  }

  /// The rows, passed through an operator that appends `added`.
  [[nodiscard]] Relation extended(OperatorPtr extender, std::initializer_list<Column> added) const {
    Relation output = planner.then(rows, std::move(extender));
    for (const Column& each : added) output.columns.push_back({each.name, Expr::of_column(output.width++, each.type)});
    return output;
  }

  /// COUNT of one column in tumbling windows: for each of its values, or of its distinct values.
  [[nodiscard]] Relation counted(size_t seconds_argument, bool distinct, std::span<const Column> output) const {
    const int64_t length = 1000 * arguments.constant_integer(seconds_argument, 1, 86400);
    const Expr item = rows.columns[column(0)].value;
    const Expr argument = distinct ? item : Expr::of_constant(Value::boolean(true), Type::Boolean);
    const Grouping grouping{distinct ? RowTypes() : RowTypes{item.type},
                            {find_aggregate("COUNT")->bind({{"COUNT", {argument}}, distinct})}};
    std::vector<ScopeColumn> inputs(grouping.keys.size(), {"", item});
    inputs.push_back({"", argument});
    const Boundary boundary{[length](int64_t time) {
      const int64_t end = (floor_div(time, length) + 1) * length;
      return Boundary::End{end, end};
    }};
    return Relation::of(*planner.then(planner.project(rows, inputs), make_tumbling_window(boundary, grouping)).source,
                        output);
  }
};

Boundary each_rowtime() {
  return {[](int64_t time) { return Boundary::End{time + 1, time}; }};
}

Relation top_items(const TableCall& call) {
  const std::array<Column, 2> output{
      {{"ITEM", call.rows.columns[call.column(0)].value.type}, {"ITEM_COUNT", Type::BigInt}}};
  const Sorting sorting{{{1, true}, {0}}, static_cast<size_t>(call.arguments.constant_integer(1, 1, 100'000))};
  const Relation counts = call.counted(2, false, output);
  return call.planner.then(counts, make_sort(counts.types(), each_rowtime(), sorting));
}

Relation distinct_items(const TableCall& call) {
  const Column output{"NUMBER_OF_DISTINCT_ITEMS", Type::BigInt};
  return call.counted(1, true, {&output, 1});
}

Relation forest(const TableCall& call) {
  const Call& arguments = call.arguments;
  const auto setting = [&](size_t index, int64_t least, int64_t most, int64_t usual) {
    return index < arguments.size() ? arguments.constant_integer(index, least, most) : usual;
  };
  ForestOptions options;
  options.trees = setting(0, 1, 1000, 100);
  options.sample_size = setting(1, 10, 1000, 256);
  options.decay = setting(2, 1, INT32_MAX, 100'000);
  options.shingle = setting(3, 1, 30, 1);
  const Column score{"ANOMALY_SCORE", Type::Double};
  if (arguments.name == "RANDOM_CUT_FOREST")
    return call.extended(make_random_cut_forest(call.dimensions(), options), {score});

  if (arguments.size() > 4 && !arguments.boolean(4).constant) arguments.refuse(4, "TRUE or FALSE");
  const bool with_direction = arguments.size() > 4 && arguments[4].constant == Value::boolean(true);
  options.explanation = with_direction ? ForestOptions::WithDirection : ForestOptions::Attribution;
  return call.extended(make_random_cut_forest(call.dimensions(), options),
                       {score, {"ANOMALY_EXPLANATION", Type::varchar()}});
}

Relation hotspots(const TableCall& call) {
  const int64_t window = call.arguments.constant_integer(0, 2, 1000);
  const double radius = call.arguments.constant_real(1);
  if (radius <= 0) fail_at(call.arguments[1].at, "the radius must be above zero");
  return call.extended(make_hotspots(call.dimensions(), window, radius, call.arguments.constant_integer(2, 2, window)),
                       {{"HOTSPOTS_RESULT", Type::varchar()}});
}

Relation group_rank(const TableCall& call) {
  const Call& arguments = call.arguments;
  const auto descending = [&](size_t index) {
    const std::string order = ascii_lower(arguments.constant_text(index));
    if (order != "asc" && order != "desc") fail_at(arguments[index].at, "the order is 'asc' or 'desc'");
    return order == "desc";
  };
  // A group is complete, and is emitted, a millisecond after its ROWTIME, so no wait for idleness is ever longer.
  [[maybe_unused]] const int64_t most_idle = arguments.constant_integer(4, 0, INT32_MAX);
  const auto most_rows = static_cast<size_t>(arguments.constant_integer(5, 0, INT32_MAX));
  const Sorting sorting{
      {{call.column(0), descending(2), !descending(2)}}, most_rows == 0 ? SIZE_MAX : most_rows, true, descending(3)};
  Relation ranked =
      call.extended(make_sort(call.rows.types(), each_rowtime(), sorting), {{"groupRank", Type::Integer}});

  // The rank answers to the name that the call gives it too.
  ScopeColumn renamed = ranked.columns.back();
  renamed.name = arguments.constant_text(1);
  renamed.in_star = false;
  if (std::ranges::find(ranked.columns, renamed.name, &ScopeColumn::name) == ranked.columns.end())
    ranked.columns.push_back(renamed);
  return ranked;
}

struct TableFunction {
  std::string_view name;
  size_t fewest_arguments;  // after the cursor
  size_t most_arguments;
  Relation (*plan)(const TableCall&);
};

constexpr TableFunction kFunctions[] = {
    {"TOP_K_ITEMS_TUMBLING", 3, 3, top_items},
    {"COUNT_DISTINCT_ITEMS_TUMBLING", 2, 2, distinct_items},
    {"RANDOM_CUT_FOREST", 0, 4, forest},
    {"RANDOM_CUT_FOREST_WITH_EXPLANATION", 0, 5, forest},
    {"HOTSPOTS", 3, 3, hotspots},
    {"GROUP_RANK", 6, 6, group_rank},
};

}  // namespace

Relation plan_table_function(Planner& planner, const ast::Source& source) {
  const auto* const function = std::ranges::find(kFunctions, source.name, &TableFunction::name);
  if (function == std::end(kFunctions)) {
    std::vector<std::string_view> names;
    for (const TableFunction& each : kFunctions) names.push_back(each.name);
    fail("there is no table function {}{}", spell(source.name), suggest_name(source.name, names));
  }
  const Relation cursor = planner.plan_query(*source.query);
  if (cursor.is_table) fail_at(source.query->at, "the cursor of {} must read a stream", source.name);
  const Call arguments = bind_constants(planner, source.name, source.arguments);
  Call{source.name + ", after its cursor,", arguments.arguments}.check_count(function->fewest_arguments,
                                                                             function->most_arguments);
  return function->plan({planner, planner.flatten(cursor), arguments});
}

}  // namespace lagline::sql
