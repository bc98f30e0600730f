// Literals, names, calls, and the functions that have a syntax of their own.
#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {
namespace {

using ast::Expression;
using Arguments = std::vector<Expression>;

// Each value of WHEN a, b gets a copy of the result, which multiplies when CASEs nest.
constexpr size_t kMaxCopiedTerms = 10'000;

Expression literal(Type type, std::string text, const Location& at) {
  return {.kind = Expression::Literal, .at = at, .text = std::move(text), .type = std::move(type)};
}

Expression keyword(std::string_view word, const Location& at) {
  return {.kind = Expression::Keyword, .at = at, .text = std::string(word)};
}

Expression parse_unit_keyword(Tokens& in) {
  const Location at = in.peek().at;
  return keyword(kUnitNames[static_cast<size_t>(parse_unit(in))], at);
}

Type type_of_number(std::string_view text) {
  if (const auto whole = parse_integer(text)) return *whole <= INT32_MAX ? Type::Integer : Type::BigInt;
  const size_t point = text.find('.');
  const auto digits = static_cast<int>(text.size() - std::min(text.find_first_not_of('0'), point)) - 1;
  if (text.find_first_of("eE") != text.npos || point == text.npos || digits >= kMaxDecimalDigits) return Type::Double;
  return {Type::Decimal, std::max(digits, 1), static_cast<int>(text.size() - point - 1)};
}

Expression cast_to(Type type, Expression subject, const Location& at) {
  Expression cast = call_of("CAST", at, std::move(subject));
  cast.kind = Expression::Cast;
  cast.type = std::move(type);
  return cast;
}

Expression parse_interval_literal(Tokens& in, const Location& at) {
  const bool negative = in.accept_any({"-", "+"}) == "-";
  std::string text = in.peek().kind == Token::Number ? in.take().text : in.string("the interval's length");
  Expression interval = literal(parse_interval_units(in), std::move(text), at);
  return negative ? call_of("NEGATE", at, std::move(interval)) : interval;
}

size_t size_of(const Expression& expression) {
  size_t size = 1;
  for (const Expression& argument : expression.arguments) size += size_of(argument);
  return size;
}

/// The arguments are the subject (if any), each WHEN and THEN, and the ELSE.
Expression parse_case(Tokens& in, const Location& at) {
  Arguments arguments;
  const bool simple = !in.is("WHEN");
  if (simple) arguments.push_back(parse_expression(in));
  in.expect("WHEN");
  do {
    Arguments tests = parse_list(in, parse_expression);
    in.expect("THEN");
    const Expression result = parse_expression(in);
    if ((tests.size() - 1) * size_of(result) > kMaxCopiedTerms)
      fail_at(result.at, "this result is too large for a WHEN with {} values; test them with IN", tests.size());
    for (Expression& test : tests) arguments.insert(arguments.end(), {std::move(test), result});
  } while (in.accept("WHEN"));
  arguments.push_back(in.accept("ELSE") ? parse_expression(in) : literal(Type::Null, "", at));
  in.expect("END");
  return make_call(simple ? "CASE OF" : "CASE", at, std::move(arguments));
}

/// Arguments separated by commas or by the given keywords, in their order, as in OVERLAY(s PLACING r FROM i FOR n).
Arguments parse_worded(Tokens& in, Expression first, std::initializer_list<std::string_view> separators) {
  Arguments arguments;
  arguments.push_back(std::move(first));
  for (const std::string_view separator : separators) {
    if (!in.accept(separator) && !in.accept(",")) break;
    arguments.push_back(parse_expression(in));
  }
  return arguments;
}

Expression parse_substring(Tokens& in, const Location& at) {
  Expression subject = parse_sum(in);
  if (in.is("SIMILAR"))
    return make_call("SUBSTRING SIMILAR", at, parse_worded(in, std::move(subject), {"SIMILAR", "ESCAPE"}));
  const std::string_view name = in.is("FROM") ? "SUBSTRING FROM" : "SUBSTRING";
  return make_call(name, at, parse_worded(in, std::move(subject), {"FROM", "FOR"}));
}

Expression parse_trim(Tokens& in, const Location& at) {
  const std::string_view side = in.accept_any({"BOTH", "LEADING", "TRAILING"});
  Expression characters = literal(Type::varchar(1), " ", at);
  const bool no_characters = in.accept("FROM");
  Expression subject = parse_expression(in);
  if (!no_characters && in.accept("FROM")) characters = std::exchange(subject, parse_expression(in));
  return call_of("TRIM", at, keyword(side.empty() ? "BOTH" : side, at), std::move(characters), std::move(subject));
}

/// What stands between a call's brackets.
Expression parse_arguments(Tokens& in, const std::string& name, const Location& at) {
  if (name == "CAST") {
    Expression subject = parse_expression(in);
    in.expect("AS");
    return cast_to(parse_type(in), std::move(subject), at);
  }
  if (name == "EXTRACT") return make_call(name, at, parse_worded(in, parse_unit_keyword(in), {"FROM"}));
  if (name == "POSITION") return make_call(name, at, parse_worded(in, parse_sum(in), {"IN"}));
  if (name == "OVERLAY") return make_call(name, at, parse_worded(in, parse_sum(in), {"PLACING", "FROM", "FOR"}));
  if (name == "STEP") return make_call(name, at, parse_worded(in, parse_sum(in), {"BY"}));
  if (name == "SUBSTRING") return parse_substring(in, at);
  if (name == "TRIM") return parse_trim(in, at);
  if (in.is(")")) return call_of(name, at);
  if (in.is("*")) return call_of(name, at, Expression{.kind = Expression::Star, .at = in.take().at});

  const bool distinct = in.accept_any({"DISTINCT", "ALL"}) == "DISTINCT";
  Arguments arguments = parse_list(in, parse_expression);
  if ((name == "FLOOR" || name == "CEIL" || name == "CEILING") && in.accept("TO"))
    arguments.push_back(parse_unit_keyword(in));
  Expression call = make_call(name == "PERIOD" ? "ROW" : name, at, std::move(arguments));
  call.distinct = distinct;
  return call;
}

Expression parse_call(Tokens& in, const std::string& name, const Location& at) {
  Expression call = parse_arguments(in, name, at);
  if (!in.accept(")")) in.unexpected(fmt::format(") to close {}(", name));
  if (in.is("FILTER") && in.is("(", 1)) fail_at(in.peek().at, "FILTER is not supported; use CASE inside the aggregate");
  if (name == "NTH_VALUE" && in.is("FROM") && in.is_any({"FIRST", "LAST"}, 1)) {
    in.take();
    call.from_last = in.take().text == "LAST";
  }
  if (in.is_any({"IGNORE", "RESPECT"}) && in.is("NULLS", 1)) {
    call.ignore_nulls = in.take().text == "IGNORE";
    in.take();
  }
  if (in.accept("OVER")) call.over = std::make_shared<ast::Window>(parse_window(in));
  return call;
}

Expression parse_subquery(Tokens& in) {
  Expression subquery{.kind = Expression::Subquery, .at = in.peek().at};
  in.expect("(");
  subquery.query = std::make_shared<ast::Query>(parse_query(in));
  in.expect(")");
  return subquery;
}

Expression parse_bracketed(Tokens& in, const Location& at) {
  if (at_query(in)) return parse_subquery(in);
  Arguments items = parse_bracketed_list(in, parse_expression);
  if (items.size() > 1) return make_call("ROW", at, std::move(items));
  Expression& only = items.front();
  const bool unit_follows =
      in.peek().kind == Token::Word && std::ranges::find(kUnitNames, in.peek().text) != kUnitNames.end();
  if (!unit_follows || only.kind != Expression::Call || only.text != "-") return std::move(only);
  const Type units = parse_interval_units(in);
  if (units.is_months()) only.text = "MONTHS APART";
  return cast_to(units, std::move(only), at);
}

/// Operators are calls too, and a name in quotes must not reach one with arguments that its syntax rules out.
bool spells_an_operator(std::string_view name) {
  constexpr std::array<std::string_view, 5> kOperators{"=", "IN", "EXISTS", "CASE", "CASE OF"};
  return std::ranges::find(kOperators, name) != kOperators.end();
}

Expression parse_name_or_call(Tokens& in, const Location& at) {
  Expression name{.kind = Expression::Name, .at = at};
  const auto take_part = [&] {
    const Token& part = in.take();
    if (in.is_ad_hoc()) name.text += (name.parts.empty() ? "" : ".") + own_spelling(part);
    name.is_quoted = name.is_quoted || (in.is_ad_hoc() && part.kind == Token::QuotedName);
    name.parts.push_back(part.text);
  };
  if (!in.at_name() && !in.at_keyword_as_field()) in.unexpected("an expression");
  take_part();
  if (in.is("(") && spells_an_operator(name.parts.front()))
    fail_at(at, "{} is an operator, not a function; leave out the quotes", name.parts.front());
  if (in.accept("(")) return parse_call(in, name.parts.front(), at);
  while (in.accept(".")) {
    if (in.accept("*")) {
      name.kind = Expression::Star;
      break;
    }
    if (in.peek().kind != Token::Word && in.peek().kind != Token::QuotedName) in.unexpected("a column's name");
    if (name.parts.size() == 1) name.second_part_at = in.peek().at;
    take_part();
  }
  // In SCHEMA.STREAM.COLUMN, the stream says enough.
  const size_t parts_with_schema = name.kind == Expression::Star ? 2 : 3;
  if (name.parts.size() >= parts_with_schema && in.schemas != nullptr && in.schemas->exists(name.parts.front())) {
    name.parts.erase(name.parts.begin());
  }
  return name;
}

}  // namespace

