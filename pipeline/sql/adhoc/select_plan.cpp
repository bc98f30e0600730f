#include "pipeline/sql/adhoc/select_plan.h"

#include <algorithm>

#include "formats/numeral.h"
#include "formats/text.h"
#include "pipeline/sql/adhoc/term_functions.h"
#include "pipeline/sql/plan/binder.h"

namespace lagline::sql {
namespace {

using ast::Expression;

constexpr std::string_view kInputName = "INPUT";

bool is_aggregate_call(const Expression& e) { return e.kind == Expression::Call && find_aggregate(e.text) != nullptr; }

bool has_aggregate(const Expression& e) {
  return is_aggregate_call(e) || std::ranges::any_of(e.arguments, has_aggregate);
}

/// Names in another letter case are the same field, unless a record has both.
enum class LetterCase { Counts, MayDiffer };

bool is_same_expression(const Expression& a, const Expression& b, LetterCase letter_case) {
  if (a.kind != b.kind) return false;
  if (a.kind == Expression::Name)
    return a.is_quoted || b.is_quoted || letter_case == LetterCase::Counts ? a.text == b.text : a.parts == b.parts;
  const auto is_same = [&](const Expression& x, const Expression& y) { return is_same_expression(x, y, letter_case); };
  return a.text == b.text && a.type.to_string() == b.type.to_string() && a.distinct == b.distinct &&
         a.ignore_nulls == b.ignore_nulls && a.from_last == b.from_last && !a.over && !b.over && a.query == b.query &&
         std::ranges::equal(a.arguments, b.arguments, is_same);
}

[[noreturn]] void refuse_in_ad_hoc(const Location& at, std::string_view what) {
  fail_at(at, "{} needs SQL in a file; -e takes one plain SELECT from input", what);
}

void check_shape(const ast::Query& query) {
  if (query.kind != ast::Query::Select) refuse_in_ad_hoc(query.at, "a set operation");
  const ast::Source& from = *query.from;
  if (from.kind != ast::Source::Named) refuse_in_ad_hoc(from.at, "a join, a subquery or a set operation");
  if (!equal_ignoring_case(from.name, kInputName))
    fail_at(from.at, "write FROM input; --input or --stream says what that is");
  if (from.over || !query.windows.empty() || query.stagger || query.within) refuse_in_ad_hoc(query.at, "a window");
  if (!from.alias.empty()) fail_at(from.at, "input takes no alias; name its fields alone");
}

Term literal_term(const Expression& literal) {
  // Integers compute in 64 bits, and a longer one keeps its digits.
  if (literal.type.kind == Type::Double && is_whole_number(literal.text))
    return Term::dynamic(Expr::of_constant(Value::numeral(literal.text), {}));
  const Expr value = bind_literal(literal);
  return {value.type.is_integer() ? value.cast_to(Type::BigInt) : value};
}

class SelectBinder {
 public:
  SelectBinder(const ast::Query& query, bool has_rowtime, Instant today, SelectPlan& plan)
      : query_(query), has_rowtime_(has_rowtime), today_(today), plan_(plan) {}

  void bind_all() {
    plan_.is_grouped = !query_.group_by.empty() || query_.having ||
                       std::ranges::any_of(query_.items, has_aggregate, &ast::SelectItem::expression) ||
                       std::ranges::any_of(query_.order_by, has_aggregate, &ast::OrderKey::expression);
    if (query_.where) plan_.where = condition("WHERE", bind(*query_.where, "WHERE"));
    for (const Expression& written : query_.group_by) {
      const Expression* item = item_for(written);
      // In SELECT MAX(ms) AS ms ... GROUP BY ms, only the field can be meant.
      keys_.push_back(item != nullptr && (written.kind != Expression::Name || !has_aggregate(*item)) ? item : &written);
      plan_.keys.push_back(bind(*keys_.back(), "GROUP BY"));
    }
    for (const ast::SelectItem& item : query_.items) add_item(item);
    if (query_.having) plan_.having = condition("HAVING", bind_result(with_aliases(*query_.having)));
    for (const ast::OrderKey& key : query_.order_by) add_sort_key(key);
  }

