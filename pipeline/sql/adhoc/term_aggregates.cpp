// Aggregates of dynamic values. Most are the dialect's own, over values that are wrapped in text.
#include "formats/packed.h"
#include "pipeline/sql/adhoc/field_value.h"
#include "pipeline/sql/adhoc/term_functions.h"
#include "pipeline/sql/functions/fold.h"

namespace lagline::sql {
namespace {

/// SUM and AVG, which are exact for as long as the numbers are integers.
struct MixedTotal {
  struct [[gnu::packed]] State {
    Int128 integers;
    double reals;
    int64_t count;

    [[nodiscard]] bool is_possible() const { return is_row_count(count); }
  };

  bool mean;

  static State lift(const Value& value, int64_t /*time*/) {
    return value.is_null() ? State{} : value.is_real() ? State{0, value.as_real(), 1} : State{value.as_integer(), 0, 1};
  }
  static void merge(State& older, const State& newer) {
    older = {older.integers + newer.integers, older.reals + newer.reals, older.count + newer.count};
  }
  [[nodiscard]] Value finish(const State& state, Arena& arena) const {
    if (state.count == 0) return {};
    const int64_t divisor = mean ? state.count : 1;
    if (state.reals == 0 && state.integers % divisor == 0) return whole_number(state.integers / divisor, arena);
    const double sum = static_cast<double>(state.integers) + state.reals;
    return tidy_number(total_of(sum, state.count, mean, Type::Double).as_real());
  }
};

Expr as_group_key(const Expr& value) {
  const auto compute = [key = std::make_shared<ByteWriter>()](const Value& each, Arena& arena) {
    key->clear();
    append_group_key(*key, each, arena);
    return Value::text(arena.copy(key->view()));
  };
  return strict(Type::varchar(), compute, value);
}

/// Text that sorts as the value does, and from which unwrapped() gets it back: its sort key, itself, and its size.
Expr wrapped(const Expr& value) {
  const auto compute = [key = std::make_shared<std::string>(), out = std::make_shared<ByteWriter>()](const Value& each,
                                                                                                     Arena& arena) {
    key->clear();
    append_sort_key(*key, each);
    out->clear();
    out->raw(*key);
    pack(*out, each);
    out->fixed(static_cast<uint32_t>(out->view().size() - key->size()));
    return Value::text(arena.copy(out->view()));
  };
  return strict(Type::varchar(), compute, value);
}

Term unwrapped(const Expr& text) {
  const auto compute = [](const Value& each, Arena& arena) {
    const std::string_view bytes = each.as_text();
    const size_t end = bytes.size() - sizeof(uint32_t);
    const auto size = ByteReader(bytes.substr(end)).fixed<uint32_t>();
    ByteReader in(bytes.substr(end - size, size));
    return unpack(in, arena);
  };
  return Term::dynamic(strict(dynamic_type(), compute, text));
}

/// As a wide DECIMAL, which keeps long integers apart.
Expr as_exact(const Expr& number) {
  const Type type = Type(Type::Decimal, kMaxDecimalDigits).widened(kFewestDecimalsOfQuotient);
  const auto compute = [type](const Value& each, Arena& arena) {
    return (each.is_real() ? Exact::of(each.as_real()) : Exact{each.as_integer()}).as(type, arena);
  };
  return strict(type, compute, number);
}

}  // namespace

TermAggregate aggregate_terms(const ast::Expression& call, const std::vector<Term>& arguments, size_t column) {
  const std::string& name = call.text;
  const AggregateFunction& function = *find_aggregate(name);
  if (function.needs_over) fail("{} needs a window, and so SQL in a file", name);
  AggregateCall bound{{name}, call.distinct, call.ignore_nulls, call.from_last};
  for (const Term& argument : arguments) bound.arguments.push_back(argument.expr);
  bound.check_count(function.fewest_arguments, function.most_arguments);

  Term subject = arguments.front();
  // Unlike in a stream, the mean of integers keeps its fraction.
  if (name == "AVG" && !subject.is_dynamic) subject = Term::dynamic(Term{bound.number(0)}.as_dynamic());
  const bool is_total = subject.is_dynamic && (name == "SUM" || name == "AVG");
  if (is_total && !call.distinct) {
    return {aggregate_of(MixedTotal{name == "AVG"}, subject.as_number(), dynamic_type()),
            Term::dynamic(Expr::of_column(column, {}))};
  }
  const bool is_wrapped = subject.is_dynamic && (name == "MIN" || name == "MAX" || name.ends_with("_VALUE"));
  bound.arguments.front() = !subject.is_dynamic ? subject.expr
                            : is_total          ? as_exact(subject.as_number())
                            : is_wrapped        ? wrapped(subject.expr)
                            : name == "COUNT"   ? (call.distinct ? as_group_key(subject.expr) : subject.expr)
                            : name == "ANY" || name == "EVERY" ? subject.as_boolean()
                                                               : subject.as_real();
  const Aggregate aggregate = function.bind(bound);
  Expr result = Expr::of_column(column, aggregate.type);
  if (aggregate.finish) result = aggregate.finish(result);
  return {aggregate, is_wrapped ? unwrapped(result)
                     : is_total ? Term::dynamic(Term{result}.as_dynamic())
                                : Term{result}};
}

}  // namespace lagline::sql
