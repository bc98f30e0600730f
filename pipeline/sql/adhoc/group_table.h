#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <deque>

#include "pipeline/sql/adhoc/query_memory.h"
#include "pipeline/sql/adhoc/select_plan.h"
#include "pipeline/sql/operators/accumulators.h"

namespace lagline::sql {

/// The groups of an ad hoc query, in the order in which they were first seen. Without keys there is always one.
class GroupTable {
 public:
  GroupTable(const SelectPlan& plan, QueryMemory& memory);

  /// If it throws RowError, no group has taken the row.
  void add(const Row& row, Context& context);

  [[nodiscard]] size_t size() const { return groups_.size(); }
  /// A group's keys, as its first row had them, and its aggregates' results. Valid until the next call. Throws
  /// RowError.
  std::span<const Value> row_of(size_t group, Arena& arena);

 private:
  struct Group {
    std::span<const Value> keys;
    Accumulators accumulators;
  };

  Group& add_group();
  void hold(size_t bytes);

  const SelectPlan& plan_;
  QueryMemory& memory_;
  Arena storage_;
  std::deque<Group> groups_;
  boost::unordered_flat_map<std::string_view, Group*, std::hash<std::string_view>> by_key_;
  ByteWriter key_;
  std::vector<Value> values_;
};

}  // namespace lagline::sql
