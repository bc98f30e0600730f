#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "pipeline/sql/adhoc/group_table.h"
#include "pipeline/sql/adhoc/row_sorter.h"

namespace lagline::sql {

/// Runs one SELECT over records that come to an end, and gives its rows as JSON lines. Any method may throw Error.
class AdHocQuery {
 public:
  struct Settings {
    bool has_rowtime = false;
    Instant now;
    uint64_t memory_limit = UINT64_MAX;
    std::function<void(std::string_view line)> print;  // the line has its line feed
  };

  AdHocQuery(std::string_view sql, const Location& start, Settings settings);
  AdHocQuery(const AdHocQuery&) = delete;

  [[nodiscard]] const InputFields& fields() const { return plan_.fields; }
  [[nodiscard]] bool has_alias(std::string_view name) const;
  /// What it needs of each record.
  [[nodiscard]] FieldSelection selection() const;

  /// Throws RowError for a record that it must leave out.
  void push(const Value& record, int64_t rowtime);
  /// Whether LIMIT is reached, so that no further record can change the result.
  [[nodiscard]] bool is_complete() const { return printed_ == plan_.limit; }
  /// Prints the rows that had to wait for the end.
  void finish(const std::function<void(const RowError&)>& on_failed_group);

 private:
  void add_result(const Row& row, const Value& record);
  Value select(const Row& row, const Value& record);
  bool is_repeat(const Value& result);

  const Settings settings_;
  SelectPlan plan_;
  QueryMemory memory_;
  GroupTable groups_;
  RowSorter sorter_;
  Context context_;
  boost::unordered_flat_set<std::string, std::hash<std::string>> distinct_rows_;
  ByteWriter key_;
  std::string line_;
  uint64_t printed_ = 0;
};

}  // namespace lagline::sql
