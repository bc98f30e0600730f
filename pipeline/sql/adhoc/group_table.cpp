#include "pipeline/sql/adhoc/group_table.h"

#include "formats/packed.h"
#include "pipeline/sql/adhoc/field_value.h"
#include "pipeline/sql/operators/operator.h"

namespace lagline::sql {

GroupTable::GroupTable(const SelectPlan& plan, QueryMemory& memory) : plan_(plan), memory_(memory) {
  if (plan.is_grouped && plan.keys.empty()) add_group();
}

void GroupTable::add(const Row& row, Context& context) {
  values_.clear();
  key_.clear();
  for (const Term& key : plan_.keys) {
    const Value& value = values_.emplace_back(key.expr(row, context));
    key.is_dynamic ? append_group_key(key_, value, context.arena) : pack(key_, value);
  }
  for (const Aggregate& aggregate : plan_.aggregates) values_.push_back(aggregate.argument(row, context));

  const auto known = by_key_.find(key_.view());
  Accumulators& accumulators = (known != by_key_.end() ? *known->second : add_group()).accumulators;
  memory_.release(accumulators.bytes());
  accumulators.add(row.time, [&](size_t i) { return values_[plan_.keys.size() + i]; });
  hold(accumulators.bytes());
}

GroupTable::Group& GroupTable::add_group() {
  const size_t before = storage_.bytes_held();
  const Value keys = Value::array(std::span(values_).first(plan_.keys.size())).clone(storage_);
  groups_.push_back({keys.items(), Accumulators(plan_.aggregates, false)});
  by_key_.emplace(storage_.copy(key_.view()), &groups_.back());
  hold(storage_.bytes_held() - before + kEntryOverhead + groups_.back().accumulators.bytes());
  return groups_.back();
}

void GroupTable::hold(size_t bytes) { memory_.hold(bytes, "grouping", "use fewer keys, distinct values or records"); }

std::span<const Value> GroupTable::row_of(size_t group, Arena& arena) {
  values_.assign(groups_[group].keys.begin(), groups_[group].keys.end());
  groups_[group].accumulators.append_results(values_, arena);
  return values_;
}

}  // namespace lagline::sql
