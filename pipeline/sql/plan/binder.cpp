#include "pipeline/sql/plan/binder.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

using ast::Expression;

Expr field_of(const Expr& record, const std::string& name) {
  if (record.type.kind != Type::Record) fail("{} has no fields, and so no {}", record.type.to_string(), spell(name));
  const std::vector<Column>& fields = *record.type.fields;
  const auto field = std::ranges::find(fields, name, &Column::name);
  if (field == fields.end()) {
    std::vector<std::string_view> names;
    for (const Column& each : fields) names.emplace_back(each.name);
    fail("the record has no field {}{}", spell(name), suggest_name(name, names));
  }
  return strict(
      field->type, [index = field - fields.begin()](const Value& value) { return value.items()[index]; }, record);
}

/// How badly a call's arguments fit a function's parameters; nothing if they do not.
std::optional<int> misfit(const Call& call, const ast::CreateFunction& function) {
  if (function.name.text != call.name || function.parameters.size() != call.size()) return std::nullopt;
  int total = 0;
  for (size_t i = 0; i < call.size(); ++i) {
    const Type& given = call[i].type;
    const Type& wanted = function.parameters[i].type;
    if (!common_type(given, wanted)) return std::nullopt;
    total += given.kind <= wanted.kind ? wanted.kind - given.kind : 100;
  }
  return total;
}

/// Joins conditions as a balanced tree, so that many of them do not nest deep.
Expr combined(const std::string& connective, std::span<const Expr> conditions) {
  if (conditions.empty()) return Expr::of_constant(Value::boolean(connective == "AND"), Type::Boolean);
  if (conditions.size() == 1) return conditions.front();
  const size_t half = conditions.size() / 2;
  return apply_function(connective,
                        {combined(connective, conditions.first(half)), combined(connective, conditions.subspan(half))});
}

std::span<const Expression> members_of(const Expression& row) {
  return row.kind == Expression::Call && row.text == "ROW" ? std::span(row.arguments) : std::span(&row, 1);
}

/// One value against a table's column, which may be long.
Expr in_column(const Expr& subject, const Type& type, const TableRows& rows) {
  std::array<Expr, 2> sides{subject, Expr::of_column(0, type)};
  make_comparable(sides);
  auto members = std::make_shared<std::set<std::string, std::less<>>>();
  bool has_null = false;
  Context context;
  KeyMaker keys;
  for (const HeldRow& row : rows) {
    const Value value = sides[1](row.view(context.arena), context);
    has_null = has_null || value.is_null();
    members->emplace(keys.of({&value, 1}));
  }
  const auto compute = [members, has_null, maker = std::make_shared<KeyMaker>()](const Value& value) {
    return members->contains(maker->of({&value, 1})) ? Value::boolean(true)
           : has_null                                ? Value()
                                                     : Value::boolean(false);
  };
  return rows.empty() ? combined("OR", {}) : strict(Type::Boolean, compute, sides[0]);
}

}  // namespace

Expr bind_literal(const Expression& literal) {
  const Type& type = literal.type;
  if (type.kind == Type::Null) return Expr::of_constant({}, type);
  if (type.is_string() || type.is_binary()) return Expr::of_constant(Value::text(literal.text), type);
  try {
    Arena arena;
    return Expr::of_constant(cast_value(Value::text(literal.text), Type::varchar(), type, arena), type);
  } catch (const RowError& error) {
    throw Error(error.message);
  }
}

void refuse_unknown_function(const std::string& name, const ast::Script& script) {
  for (const std::string_view missing : {"LEAD", "RANK", "DENSE_RANK", "ROW_NUMBER", "ROLLUP", "CUBE", "GROUPING"}) {
    if (name == missing) fail("{} is not supported", name);
  }
  if (name == "ROW") fail("a list in brackets can stand only before IN or a period test such as OVERLAPS");
  std::vector<std::string_view> names{"CAST"};
  for (const Function& function : scalar_functions()) names.push_back(function.name);
  for (const AggregateFunction& function : aggregate_functions()) names.push_back(function.name);
  for (const ast::CreateFunction& function : script.functions) names.emplace_back(function.name.text);
  fail("there is no function {}{}", spell(name), suggest_name(name, names));
}

