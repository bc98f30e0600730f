// Comparisons, three-valued logic, and the choices between values.
#include <algorithm>

#include "pipeline/sql/functions/function.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

std::vector<Expr> comparable(std::vector<Expr> operands) {
  make_comparable(operands);
  return operands;
}

Expr comparison(const Call& call) {
  const std::vector<Expr> sides = comparable(call.arguments);
  const auto has = [&](char sign) { return call.name.find(sign) != std::string::npos; };
  const auto compute = [less = has('<'), equal = has('='), greater = has('>')](const Value& a, const Value& b) {
    const int order = compare(a, b);
    return Value::boolean(order < 0 ? less : order > 0 ? greater : equal);
  };
  return strict(Type::Boolean, compute, sides[0], sides[1]);
}

Expr connective(bool decisive, const Expr& a, const Expr& b) {
  return {Type::Boolean, std::array{a, b}, [decisive, a, b](const Row& row, Context& context) {
            const Value first = a(row, context);
            if (!first.is_null() && first.as_bool() == decisive) return first;
            const Value second = b(row, context);
            return second.is_null() || second.as_bool() == decisive ? second : first;
          }};
}

Expr and_or(const Call& call) { return connective(call.name == "OR", call.boolean(0), call.boolean(1)); }

Expr negation(const Call& call) {
  return strict(
      Type::Boolean, [](const Value& value) { return Value::boolean(!value.as_bool()); }, call.boolean(0));
}

Expr is_test(const Call& call) {
  const Value wanted = call.name == "IS NULL" ? Value() : Value::boolean(call.name == "IS TRUE");
  const Expr subject = wanted.is_null() ? call[0] : call.boolean(0);
  return {Type::Boolean, call.arguments, [subject, wanted](const Row& row, Context& context) {
            return Value::boolean(subject(row, context) == wanted);
          }};
}

Expr is_distinct(const Call& call) {
  const std::vector<Expr> sides = comparable(call.arguments);
  return {Type::Boolean, sides, [sides](const Row& row, Context& context) {
            return Value::boolean(compare(sides[0](row, context), sides[1](row, context)) != 0);
          }};
}

Expr between(const Call& call) {
  const auto within = [&](size_t low, size_t high) {
    return connective(false, comparison({">=", {call[0], call[low]}}), comparison({"<=", {call[0], call[high]}}));
  };
  return call.name == "BETWEEN" ? within(1, 2) : connective(true, within(1, 2), within(2, 1));
}

Expr in_list(const Call& call) {
  const std::vector<Expr> all = comparable(call.arguments);
  return {Type::Boolean, all, [all](const Row& row, Context& context) {
            const Value subject = all[0](row, context);
            bool unknown = subject.is_null();
            for (size_t i = 1; i < all.size() && !subject.is_null(); ++i) {
              const Value candidate = all[i](row, context);
              if (compare(subject, candidate) == 0) return Value::boolean(true);
              unknown = unknown || candidate.is_null();
            }
            return unknown ? Value() : Value::boolean(false);
          }};
}

Expr searched_case(const Call& call) {
  std::vector<Expr> tests;
  std::vector<Expr> results;
  for (size_t i = 0; i + 1 < call.size(); i += 2) {
    tests.push_back(call.boolean(i));
    results.push_back(call[i + 1]);
  }
  results.push_back(call.arguments.back());
  const Type type = unify(results);
  return {type, call.arguments, [tests, results](const Row& row, Context& context) {
            size_t chosen = 0;
            while (chosen < tests.size() && !tests[chosen].is_true(row, context)) ++chosen;
            return results[chosen](row, context);
          }};
}

Expr simple_case(const Call& call) {
  Call searched{"CASE", {call.arguments.begin() + 1, call.arguments.end()}};
  for (size_t i = 0; i + 1 < searched.size(); i += 2) searched.arguments[i] = comparison({"=", {call[0], searched[i]}});
  return searched_case(searched);
}

Expr coalesce(const Call& call) {
  std::vector<Expr> choices = call.arguments;
  const Type type = unify(choices);
  return {type, choices, [choices](const Row& row, Context& context) {
            Value value;
            for (size_t i = 0; i < choices.size() && value.is_null(); ++i) value = choices[i](row, context);
            return value;
          }};
}

Expr null_if(const Call& call) {
  return searched_case({"NULLIF", {comparison({"=", call.arguments}), Expr::of_constant({}, call[0].type), call[0]}});
}

