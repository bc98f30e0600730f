#pragma once

#include "pipeline/history/history_point.h"
#include "pipeline/latency/report.h"

namespace lagline {

/// The stalls that no row reports yet, which stand in for the last window's verdicts.
struct LiveStalls {
  std::optional<Diagnosis> worst;
  std::map<std::string, Diagnosis> by_group;  // by the group's values as JSON

  [[nodiscard]] std::optional<Diagnosis> of(const Value& group) const;
};

/// Every group of a report, for people. One window tells little about a group that logs rarely or has stopped, so this
/// remembers each one's last window with records, and how long it usually pauses.
class GroupTable {
 public:
  struct Settings {
    size_t max_groups;
    int64_t window_ms;
    int64_t forget_after_ms;  // for a group that has stopped; any other is forgotten when the report forgets it
  };

  GroupTable(const Path& path, Settings settings) : path_(path), settings_(settings) {}

  /// Takes in the figures of one window, also from an earlier run.
  void add(const HistoryWindow& window);
  /// Takes in the verdicts of the window that was just added.
  void judge(std::span<const ReportRow> rows);
  bool forget(std::string_view name);

  /// Sets the fields groups, counts and left_out. It lists `most` of the groups whose name contains `search`, or whose
  /// status it is.
  void write_to(Record& out, std::string_view search, size_t most, const LiveStalls& stalls) const;
  /// Those that stopped last come first.
  [[nodiscard]] Value names_of_stopped(size_t most, Arena& arena) const;

 private:
  struct Group {
    HistoryPoint last;  // its last window with records
    std::optional<int64_t> last_end_ms;
    Diagnosis last_verdict;
    uint64_t windows_with_records = 0;
    // These count only the time in which the report was running.
    int64_t quiet_ms = 0;
    int64_t usual_pause_ms = 0;

    std::optional<Diagnosis> verdict;  // of the last window, unless it had no row
    std::string json;                  // its values
  };

  /// From the first to be shown to the last.
  enum class Standing : uint8_t { Trouble, Stopped, Pending, OnTime, Idle };
  struct Row {
    [[nodiscard]] std::string_view status() const;

    const std::string* name;
    const Group* group;
    Standing standing;
    Diagnosis verdict;
    int turn = 0;  // to be listed, if there is no room for all
  };

  [[nodiscard]] bool has_stopped(const Group& group) const;
  [[nodiscard]] Row row_of(const std::string& name, const Group& group, const LiveStalls& stalls) const;
  /// The worst first.
  [[nodiscard]] std::vector<Row> rows(const LiveStalls& stalls) const;
  void write_row(const Row& row, Record& out) const;
  static Value counts_of(std::span<const Row> rows, Arena& arena);
  void drop_forgotten();

  const Path& path_;
  const Settings settings_;
  std::map<std::string, Group, std::less<>> groups_;
  bool has_verdicts_ = false;
};

}  // namespace lagline
