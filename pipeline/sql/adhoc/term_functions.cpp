#include "pipeline/sql/adhoc/term_functions.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/adhoc/field_value.h"
#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

using Terms = std::vector<Term>;
using Conversion = Expr (Term::*)() const;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool any_is_dynamic(std::span<const Term> terms) { return std::ranges::any_of(terms, &Term::is_dynamic); }

bool any_is_of_time(std::span<const Term> terms) {
  return std::ranges::any_of(
      terms, [](const Term& each) { return each.expr.type.is_datetime() || each.expr.type.kind == Type::Interval; });
}

/// What a function makes of a dynamic argument.
Conversion conversion_for(std::string_view name, size_t index, const Terms& all) {
  if (is_among(name, {"AND", "OR", "NOT", "IS TRUE", "IS FALSE"})) return &Term::as_boolean;
  if (name == "IS NULL") return &Term::as_dynamic;
  if (is_among(name, {"*", "/", "EXP", "LN", "LOG10", "SQRT", "POWER"})) return &Term::as_real;
  if (is_among(name, {"+", "-", "FLOOR", "CEIL", "CEILING", "EXTRACT", "UNIX_TIMESTAMP", "TSDIFF", "MONTHS APART"}) ||
      name.starts_with("PERIOD") || (name.ends_with("_TO_CHAR") && index == 1) ||
      (name == "STEP" && any_is_of_time(all))) {
    return &Term::as_timestamp;
  }
  const bool is_position = (is_among(name, {"SUBSTRING", "SUBSTRING FROM"}) && index > 0) ||
                           (name == "OVERLAY" && index > 1) || (name == "REGEX_REPLACE" && index > 2);
  return is_position || is_among(name, {"MOD", "STEP", "TO_TIMESTAMP"}) ? &Term::as_integer : &Term::as_text;
}

/// Whether its result is an integer or not as its arguments are.
bool is_arithmetic(std::string_view name, const Terms& arguments) {
  if (is_among(name, {"FLOOR", "CEIL", "CEILING"})) return arguments.size() == 1;
  return is_among(name, {"+", "-", "*", "/", "NEGATE", "ABS", "ROUND"}) && !any_is_of_time(arguments);
}

/// Binds the function twice, for integers and for doubles, and chooses between them for each row. A quotient always
/// keeps its fraction, so that it does not depend on whether a record wrote 5 or 5.0.
Term arithmetic(const Function& function, const Terms& arguments) {
  const std::string name(function.name);
  std::vector<Expr> numbers;
  std::array<Call, 2> calls{Call{name}, Call{name}};
  for (const Term& argument : arguments) {
    const size_t index = numbers.size();
    const bool is_places = name == "ROUND" && index == 1;
    const Term checked = argument.is_dynamic ? argument : Term{Call{name, {argument.expr}}.number(0)};
    numbers.push_back(is_places ? Call{name, {checked.as_integer()}}.integer(0)
                                : Term{checked.as_dynamic(), true, checked.field}.as_number());
    calls[0].arguments.push_back(Expr::of_column(index, Type::BigInt));
    calls[1].arguments.push_back(Expr::of_column(index, is_places ? Type::BigInt : Type::Double));
  }
  const auto evaluate = [numbers, on_integers = function.bind(calls[0]), on_reals = function.bind(calls[1]),
                         divides = name == "/",
                         reals = name == "ROUND" ? size_t{1} : numbers.size()](const Row& row, Context& context) {
    std::array<Value, 2> values;
    bool are_integers = true;
    for (size_t i = 0; i < numbers.size(); ++i) {
      values[i] = numbers[i](row, context);
      if (values[i].is_null()) return Value();
      are_integers = are_integers && values[i].is_integer();
    }
    if (are_integers && !divides) return on_integers({row.time, values}, context);
    for (size_t i = 0; i < reals; ++i) values[i] = Value::real(as_double(values[i]));
    return tidy_number(on_reals({row.time, values}, context).as_real());
  };
  return Term::dynamic({dynamic_type(), numbers, evaluate});
}

/// Gives terms that a function chooses between one type, and says whether that is the dynamic one.
bool unify_terms(std::span<Term* const> choices) {
  if (std::ranges::none_of(choices, &Term::is_dynamic)) return false;
  const bool are_times = std::ranges::any_of(choices, [](const Term* each) { return each->expr.type.is_datetime(); });
  for (Term* each : choices) *each = {are_times ? each->as_timestamp() : each->as_dynamic()};
  return !are_times;
}

