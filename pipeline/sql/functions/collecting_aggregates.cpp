// Aggregates that must remember values, not just a summary of them.
#include <bit>
#include <cmath>
#include <deque>
#include <map>

#include "pipeline/sql/functions/aggregate.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {
namespace {

constexpr size_t kTreeNodeSize = 48;

/// How often each value occurs among the rows.
class ValueCounts : public Accumulator {
 public:
  explicit ValueCounts(bool sliding) : sliding_(sliding) {}

  void add(const Value& value, int64_t /*time*/) override {
    const auto entry = value.is_null() ? counts_.end() : count_one(value);
    if (sliding_) in_order_.push_back(entry);
  }

  void remove_oldest() override {
    const auto entry = in_order_[oldest_++];
    if (2 * oldest_ >= in_order_.size())
      in_order_.erase(in_order_.begin(), in_order_.begin() + static_cast<ptrdiff_t>(std::exchange(oldest_, 0)));
    if (entry == counts_.end()) return;
    --total_;
    if (--entry->second > 0) return;
    distinct_changed(entry->first.get(), -1);
    text_bytes_ -= entry->first.text_size();
    counts_.erase(entry);
  }

  [[nodiscard]] bool can_remove(uint64_t rows) const override { return rows <= in_order_.size() - oldest_; }

  [[nodiscard]] size_t bytes() const override {
    return sizeof *this + text_bytes_ + counts_.size() * (kTreeNodeSize + sizeof(Counts::value_type)) +
           (in_order_.size() - oldest_) * 4 * sizeof(Counts::iterator);
  }

  void save(ByteWriter& out) const override {
    out.varint(sliding_ ? in_order_.size() - oldest_ : counts_.size());
    if (sliding_) {
      for (size_t i = oldest_; i < in_order_.size(); ++i)
        (in_order_[i] == counts_.end() ? HeldValue() : in_order_[i]->first).save(out);
      return;
    }
    for (const auto& [value, count] : counts_) {
      value.save(out);
      out.signed_varint(count);
    }
  }

  void restore(ByteReader& in, const Type& argument) override {
    HeldValue value;
    for (size_t left = in.count(); left > 0; --left) {
      value.restore(in, argument);
      if (sliding_) {
        add(value.get(), 0);
      } else {
        count_one(value.get(), in.signed_within(1, kMaxRowsSeen - total_));
      }
    }
  }

 protected:
  struct InOrder {
    bool operator()(const HeldValue& a, const HeldValue& b) const { return compare(a.get(), b.get()) < 0; }
  };
  using Counts = std::map<HeldValue, int64_t, InOrder>;

  /// A value has come for the first time (+1) or gone for the last (-1).
  virtual void distinct_changed(const Value& /*value*/, int /*sign*/) {}

  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] int64_t total() const { return total_; }

 private:
  Counts::iterator count_one(const Value& value, int64_t times = 1) {
    const auto [entry, is_new] = counts_.try_emplace(HeldValue(value), 0);
    if (is_new) {
      text_bytes_ += entry->first.text_size();
      distinct_changed(value, 1);
    }
    entry->second += times;
    total_ += times;
    return entry;
  }

  const bool sliding_;
  Counts counts_;
  std::vector<Counts::iterator> in_order_;  // a queue from oldest_ on; end() stands for NULL
  size_t oldest_ = 0;
  int64_t total_ = 0;
  size_t text_bytes_ = 0;
};

class Distinct final : public ValueCounts {
 public:
  enum Wanted { Count, Sum, Mean };

  Distinct(bool sliding, Wanted wanted, Type type) : ValueCounts(sliding), wanted_(wanted), type_(std::move(type)) {}

  [[nodiscard]] Value result(Arena& arena) const override {
    if (wanted_ == Count) return Value::integer(std::ssize(counts()));
    if (type_.is_wide()) return total_of(wide_sum(), std::ssize(counts()), wanted_ == Mean, type_, arena);
    if (type_.is_exact()) return total_of(exact_sum_, std::ssize(counts()), wanted_ == Mean, type_);
    // Summed again each time, because subtracting the removed values would leave rounding errors.
    double sum = 0;
    for (const auto& entry : counts()) sum += entry.first.get().as_real();
    return total_of(sum, std::ssize(counts()), wanted_ == Mean, type_);
  }

 private:
  [[nodiscard]] Exact wide_sum() const {
    Exact sum{exact_sum_};
    if (numerals_ == 0) return sum;
    for (const auto& entry : counts()) {
      if (!entry.first.get().is_integer()) sum = sum + Exact::units_of(entry.first.get());
    }
    return sum;
  }

  void distinct_changed(const Value& value, int sign) override {
    if (value.kind() == Value::Kind::Numeral) numerals_ += sign;
    if (value.is_integer()) exact_sum_ += Int128{value.as_integer()} * sign;
  }

  const Wanted wanted_;
  const Type type_;
  Int128 exact_sum_ = 0;
  int64_t numerals_ = 0;
};

class Percentile final : public ValueCounts {
 public:
  Percentile(bool sliding, double fraction) : ValueCounts(sliding), fraction_(fraction) {}

  [[nodiscard]] Value result(Arena& /*arena*/) const override {
    // 0.07 × 100 is slightly above 7 as a double, and must not round up to the 8th value.
    auto rank = static_cast<int64_t>(std::ceil(fraction_ * static_cast<double>(total()) * (1 - 1e-14)));
    for (const auto& [value, count] : counts()) {
      if ((rank -= count) <= 0) return value.get();
    }
    return {};
  }

