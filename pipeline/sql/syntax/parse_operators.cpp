// Operators, from the loosest to the tightest.
#include <algorithm>

#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {
namespace {

using ast::Expression;

// Binding and evaluating recurse as deep as an expression is high.
constexpr int kHighestExpression = 400;

template <class ParseOperand>
Expression parse_chain(Tokens& in, std::initializer_list<std::string_view> operators, ParseOperand parse_operand) {
  for (Expression left = parse_operand(in);;) {
    const Location at = in.peek().at;
    const std::string_view name = in.accept_any(operators);
    if (name.empty()) return left;
    left = call_of(name, at, std::move(left), parse_operand(in));
  }
}

Expression parse_signed(Tokens& in) {
  const Location at = in.peek().at;
  if (!in.is_any({"-", "+"})) return parse_primary(in);
  const Tokens::Nesting nesting(in);
  return in.take().text == "-" ? call_of("NEGATE", at, parse_signed(in)) : parse_signed(in);
}

Expression parse_product(Tokens& in) { return parse_chain(in, {"*", "/"}, parse_signed); }

Expression negated_if(bool negated, Expression test) {
  const Location at = test.at;
  return negated ? call_of("NOT", at, std::move(test)) : test;
}

Expression parse_is(Tokens& in, Expression subject, const Location& at) {
  const bool negated = in.accept("NOT");
  if (in.accept("DISTINCT", "FROM")) {
    return negated_if(negated, call_of("IS DISTINCT FROM", at, std::move(subject), parse_sum(in)));
  }
  const std::string_view what = in.accept_any({"NULL", "UNKNOWN", "TRUE", "FALSE"});
  if (what.empty()) in.unexpected("NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM");
  return negated_if(negated, call_of(fmt::format("IS {}", what == "UNKNOWN" ? "NULL" : what), at, std::move(subject)));
}

Expression parse_pattern_test(Tokens& in, std::string_view name, Expression subject, const Location& at) {
  Expression pattern = parse_sum(in);
  if (!in.accept("ESCAPE")) return call_of(name, at, std::move(subject), std::move(pattern));
  return call_of(name, at, std::move(subject), std::move(pattern), parse_sum(in));
}

Expression parse_in(Tokens& in, Expression subject, const Location& at) {
  if (at_query(in)) return call_of("IN", at, std::move(subject), parse_primary(in));
  std::vector<Expression> arguments = parse_bracketed_list(in, parse_expression);
  arguments.insert(arguments.begin(), std::move(subject));
  return make_call("IN", at, std::move(arguments));
}

Expression parse_between(Tokens& in, Expression subject, const Location& at) {
  const bool symmetric = in.accept_any({"SYMMETRIC", "ASYMMETRIC"}) == "SYMMETRIC";
  Expression low = parse_sum(in);
  in.expect("AND");
  return call_of(symmetric ? "BETWEEN SYMMETRIC" : "BETWEEN", at, std::move(subject), std::move(low), parse_sum(in));
}

/// (s1, e1) OVERLAPS (s2, e2) becomes a call with four arguments; PERIOD(s, e) CONTAINS t one with three.
Expression parse_period_test(Tokens& in, Expression period, const Location& at) {
  const std::string_view manner = in.accept_any({"STRICTLY", "IMMEDIATELY"});
  const std::string_view verb =
      in.accept_any({"CONTAINS", "OVERLAPS", "EQUALS", "PRECEDES", "SUCCEEDS", "LEADS", "LAGS"});
  if (verb.empty()) in.unexpected("CONTAINS, OVERLAPS, EQUALS, PRECEDES, SUCCEEDS, LEADS or LAGS");
  Expression other = parse_sum(in);
  std::vector<Expression> ends = std::move(period.arguments);
  if (other.kind == Expression::Call && other.text == "ROW") {
    for (Expression& end : other.arguments) ends.push_back(std::move(end));
  } else {
    ends.push_back(std::move(other));
  }
  return make_call(fmt::format("PERIOD {}{}{}", manner, manner.empty() ? "" : " ", verb), at, std::move(ends));
}

bool at_period_test(const Tokens& in, const Expression& subject) {
  return subject.kind == Expression::Call && subject.text == "ROW" && subject.arguments.size() == 2 &&
         in.is_any(
             {"STRICTLY", "IMMEDIATELY", "CONTAINS", "OVERLAPS", "EQUALS", "PRECEDES", "SUCCEEDS", "LEADS", "LAGS"});
}

Expression parse_predicate(Tokens& in) {
  for (Expression subject = parse_sum(in);;) {
    const Location at = in.peek().at;
    if (const std::string_view comparison = in.accept_any({"=", "<>", "<", "<=", ">", ">="}); !comparison.empty()) {
      if (in.is_any({"ANY", "SOME", "ALL"}) && in.is("(", 1) && in.is_any({"SELECT", "VALUES"}, 2))
        fail_at(in.peek().at, "{} with a subquery is not supported; use IN, or its MIN or MAX", in.peek().text);
      subject = call_of(comparison, at, std::move(subject), parse_sum(in));
    } else if (in.accept("IS")) {
      subject = parse_is(in, std::move(subject), at);
    } else if (at_period_test(in, subject)) {
      subject = parse_period_test(in, std::move(subject), at);
    } else if (const bool negated = in.accept("NOT"); in.accept("BETWEEN")) {
      subject = negated_if(negated, parse_between(in, std::move(subject), at));
    } else if (in.accept("IN")) {
      subject = negated_if(negated, parse_in(in, std::move(subject), at));
    } else if (in.accept("LIKE")) {
      subject = negated_if(negated, parse_pattern_test(in, "LIKE", std::move(subject), at));
    } else if (in.accept("SIMILAR", "TO")) {
      subject = negated_if(negated, parse_pattern_test(in, "SIMILAR TO", std::move(subject), at));
    } else if (negated) {
      in.unexpected("BETWEEN, IN, LIKE or SIMILAR TO");
    } else {
      return subject;
    }
  }
}

Expression parse_negation(Tokens& in) {
  if (!in.is("NOT")) return parse_predicate(in);
  const Tokens::Nesting nesting(in);
  const Location at = in.take().at;
  return call_of("NOT", at, parse_negation(in));
}

Expression parse_conjunction(Tokens& in) { return parse_chain(in, {"AND"}, parse_negation); }

}  // namespace

Expression make_call(std::string_view name, const Location& at, std::vector<Expression> arguments) {
  Expression call{.kind = Expression::Call, .at = at, .text = std::string(name), .arguments = std::move(arguments)};
  for (const Expression& argument : call.arguments) call.height = std::max(call.height, argument.height + 1);
  if (call.height > kHighestExpression)
    fail_at(at, "this expression chains more than {} operators", kHighestExpression);
  return call;
}

Expression parse_sum(Tokens& in) { return parse_chain(in, {"+", "-", "||"}, parse_product); }

Expression parse_expression(Tokens& in) { return parse_chain(in, {"OR"}, parse_conjunction); }

}  // namespace lagline::sql
