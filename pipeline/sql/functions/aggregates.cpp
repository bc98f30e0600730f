#include <algorithm>
#include <cmath>

#include "formats/packed.h"
#include "pipeline/sql/functions/fold.h"
#include "pipeline/sql/values/casts.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

struct Count {
  struct State {
    int64_t count;

    [[nodiscard]] bool is_possible() const { return is_row_count(count); }
  };

  static State lift(const Value& value, int64_t /*time*/) { return {value.is_null() ? 0 : 1}; }
  static void merge(State& older, const State& newer) { older.count += newer.count; }
  static Value finish(const State& state) { return Value::integer(state.count); }
};

/// SUM and AVG.
template <class Number>
struct Total {
  struct [[gnu::packed]] State {
    Number sum;
    int64_t count;

    [[nodiscard]] bool is_possible() const {
      const auto most = static_cast<Number>(Int128{count} << 63);
      return is_row_count(count) && (std::is_floating_point_v<Number> || (sum >= -most && sum <= most));
    }
  };

  Type type;
  bool mean;

  static State lift(const Value& value, int64_t /*time*/) {
    if (value.is_null()) return {};
    return {value.is_real() ? static_cast<Number>(value.as_real()) : static_cast<Number>(value.as_integer()), 1};
  }
  static void merge(State& older, const State& newer) { older = {older.sum + newer.sum, older.count + newer.count}; }
  [[nodiscard]] Value finish(const State& state) const { return total_of(state.sum, state.count, mean, type); }
};

/// SUM and AVG with a wide result.
struct WideTotal {
  struct State {
    Exact sum;  // in units of the type
    int64_t count = 0;

    /// A whole sum is saved as Total's is. The complement of the count says that a scale follows.
    void save(ByteWriter& out) const {
      save_state(out, Total<Int128>::State{sum.units, sum.scale == 0 ? count : ~count});
      if (sum.scale != 0) out.signed_varint(sum.scale);
    }
    void restore(ByteReader& in, const Type& /*argument*/) {
      const auto saved = in.fixed<Total<Int128>::State>();
      sum = {saved.sum, saved.count < 0 ? static_cast<int>(in.signed_within(-100, 100)) : 0};
      count = saved.count < 0 ? ~saved.count : saved.count;
      if (!is_row_count(count) || sum.units > power_of_ten(36) || sum.units < -power_of_ten(36))
        ByteReader::malformed();
    }
    static size_t text_size() { return 0; }
  };

  Type type;
  bool mean;

  static State lift(const Value& value, int64_t /*time*/) {
    return value.is_null() ? State{} : State{Exact::units_of(value), 1};
  }
  static void merge(State& older, const State& newer) { older = {older.sum + newer.sum, older.count + newer.count}; }
  [[nodiscard]] Value finish(const State& state, Arena& arena) const {
    return total_of(state.sum, state.count, mean, type, arena);
  }
};

/// VAR and STDDEV, by Chan's rule for merging, which does not cancel as a sum of squares does.
struct Variance {
  struct State {
    double count;
    double mean;
    double squares;

    [[nodiscard]] bool is_possible() const { return count >= 0; }
  };

  bool of_sample;
  bool root;

  static State lift(const Value& value, int64_t /*time*/) {
    return value.is_null() ? State{} : State{1, value.as_real(), 0};
  }
  static void merge(State& older, const State& newer) {
    if (newer.count == 0) return;
    const double count = older.count + newer.count;
    const double gap = newer.mean - older.mean;
    older = {count, older.mean + gap * (newer.count / count),
             older.squares + newer.squares + older.count * newer.count / count * gap * gap};
  }
  [[nodiscard]] Value finish(const State& state) const {
    const double freedom = state.count - (of_sample ? 1 : 0);
    if (freedom <= 0) return {};
    return fit_approximate(root ? std::sqrt(state.squares / freedom) : state.squares / freedom, Type::Double);
  }
};

struct DecayingMean {
  struct State {
    double sum;
    double weight;
    int64_t time;  // at which a row would weigh 1

    [[nodiscard]] bool is_possible() const { return is_time(time); }
  };

  double half_life;

  static State lift(const Value& value, int64_t time) {
    return value.is_null() ? State{} : State{value.as_real(), 1, time};
  }
  void merge(State& older, const State& newer) const {
    if (newer.weight == 0) return;
    // The newer one has the earlier time only if the clock went back between them.
    const auto age = static_cast<double>(std::max<int64_t>(newer.time - older.time, 0));
    const double decay = older.weight == 0 ? 0 : std::exp2(-age / half_life);
    older = {older.sum * decay + newer.sum, older.weight * decay + newer.weight, newer.time};
  }
  static Value finish(const State& state) {
    return state.weight == 0 ? Value() : fit_approximate(state.sum / state.weight, Type::Double);
  }
};

/// Keeps one of the values: MIN, MAX, FIRST_VALUE, LAST_VALUE, and ANY and EVERY as the MAX and MIN of booleans.
struct SelectedValue {
  enum Rule { Least, Greatest, First, Last };
  struct State : HeldValue {
    bool any = false;

    void save(ByteWriter& out) const {
      out.varint(any ? 1 : 0);
      HeldValue::save(out);
    }
    void restore(ByteReader& in, const Type& type) {
      any = in.varint() != 0;
      HeldValue::restore(in, type);
    }
  };

  Rule rule;
  bool ignore_nulls;