Expression parse_primary(Tokens& in) {
  const Tokens::Nesting nesting(in);
  const Token& token = in.peek();
  const Location& at = token.at;
  const auto length = static_cast<int>(std::clamp<size_t>(utf8_length(token.text), 1, kLongestString));
  switch (token.kind) {
    case Token::Number: return literal(type_of_number(token.text), in.take().text, at);
    case Token::String: return literal(Type::varchar(length), in.take().text, at);
    case Token::Binary: return literal({Type::Varbinary, static_cast<int>(token.text.size())}, in.take().text, at);
    default: break;
  }
  if (in.is("(")) return parse_bracketed(in, at);
  if (in.accept("NULL")) return literal(Type::Null, "", at);
  if (in.is_any({"TRUE", "FALSE", "UNKNOWN"})) return literal(Type::Boolean, in.take().text, at);
  if (in.accept("CASE")) return parse_case(in, at);
  if (in.is("EXISTS") && in.is("(", 1)) {
    in.take();
    return call_of("EXISTS", at, parse_subquery(in));
  }
  const bool string_follows = in.peek(1).kind == Token::String;
  if (in.is("INTERVAL") && (string_follows || in.peek(1).kind == Token::Number || in.is_any({"-", "+"}, 1))) {
    in.take();
    return parse_interval_literal(in, at);
  }
  if (string_follows && in.is_any({"DATE", "TIME", "TIMESTAMP"})) {
    Type type = parse_type(in);
    return literal(std::move(type), in.take().text, at);
  }
  if (string_follows && token.kind == Token::Word) {
    constexpr std::array<std::string_view, 4> kTypedLiterals{"INTERVAL", "DATE", "TIME", "TIMESTAMP"};
    if (const auto meant = nearest_word(token.text, kTypedLiterals)) {
      fail_at(at, "{} is not a keyword; did you mean {}?", token.text, *meant);
    }
  }
  if (!in.is("(", 1) && in.is_any({"CURRENT_TIMESTAMP", "CURRENT_TIME", "CURRENT_DATE", "LOCALTIMESTAMP", "LOCALTIME",
                                   "CURRENT_ROW_TIMESTAMP"})) {
    return call_of(in.take().text, at);
  }
  return parse_name_or_call(in, at);
}

}  // namespace lagline::sql