Expr monotonic(const Call& call) {
  return call[0].timing.is_monotonic() ? call[0] : call[0].with_timing({Timing::Rising});
}

/// Periods hold their start and not their end.
bool periods_relate(std::string_view how, int64_t s1, int64_t e1, int64_t s2, int64_t e2) {
  const bool strictly = how.starts_with("STRICTLY");
  const bool immediately = how.starts_with("IMMEDIATELY");
  const auto before = [&](int64_t a, int64_t b) { return immediately ? a == b : strictly ? a < b : a <= b; };
  if (how.ends_with("PRECEDES")) return before(e1, s2);
  if (how.ends_with("SUCCEEDS")) return before(e2, s1);
  if (how.ends_with("CONTAINS")) return before(s1, s2) && before(e2, e1);
  if (how.ends_with("LEADS")) return before(s1, s2) && before(e1, e2) && s2 < e1;
  if (how.ends_with("LAGS")) return before(s2, s1) && before(e2, e1) && s1 < e2;
  return how == "EQUALS" ? s1 == s2 && e1 == e2 : s1 == s2 || (s1 < e2 && s2 < e1);
}

Expr period_test(const Call& call) {
  const std::string how = call.name.substr(call.name.find(' ') + 1);
  if (call.size() == 3 && how != "CONTAINS") fail("{} needs a period on its right, as in (start, end)", how);
  std::vector<Expr> ends;
  for (size_t i = 0; i < call.size(); ++i) {
    const bool is_length = i % 2 == 1 && call[i].type.kind == Type::Interval;
    ends.push_back(is_length ? find_function("+")->bind({"+", {ends.back(), call[i]}}) : call.datetime(i));
  }
  unify(ends);
  if (call.size() == 3)
    return connective(false, comparison({"<=", {ends[0], ends[2]}}), comparison({"<", {ends[2], ends[1]}}));
  const auto compute = [how](const Value& s1, const Value& e1, const Value& s2, const Value& e2) {
    return Value::boolean(periods_relate(how, s1.as_integer(), e1.as_integer(), s2.as_integer(), e2.as_integer()));
  };
  return strict(Type::Boolean, compute, ends[0], ends[1], ends[2], ends[3]);
}

constexpr Function kLogicFunctions[] = {
    {"=", 2, 2, comparison},
    {"<>", 2, 2, comparison},
    {"<", 2, 2, comparison},
    {"<=", 2, 2, comparison},
    {">", 2, 2, comparison},
    {">=", 2, 2, comparison},
    {"AND", 2, 2, and_or},
    {"OR", 2, 2, and_or},
    {"NOT", 1, 1, negation},
    {"IS NULL", 1, 1, is_test},
    {"IS TRUE", 1, 1, is_test},
    {"IS FALSE", 1, 1, is_test},
    {"IS DISTINCT FROM", 2, 2, is_distinct},
    {"BETWEEN", 3, 3, between},
    {"BETWEEN SYMMETRIC", 3, 3, between},
    {"IN", 2, kAnyNumber, in_list},
    {"CASE", 3, kAnyNumber, searched_case},
    {"CASE OF", 4, kAnyNumber, simple_case},
    {"COALESCE", 1, kAnyNumber, coalesce},
    {"NULLIF", 2, 2, null_if},
    {"MONOTONIC", 1, 1, monotonic},
    {"PERIOD CONTAINS", 3, 4, period_test},
    {"PERIOD STRICTLY CONTAINS", 3, 4, period_test},
    {"PERIOD OVERLAPS", 3, 4, period_test},
    {"PERIOD EQUALS", 3, 4, period_test},
    {"PERIOD PRECEDES", 3, 4, period_test},
    {"PERIOD STRICTLY PRECEDES", 3, 4, period_test},
    {"PERIOD IMMEDIATELY PRECEDES", 3, 4, period_test},
    {"PERIOD SUCCEEDS", 3, 4, period_test},
    {"PERIOD STRICTLY SUCCEEDS", 3, 4, period_test},
    {"PERIOD IMMEDIATELY SUCCEEDS", 3, 4, period_test},
    {"PERIOD LEADS", 3, 4, period_test},
    {"PERIOD STRICTLY LEADS", 3, 4, period_test},
    {"PERIOD LAGS", 3, 4, period_test},
    {"PERIOD STRICTLY LAGS", 3, 4, period_test},
};

}  // namespace

std::span<const Function> logic_functions() { return kLogicFunctions; }

}  // namespace lagline::sql