  [[nodiscard]] State lift(const Value& value, int64_t /*time*/) const {
    return {HeldValue(value), !ignore_nulls || !value.is_null()};
  }
  void merge(State& older, const State& newer) const {
    if (newer.any && changes(older, newer.get())) older = newer;
  }
  [[nodiscard]] bool changes(const State& state, const Value& value) const {
    if (!state.any || rule == Last) return true;
    const int order = rule == First ? 0 : compare(value, state.get());
    return rule == Least ? order < 0 : order > 0;
  }
  static Value finish(const State& state) { return state.get(); }
};

Aggregate count(const AggregateCall& call) {
  return call.distinct ? bind_distinct(call, call[0], Type::BigInt) : aggregate_of(Count{}, call[0], Type::BigInt);
}

Aggregate sum_or_mean(const AggregateCall& call) {
  const bool mean = call.name == "AVG";
  const Expr argument = call.number(0);
  Type type = argument.type;
  if (!mean && type.is_integer()) type = Type::BigInt;
  if (!mean && type.kind == Type::Decimal) type.precision = kMaxDecimalDigits;
  if (mean && type.kind == Type::Decimal && type.scale < kFewestDecimalsOfQuotient)
    type = type.widened(kFewestDecimalsOfQuotient);
  if (call.distinct) return bind_distinct(call, argument, type);
  if (type.is_wide()) return aggregate_of(WideTotal{type, mean}, argument, type);
  return type.is_exact() ? aggregate_of(Total<Int128>{type, mean}, argument, type)
                         : aggregate_of(Total<double>{type, mean}, argument, type);
}

void refuse_distinct(const AggregateCall& call) {
  if (call.distinct) fail("DISTINCT is not supported in {}; it is in COUNT, SUM and AVG", call.name);
}

Aggregate spread(const AggregateCall& call) {
  refuse_distinct(call);
  return aggregate_of(Variance{!call.name.ends_with("POP"), call.name.starts_with("STDDEV")}, call.real(0),
                      Type::Double);
}

Aggregate decaying_mean(const AggregateCall& call) {
  refuse_distinct(call);
  if (call.constant_millis(1) == 0) fail_at(call[1].at, "the half-life must be above zero");
  return aggregate_of(DecayingMean{static_cast<double>(call.constant_millis(1))}, call.real(0), Type::Double);
}

template <SelectedValue::Rule kRule>
Aggregate choice(const AggregateCall& call) {
  if (kRule >= SelectedValue::First) refuse_distinct(call);
  return aggregate_of(SelectedValue{kRule, kRule < SelectedValue::First || call.ignore_nulls}, call[0], call[0].type);
}

Aggregate any_or_every(const AggregateCall& call) {
  return aggregate_of(SelectedValue{call.name == "EVERY" ? SelectedValue::Least : SelectedValue::Greatest, true},
                      call.boolean(0), Type::Boolean);
}

template <Aggregate (*kBind)(const AggregateCall&)>
Aggregate without_distinct(const AggregateCall& call) {
  refuse_distinct(call);
  return kBind(call);
}

constexpr AggregateFunction kAggregates[] = {
    {"COUNT", 1, 1, count},
    {"SUM", 1, 1, sum_or_mean},
    {"AVG", 1, 1, sum_or_mean},
    {"MIN", 1, 1, choice<SelectedValue::Least>},
    {"MAX", 1, 1, choice<SelectedValue::Greatest>},
    {"FIRST_VALUE", 1, 1, choice<SelectedValue::First>},
    {"LAST_VALUE", 1, 1, choice<SelectedValue::Last>},
    {"ANY", 1, 1, any_or_every},
    {"EVERY", 1, 1, any_or_every},
    {"VAR_POP", 1, 1, spread},
    {"VAR_SAMP", 1, 1, spread},
    {"STDDEV_POP", 1, 1, spread},
    {"STDDEV_SAMP", 1, 1, spread},
    {"STDDEV", 1, 1, spread},
    {"EXP_AVG", 2, 2, decaying_mean},
    {"APPROX_PERCENTILE", 2, 2, without_distinct<bind_percentile>},
    {"NTH_VALUE", 2, 2, without_distinct<bind_nth_value>},
    {"LAG", 1, 3, without_distinct<bind_lag>, true},
};

}  // namespace

std::span<const AggregateFunction> aggregate_functions() { return kAggregates; }

const AggregateFunction* find_aggregate(std::string_view name) {
  const auto* const found = std::ranges::find(kAggregates, name, &AggregateFunction::name);
  return found == std::end(kAggregates) ? nullptr : found;
}

Value total_of(Int128 sum, int64_t count, bool mean, const Type& type) {
  if (count == 0) return {};
  return fit(!mean ? sum : type.is_integer() ? sum / count : divide_rounding(sum, count), type);
}

Value total_of(const Exact& sum, int64_t count, bool mean, const Type& type, Arena& arena) {
  const Exact total{sum.units, sum.scale + type.scale};
  return count == 0 ? Value() : (mean ? total / Exact{count} : total).as(type, arena);
}

Value total_of(double sum, int64_t count, bool mean, const Type& type) {
  return count == 0 ? Value() : fit_approximate(mean ? sum / static_cast<double>(count) : sum, type);
}

void HeldValue::save(ByteWriter& out) const { pack(out, get()); }

void HeldValue::restore(ByteReader& in, const Type& type) {
  Arena unused;
  const Value value = unpack(in, unused);
  if (!is_of_type(value, type)) ByteReader::malformed();
  *this = HeldValue(value);
}

}  // namespace lagline::sql
