#include "pipeline/sql/adhoc/row_sorter.h"

#include <algorithm>

#include "pipeline/sql/adhoc/field_value.h"

namespace lagline::sql {

bool RowSorter::admits(const Row& row, Context& context) {
  key_.clear();
  for (const SelectPlan::SortKey& key : plan_.order) {
    const Value value = key.value.expr(row, context);
    key_ += value.is_null() == key.nulls_first ? '\0' : '\1';
    const size_t start = key_.size();
    append_sort_key(key_, value, !key.value.is_dynamic);
    for (size_t i = start; key.descending && i < key_.size(); ++i) key_[i] = static_cast<char>(~key_[i]);
  }
  append_sort_key(key_, Value::count(rows_++));
  return entries_.size() < plan_.limit || (!entries_.empty() && key_ < entries_.front().bytes);
}

void RowSorter::add(std::string_view line) {
  const bool was_full = entries_.size() == plan_.limit;
  if (was_full) {
    std::pop_heap(entries_.begin(), entries_.end());
    memory_.release(entries_.back().size());
    entries_.pop_back();
  }
  Entry& entry = entries_.emplace_back(Entry{{}, key_.size()});
  entry.bytes.reserve(key_.size() + line.size());
  entry.bytes.append(key_).append(line);
  memory_.hold(entry.size(), "sorting", "ask for fewer rows with LIMIT");
  if (was_full) {
    std::push_heap(entries_.begin(), entries_.end());
  } else if (entries_.size() == plan_.limit) {
    std::make_heap(entries_.begin(), entries_.end());
  }
}

void RowSorter::drain(const std::function<void(std::string_view line)>& print) {
  std::sort(entries_.begin(), entries_.end());
  for (const Entry& entry : entries_) print(std::string_view(entry.bytes).substr(entry.line_start));
  entries_.clear();
}

}  // namespace lagline::sql
