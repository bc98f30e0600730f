#pragma once

#include <functional>

#include "pipeline/sql/adhoc/query_memory.h"
#include "pipeline/sql/adhoc/select_plan.h"

namespace lagline::sql {

/// ORDER BY. It holds only the rows that may still be within the limit, and keeps the order of those with equal keys.
class RowSorter {
 public:
  RowSorter(const SelectPlan& plan, QueryMemory& memory) : plan_(plan), memory_(memory) {}

  /// Computes the row's keys, and says whether it is among the first so far. Throws RowError.
  bool admits(const Row& row, Context& context);
  /// Takes the text of the row that was last admitted.
  void add(std::string_view line);

  void drain(const std::function<void(std::string_view line)>& print);

 private:
  struct Entry {
    std::string bytes;  // its keys, its number and its line
    size_t line_start;

    bool operator<(const Entry& other) const { return bytes < other.bytes; }
    /// The vector may have room for as many again, and the allocator has its share.
    [[nodiscard]] size_t size() const { return 3 * sizeof *this + bytes.size(); }
  };

  const SelectPlan& plan_;
  QueryMemory& memory_;
  std::vector<Entry> entries_;  // once the limit is reached, a heap with the last row on top
  std::string key_;
  uint64_t rows_ = 0;
};

}  // namespace lagline::sql