 private:
  /// What a clause makes of an expression; nothing to have it bound from its parts.
  using Resolve = std::function<std::optional<Term>(const Expression&)>;

  static Expr condition(const char* clause, const Term& term) { return Call{clause, {term.as_boolean()}}.boolean(0); }

  void add_item(const ast::SelectItem& item) {
    const Expression& value = item.expression;
    if (value.kind == Expression::Star) {
      if (!value.parts.empty()) fail_at(value.at, "select {} for the whole object, or name its fields", value.text);
      if (plan_.is_grouped) fail_at(value.at, "* cannot be grouped; select the keys and aggregates");
      if (plan_.selects_whole_records()) fail_at(value.at, "* is selected already");
      return plan_.items.push_back({});
    }
    const std::string& name = !item.alias.empty()              ? item.alias
                              : value.kind == Expression::Name ? value.text
                                                               : item.written;
    if (std::ranges::count(plan_.items, name, &SelectPlan::Item::name) > 0)
      fail_at(value.at, "two columns are named {}; give each its own name with AS", printable(name));
    plan_.items.push_back({name, bind_result(value)});
  }

  void add_sort_key(const ast::OrderKey& key) {
    const Expression* item = item_for(key.expression);
    const Expression value = item != nullptr ? *item : with_aliases(key.expression);
    if (query_.distinct && !is_selected(value) && !plan_.selects_whole_records())
      fail_at(key.expression.at, "with DISTINCT, ORDER BY takes only what is selected");
    plan_.order.push_back({bind_result(value), key.descending, key.nulls_first.value_or(!key.descending)});
  }

  [[nodiscard]] bool is_selected(const Expression& value) const {
    return std::ranges::any_of(query_.items, [&](const auto& item) {
      return is_same_expression(item.expression, value, LetterCase::MayDiffer);
    });
  }

  [[nodiscard]] const Expression* aliased_as(const Expression& name) const {
    if (name.kind != Expression::Name) return nullptr;
    auto found = std::ranges::find(query_.items, name.text, &ast::SelectItem::alias);
    if (found == query_.items.end() && !name.is_quoted) {
      found = std::ranges::find_if(query_.items,
                                   [&](const auto& item) { return equal_ignoring_case(item.alias, name.text); });
    }
    return found == query_.items.end() ? nullptr : &found->expression;
  }

  /// The select item that a position or an alias stands for, if `key` is one.
  [[nodiscard]] const Expression* item_for(const Expression& key) const {
    if (key.kind != Expression::Literal) return aliased_as(key);
    if (!key.type.is_integer()) fail_at(key.at, "this is a constant; a name stands bare or in double quotes");
    const int64_t position = *parse_integer(key.text);
    if (position < 1 || position > std::ssize(query_.items))
      fail_at(key.at, "there is no select item number {}", position);
    if (std::any_of(query_.items.begin(), query_.items.begin() + position,
                    [](const auto& item) { return item.expression.kind == Expression::Star; })) {
      fail_at(key.at, "the fields of * have no positions; name the field");
    }
    return &query_.items[position - 1].expression;
  }

  /// An alias hides a field of its name, except in an aggregate and in a repeat of a select item.
  [[nodiscard]] Expression with_aliases(Expression expression) const {
    if (const Expression* item = aliased_as(expression)) return *item;
    if (is_aggregate_call(expression) || is_selected(expression)) return expression;
    for (Expression& argument : expression.arguments) argument = with_aliases(std::move(argument));
    return expression;
  }

  /// Over an input row.
  Term bind(const Expression& expression, std::string_view clause) {
    return bind_with(expression, [&](const Expression& each) -> std::optional<Term> {
      if (is_aggregate_call(each))
        fail("{} cannot stand in {}{}", each.text, clause, clause == "WHERE" ? "; test it in HAVING" : "");
      if (each.kind != Expression::Name) return std::nullopt;
      const bool names_rowtime = !each.is_quoted && equal_ignoring_case(each.text, kRowtime);
      return has_rowtime_ && names_rowtime ? Term{Expr::of_rowtime()} : plan_.fields.add(each);
    });
  }