/// CASE or COALESCE.
Term choice_of(const std::string& name, Terms arguments) {
  std::vector<Term*> results;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (name == "CASE" && i % 2 == 0 && i + 1 < arguments.size()) {
      arguments[i] = {arguments[i].as_boolean()};
    } else {
      results.push_back(&arguments[i]);
    }
  }
  const bool is_dynamic = unify_terms(results);
  std::vector<Expr> operands;
  for (const Term& argument : arguments) operands.push_back(argument.expr);
  return {apply_function(name, std::move(operands)), is_dynamic};
}

Term connect(const std::string& connective, const Term& a, const Term& b) {
  return {apply_function(connective, {a.expr, b.expr})};
}

/// As a balanced tree, so that a long list does not nest deep.
Term equals_any(const Term& subject, std::span<const Term> candidates) {
  if (candidates.size() == 1) return compare_terms("=", subject, candidates.front());
  const size_t half = candidates.size() / 2;
  return connect("OR", equals_any(subject, candidates.first(half)), equals_any(subject, candidates.subspan(half)));
}

/// The forms that compare their arguments, built from comparisons of two.
std::optional<Term> comparing_form(const std::string& name, const Terms& all) {
  const auto within = [&](size_t low, size_t high) {
    return connect("AND", compare_terms(">=", all[0], all[low]), compare_terms("<=", all[0], all[high]));
  };
  if (is_among(name, {"=", "<>", "<", "<=", ">", ">="})) return compare_terms(name, all[0], all[1]);
  if (name == "BETWEEN") return within(1, 2);
  if (name == "BETWEEN SYMMETRIC") return connect("OR", within(1, 2), within(2, 1));
  if (name == "IN") return equals_any(all[0], std::span(all).subspan(1));
  if (name == "NULLIF")
    return choice_of("CASE", {compare_terms("=", all[0], all[1]), {Expr::of_constant({}, Type::Null)}, all[0]});
  if (name == "IS DISTINCT FROM") {
    const auto is_null = [&](size_t index) { return apply_function("IS NULL", {all[index].expr}); };
    return choice_of("COALESCE",
                     {compare_terms("<>", all[0], all[1]), {apply_function("<>", {is_null(0), is_null(1)})}});
  }
  if (name != "CASE OF") return std::nullopt;
  Terms searched(all.begin() + 1, all.end());
  for (size_t i = 0; i + 1 < searched.size(); i += 2) searched[i] = compare_terms("=", all[0], searched[i]);
  return choice_of("CASE", std::move(searched));
}

/// The dialect cuts the text that it makes, and a search in what is left could miss.
Expr refusing_cut_text(const std::string& name, const Expr& text) {
  const auto check = [name](const Value& value) {
    if (value.as_text().size() >= kLongestString && utf8_length(value.as_text()) == kLongestString)
      fail_row(kArgumentError, "the result of {} must be shorter than {} characters", name, kLongestString);
    return value;
  };
  return strict(text.type, check, text);
}

Term is_number(const Terms& arguments) {
  Call{"IS_NUMBER", std::vector<Expr>(arguments.size())}.check_count(1, 1);
  const Expr subject = arguments.front().as_dynamic();
  return {{Type::Boolean, std::span(&subject, 1), [subject](const Row& row, Context& context) {
             return Value::boolean(number_in(subject(row, context)).has_value());
           }}};
}

}  // namespace

Term apply_to_terms(const std::string& name, const std::vector<Term>& arguments, Instant today) {
  if (name == "IS_NUMBER") return is_number(arguments);
  if (name == "ROW") fail("a list in brackets cannot be compared here; compare its members one by one");
  const Function* function = find_function(name);
  if (function == nullptr) refuse_unknown_function(name, {});
  Call call{name, std::vector<Expr>(arguments.size()), today};
  call.check_count(function->fewest_arguments, function->most_arguments);

  const bool is_dynamic = any_is_dynamic(arguments);
  if (is_arithmetic(name, arguments) && (is_dynamic || name == "/")) return arithmetic(*function, arguments);
  if (name == "CASE" || name == "COALESCE") return choice_of(name, arguments);
  if (const auto result = is_dynamic ? comparing_form(name, arguments) : std::nullopt) return *result;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Conversion convert = conversion_for(name, i, arguments);
    Term argument = arguments[i];
    if (argument.is_dynamic && convert == &Term::as_integer && name == "STEP" && i == 0)
      argument = apply_to_terms("FLOOR", {argument}, today);
    call.arguments[i] = argument.is_dynamic ? (argument.*convert)() : argument.expr;
  }
  const Expr result = function->bind(call);
  if (result.type.kind == Type::Record) fail("{} gives several columns, and so needs SQL in a file", name);
  return {result.type.is_string() ? refusing_cut_text(name, result) : result};
}

}  // namespace lagline::sql