Expr apply_function(const std::string& name, std::vector<Expr> arguments) {
  return find_function(name)->bind({name, std::move(arguments)});
}

Call bind_constants(Planner& planner, const std::string& name, std::span<const Expression> arguments) {
  return Binder(planner, {.is_table = true}, name).bind_arguments(name, arguments);
}

Expr Binder::bind(const Expression& expression) const {
  try {
    std::optional<Expr> bound = substitute_ ? substitute_(expression) : std::nullopt;
    if (!bound) bound = bind_plainly(expression);
    // A column's type, or a subquery's, can change with no edit of the pump.
    planner_.depends_on(describe_fully(bound->type));
    bound->at = expression.at;
    return *bound;
  } catch (const Error& error) {
    if (error.where()) throw;
    throw Error(expression.at, error.cause());
  } catch (const RowError& error) {
    throw Error(expression.at, error.message);
  }
}

Expr Binder::bind_condition(const Expression& expression) const {
  return Call{std::string(clause_), {bind(expression)}}.boolean(0);
}

Call Binder::bind_arguments(const std::string& name, std::span<const Expression> arguments) const {
  Call call{name, {}, planner_.today()};
  for (const Expression& argument : arguments) call.arguments.push_back(bind(argument));
  return call;
}

Aggregate Binder::bind_aggregate(const Expression& written) const {
  return located_at(written.at, [&] {
    const AggregateFunction* function = find_aggregate(written.text);
    if (function == nullptr && find_function(written.text) == nullptr)
      refuse_unknown_function(written.text, planner_.script());
    if (function == nullptr) fail("{} is not an aggregate, and so takes no OVER", written.text);
    if (function->needs_over && !written.over) fail("{} needs OVER and a window", written.text);
    const bool counts_rows =
        written.text == "COUNT" && written.arguments.size() == 1 && written.arguments[0].kind == Expression::Star;
    const AggregateCall call{counts_rows ? Call{written.text, {Expr::of_constant(Value::boolean(true), Type::Boolean)}}
                                         : bind_arguments(written.text, written.arguments),
                             written.distinct, written.ignore_nulls, written.from_last};
    call.check_count(function->fewest_arguments, function->most_arguments);
    if (call[0].type.kind == Type::Record) call.refuse(0, "one of the record's fields");
    return function->bind(call);
  });
}

Expr Binder::bind_plainly(const Expression& expression) const {
  switch (expression.kind) {
    case Expression::Literal: return bind_literal(expression);
    case Expression::Keyword: return Expr::of_constant(Value::text(expression.text), Type::varchar());
    case Expression::Column: return scope_.columns[expression.column].value;
    case Expression::Call: return bind_call(expression);
    case Expression::Cast: return bind(expression.arguments.front()).cast_to(expression.type);
    case Expression::Star: fail("* can stand only as a whole select item, or in COUNT(*)");
    case Expression::Name: {
      const auto [column, fields] = resolve(expression);
      Expr value = column != nullptr ? column->value : Expr::of_rowtime();
      for (const std::string& field : fields) value = field_of(value, field);
      return value;
    }
    case Expression::Subquery: break;
  }
  const auto [table, rows] = run_subquery(expression);
  if (table.columns.size() != 1 || rows->size() > 1)
    fail("a subquery that stands for a value must give one column and at most one row");
  Arena arena;
  return Expr::of_constant(rows->empty() ? Value() : rows->front().view(arena).values.front(),
                           table.columns.front().value.type);
}

