#pragma once

#include "pipeline/batch.h"
#include "pipeline/history/window_history.h"
#include "pipeline/latency/group_table.h"

namespace lagline {

/// What people are shown of a report: its last window, its groups, and their history. Its Monitor's lock guards it.
class Overview {
 public:
  static constexpr size_t kMaxGroups = 50;

  /// `scope` must change when the groups or the stamps do.
  Overview(const Path& path, const std::string& scope, GroupTable::Settings settings)
      : path_(path), table_(path, settings), own_history_(scope), group_history_(scope + " groups") {}

  /// Takes in one window: a row for each group.
  void add(std::span<const ReportRow> rows);
  /// Adds that window to the groups' table and history.
  void remember(std::span<const ReportRow> rows);

  /// Sets the fields groups, group_counts, stopped_groups, absent_stamps and history.
  void write_to(Record& out, const LiveStalls& stalls) const;

  /// Nothing until a window has ended.
  [[nodiscard]] const std::optional<Diagnosis>& worst() const { return worst_; }
  /// Those that no record had in the last window with records, which points to a mistake in the config.
  [[nodiscard]] const std::vector<std::string>& absent_stamps() const { return absent_stamps_; }
  [[nodiscard]] const GroupTable& table() const { return table_; }
  bool forget(std::string_view name) { return table_.forget(name); }

  /// Before any task starts.
  void restore(const Store& store);
  // These need no lock.
  [[nodiscard]] std::array<WindowHistory*, 2> histories() { return {&own_history_, &group_history_}; }
  /// 99th percentiles.
  [[nodiscard]] std::vector<WindowHistory::Entry> history_of(std::string_view group) const {
    return group_history_.of(group);
  }
  /// For each hop and for the total, the highest of any one group. Over all records, a small group would vanish.
  [[nodiscard]] std::vector<WindowHistory::Entry> history_of_slowest() const { return own_history_.of(kSlowest); }

 private:
  // The names in its own history.
  static constexpr std::string_view kAllRecords = "all";
  static constexpr std::string_view kSlowest = "slowest";

  [[nodiscard]] Value history_of_all_records(Arena& arena) const;

  const Path& path_;
  std::optional<Diagnosis> worst_;
  Batch groups_{""};
  std::map<std::string, Status> statuses_;  // by the group's values as JSON
  std::vector<std::string> absent_stamps_;
  GroupTable table_;
  WindowHistory own_history_;
  WindowHistory group_history_;
};

}  // namespace lagline
