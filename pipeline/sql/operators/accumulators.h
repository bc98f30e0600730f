#pragma once

#include <algorithm>

#include "pipeline/sql/functions/aggregate.h"

namespace lagline::sql {

/// One accumulator for each aggregate of a window.
class Accumulators {
 public:
  Accumulators(std::span<const Aggregate> aggregates, bool sliding) {
    all_.reserve(aggregates.size());
    for (const Aggregate& aggregate : aggregates) all_.push_back(aggregate.make(sliding));
  }

  /// `argument(i)` is the value for the i-th.
  template <class Argument>
  void add(int64_t time, Argument argument) {
    for (size_t i = 0; const auto& each : all_) each->add(argument(i++), time);
  }
  void remove_oldest() {
    for (const auto& each : all_) each->remove_oldest();
  }
  [[nodiscard]] bool can_remove(uint64_t rows) const {
    return std::ranges::all_of(all_, [rows](const auto& each) { return each->can_remove(rows); });
  }
  /// Throws RowError.
  void append_results(std::vector<Value>& values, Arena& arena) const {
    for (const auto& each : all_) values.push_back(each->result(arena));
  }

  [[nodiscard]] size_t bytes() const {
    size_t sum = 0;
    for (const auto& each : all_) sum += each->bytes();
    return sum;
  }
  void save(ByteWriter& out) const {
    for (const auto& each : all_) each->save(out);
  }
  void restore(ByteReader& in, std::span<const Aggregate> aggregates) {
    for (size_t i = 0; i < all_.size(); ++i) all_[i]->restore(in, aggregates[i].argument.type);
  }

 private:
  std::vector<std::unique_ptr<Accumulator>> all_;
};

}  // namespace lagline::sql