Expr Binder::bind_call(const Expression& written) const {
  const std::string& name = written.text;
  if (written.over || find_aggregate(name) != nullptr) {
    fail("{}{} cannot stand in {}; select it in a subquery and use its result{}", name, written.over ? " OVER" : "",
         clause_, clause_ == "WHERE" && !written.over ? ", or test it in HAVING" : "");
  }
  if (written.distinct || written.ignore_nulls)
    fail("{} is not an aggregate, and takes neither DISTINCT nor IGNORE NULLS", name);
  if (name == "EXISTS")
    return Expr::of_constant(Value::boolean(!run_subquery(written.arguments.front()).second->empty()), Type::Boolean);
  if (name == "IN" &&
      (written.arguments.back().kind == Expression::Subquery || members_of(written.arguments.front()).size() > 1)) {
    return bind_membership(written);
  }
  const Call call = bind_arguments(name, written.arguments);
  if (std::optional<Expr> result = bind_user_function(call)) return *result;
  const Function* function = find_function(name);
  if (function == nullptr) refuse_unknown_function(name, planner_.script());
  call.check_count(function->fewest_arguments, function->most_arguments);
  return function->bind(call);
}

std::optional<Expr> Binder::bind_user_function(const Call& call) const {
  const ast::CreateFunction* best = nullptr;
  bool any_of_that_name = false;
  for (const ast::CreateFunction& function : planner_.script().functions) {
    any_of_that_name = any_of_that_name || function.name.text == call.name;
    if (misfit(call, function) && (best == nullptr || misfit(call, function) < misfit(call, *best))) best = &function;
  }
  if (best == nullptr && any_of_that_name && find_function(call.name) == nullptr) {
    std::string types;
    for (const Expr& argument : call.arguments) types += (types.empty() ? "" : ", ") + argument.type.to_string();
    fail("no function {} takes ({})", spell(call.name), types);
  }
  if (best == nullptr) return std::nullopt;

  const Planner::DepthGuard depth_guard(planner_, best->name.at);
  planner_.depends_on(best->text);
  Relation parameters{.is_table = true};
  std::vector<Expr> is_null;
  for (size_t i = 0; i < call.size(); ++i) {
    parameters.columns.push_back(
        {best->parameters[i].name, call[i].cast_to(best->parameters[i].type), best->name.text});
    is_null.push_back(apply_function("IS NULL", {call[i]}));
  }
  const Expr body = Binder(planner_, parameters, "a function").bind(best->body);
  const Expr result = located_at(body.at, [&] { return body.cast_to(best->result); });
  if (!best->null_on_null_input) return result;
  return apply_function("CASE", {combined("OR", is_null), Expr::of_constant({}, result.type), result})
      .with_timing(result.timing);
}

/// IN with a subquery on its right, or a list of values on its left.
Expr Binder::bind_membership(const Expression& call) const {
  const std::vector<Expr> subject = bind_arguments("IN", members_of(call.arguments.front())).arguments;
  std::vector<Expr> alternatives;
  const auto add_alternative = [&](const std::vector<Expr>& candidate) {
    if (candidate.size() != subject.size())
      fail("IN has {} values on its left and {} on its right", subject.size(), candidate.size());
    std::vector<Expr> equalities;
    for (size_t i = 0; i < subject.size(); ++i) equalities.push_back(apply_function("=", {subject[i], candidate[i]}));
    alternatives.push_back(combined("AND", equalities));
  };
  for (const Expression& right : std::span(call.arguments).subspan(1)) {
    if (right.kind != Expression::Subquery) {
      add_alternative(bind_arguments("IN", members_of(right)).arguments);
      continue;
    }
    const auto [table, rows] = run_subquery(right);
    if (subject.size() == 1 && table.columns.size() == 1) {
      alternatives.push_back(in_column(subject.front(), table.columns.front().value.type, *rows));
      continue;
    }
    for (const HeldRow& row : *rows) {
      Arena arena;
      std::vector<Expr> candidate;
      for (const Value& value : row.view(arena).values)
        candidate.push_back(Expr::of_constant(value, table.columns[candidate.size()].value.type));
      add_alternative(candidate);
    }
  }
  return combined("OR", alternatives);
}

std::pair<Relation, std::shared_ptr<const TableRows>> Binder::run_subquery(const Expression& subquery) const {
  Relation table = planner_.plan_query(*subquery.query);
  if (!table.is_table)
    fail_at(subquery.at, "a subquery in an expression can read only tables, since a stream never ends; use a join");
  auto rows = planner_.materialize(table);
  return {std::move(table), std::move(rows)};
}

}  // namespace lagline::sql