  /// Over a group's row, if there are groups.
  Term bind_result(const Expression& expression) {
    if (!plan_.is_grouped) return bind(expression, "the select list");
    return bind_with(expression, [&](const Expression& each) -> std::optional<Term> {
      for (const LetterCase letter_case : {LetterCase::Counts, LetterCase::MayDiffer}) {
        for (size_t i = 0; i < keys_.size() && each.kind != Expression::Literal; ++i) {
          if (is_same_expression(each, *keys_[i], letter_case)) return plan_.keys[i].as_column(i);
        }
      }
      if (is_aggregate_call(each)) return bind_aggregate(each);
      if (each.kind != Expression::Name) return std::nullopt;
      fail("{} can differ within a group; add it to GROUP BY, or put it in an aggregate such as MIN",
           printable(each.text));
    });
  }

  Term bind_aggregate(const Expression& call) {
    for (const auto& [known, result] : aggregates_) {
      if (is_same_expression(known, call, LetterCase::Counts)) return result;
    }
    std::vector<Term> arguments;
    for (const Expression& argument : call.arguments) {
      const bool counts_rows = call.text == "COUNT" && argument.kind == Expression::Star && argument.parts.empty();
      arguments.push_back(counts_rows ? Term{Expr::of_constant(Value::boolean(true), Type::Boolean)}
                                      : bind(argument, "another aggregate"));
    }
    TermAggregate bound = aggregate_terms(call, arguments, plan_.keys.size() + plan_.aggregates.size());
    plan_.aggregates.push_back(std::move(bound.aggregate));
    return aggregates_.emplace_back(call, std::move(bound.result)).second;
  }

  Term bind_with(const Expression& expression, const Resolve& resolve) {
    return located_at(expression.at, [&] {
      if (expression.over) refuse_in_ad_hoc(expression.at, "OVER");
      std::optional<Term> term = resolve(expression);
      if (!term) term = bind_parts(expression, resolve);
      term->expr.at = expression.at;
      return *term;
    });
  }

  Term bind_parts(const Expression& expression, const Resolve& resolve) {
    switch (expression.kind) {
      case Expression::Literal: return literal_term(expression);
      case Expression::Keyword: return {Expr::of_constant(Value::text(expression.text), Type::varchar())};
      case Expression::Cast: return {bind_with(expression.arguments.front(), resolve).cast_to(expression.type)};
      case Expression::Star: fail("* can stand only as a whole select item, or in COUNT(*)");
      case Expression::Call: break;
      default: refuse_in_ad_hoc(expression.at, "a subquery");
    }
    if (expression.distinct || expression.ignore_nulls)
      fail("{} is not an aggregate, and takes neither DISTINCT nor IGNORE NULLS", expression.text);
    std::vector<Term> arguments;
    for (const Expression& argument : expression.arguments) arguments.push_back(bind_with(argument, resolve));
    return apply_to_terms(expression.text, arguments, today_);
  }

  const ast::Query& query_;
  const bool has_rowtime_;
  const Instant today_;
  SelectPlan& plan_;
  std::vector<const Expression*> keys_;
  std::vector<std::pair<Expression, Term>> aggregates_;
};

}  // namespace

SelectPlan::SelectPlan(const ast::Query& query, bool has_rowtime, Instant today)
    : distinct(query.distinct), limit(query.limit.value_or(UINT64_MAX)) {
  check_shape(query);
  try {
    SelectBinder(query, has_rowtime, today, *this).bind_all();
  } catch (const RowError& error) {
    throw Error(query.at, error.message);
  }
}

bool SelectPlan::selects_whole_records() const {
  return std::ranges::any_of(items, [](const Item& item) { return !item.value; });
}

}  // namespace lagline::sql