 private:
  const double fraction_;
};

/// NTH_VALUE and LAG. The result is an array of the one value, or NULL if the frame does not reach that far.
class Positional final : public Accumulator {
 public:
  struct Rule {
    enum From { First, Last, CurrentRow } from;
    size_t offset;
    bool ignore_nulls;
  };

  Positional(bool sliding, Rule rule) : sliding_(sliding), rule_(rule) {}

  void add(const Value& value, int64_t /*time*/) override {
    const uint64_t number = added_++;
    if (value.is_null() && rule_.ignore_nulls) return;
    if (rule_.from == Rule::First && !sliding_ && rows_.size() > rule_.offset) return;
    text_bytes_ += rows_.emplace_back(number, HeldValue(value)).second.text_size();
    if (rule_.from != Rule::First && rows_.size() > rule_.offset + 1) drop_front();
  }

  void remove_oldest() override {
    if (!rows_.empty() && rows_.front().first == removed_) drop_front();
    ++removed_;
  }

  [[nodiscard]] Value result(Arena& arena) const override {
    const bool skipped_current = rule_.from == Rule::CurrentRow && (rows_.empty() || rows_.back().first + 1 != added_);
    const size_t offset = rule_.offset - (skipped_current ? 1 : 0);
    if (offset >= rows_.size()) return {};
    const Value value = rows_[rule_.from == Rule::First ? offset : rows_.size() - 1 - offset].second.get();
    return Value::array(arena.copy<Value>({&value, 1}));
  }

  [[nodiscard]] size_t bytes() const override {
    constexpr size_t kEmptyDeque = 576;
    return sizeof *this + kEmptyDeque + text_bytes_ + rows_.size() * sizeof rows_.front();
  }

  void save(ByteWriter& out) const override {
    for (const uint64_t number : {added_, removed_, rows_.size()}) out.varint(number);
    for (const auto& [number, value] : rows_) {
      out.varint(number);
      value.save(out);
    }
  }

  void restore(ByteReader& in, const Type& argument) override {
    added_ = in.varint();
    removed_ = in.varint();
    rows_.resize(in.count());
    for (auto& [number, value] : rows_) {
      number = in.varint();
      value.restore(in, argument);
      text_bytes_ += value.text_size();
    }
  }

 private:
  void drop_front() {
    text_bytes_ -= rows_.front().second.text_size();
    rows_.pop_front();
  }

  const bool sliding_;
  const Rule rule_;
  std::deque<std::pair<uint64_t, HeldValue>> rows_;
  uint64_t added_ = 0;
  uint64_t removed_ = 0;
  size_t text_bytes_ = 0;
};

Aggregate positional(const Expr& argument, Positional::Rule rule, const Expr& otherwise) {
  const auto finish = [otherwise, type = argument.type](const Expr& results) {
    return Expr(type, Timing{}, [results, otherwise](const Row& row, Context& context) {
      const Value found = results(row, context);
      return found.is_null() ? otherwise(row, context) : found.items().front();
    });
  };
  return {argument, argument.type, [rule](bool sliding) { return std::make_unique<Positional>(sliding, rule); },
          finish};
}

}  // namespace

Aggregate bind_distinct(const AggregateCall& call, const Expr& argument, const Type& type) {
  const auto wanted = call.name == "COUNT" ? Distinct::Count : call.name == "SUM" ? Distinct::Sum : Distinct::Mean;
  return {argument, type, [wanted, type](bool sliding) { return std::make_unique<Distinct>(sliding, wanted, type); }};
}

Aggregate bind_percentile(const AggregateCall& call) {
  const double fraction = call.constant_real(1);
  if (fraction < 0 || fraction > 1) fail_at(call[1].at, "the fraction must be from 0 to 1, such as 0.99");
  // Nine significant bits keep a number within 0.2%, and leave 256 distinct values to each power of two.
  const auto coarsen = [](const Value& value) {
    constexpr uint64_t kDropped = (uint64_t{1} << 44) - 1;
    const double rounded = std::bit_cast<double>((std::bit_cast<uint64_t>(value.as_real()) + kDropped / 2) & ~kDropped);
    return std::isfinite(rounded) ? Value::real(rounded) : value;
  };
  return {strict(Type::Double, coarsen, call.real(0)), Type::Double,
          [fraction](bool sliding) { return std::make_unique<Percentile>(sliding, fraction); }};
}

Aggregate bind_nth_value(const AggregateCall& call) {
  const auto offset = static_cast<size_t>(call.constant_integer(1, 1, INT32_MAX) - 1);
  const auto from = call.from_last ? Positional::Rule::Last : Positional::Rule::First;
  return positional(call[0], {from, offset, call.ignore_nulls}, Expr::of_constant({}, call[0].type));
}

Aggregate bind_lag(const AggregateCall& call) {
  const auto offset = static_cast<size_t>(call.size() > 1 ? call.constant_integer(1, 0, INT32_MAX) : 1);
  std::array<Expr, 2> values{call[0], call.size() > 2 ? call[2] : Expr::of_constant({}, Type::Null)};
  if (values[0].type.is_string()) unify(values);
  return positional(values[0], {Positional::Rule::CurrentRow, offset, call.ignore_nulls && offset > 0},
                    values[1].cast_to(values[0].type));
}

}  // namespace lagline::sql
