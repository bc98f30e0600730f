#pragma once

// Each window is one entry of the journal:
//
//   windows/SCOPE/END   all the groups together, then each group that was not idle, after its values as JSON
//   summary             count, status, blame, the age of a stall, and 99th percentiles: each hop's, or a group's total
//
// END is in milliseconds, with twenty digits.

#include <deque>

#include "pipeline/latency/report.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// A report's recent windows, which outlast a restart.
class WindowHistory {
 public:
  static constexpr std::string_view kKeyPrefix = "windows/";
  static constexpr size_t kMaxWindows = 120;
  static constexpr size_t kMaxBytes = 2 << 20;

  WindowHistory(const Path& path, const std::string& scope)
      : path_(path), prefix_(fmt::format("{}{}/", kKeyPrefix, scope)) {}

  /// Takes in one window: a row for each group, and the worst one's verdict.
  void add(std::span<const ReportRow> rows, const Diagnosis& worst);

  /// An object for each window, over all groups, the oldest first.
  [[nodiscard]] Value of_all(Arena& arena) const;
  /// Likewise for one group, without its idle windows.
  [[nodiscard]] Value of_group(const Value& group, Arena& arena) const;

  [[nodiscard]] const std::string& key_prefix() const { return prefix_; }
  void restore(const Store& store);
  /// Adds what has changed.
  void save(Transaction& transaction);

 private:
  struct Window {
    int64_t end_ms;
    std::string bytes;
    bool is_saved = false;
  };

  void drop(const Window& window);
  [[nodiscard]] std::string key_of(int64_t end_ms) const { return fmt::format("{}{:020}", prefix_, end_ms); }

  const Path& path_;
  const std::string prefix_;
  std::deque<Window> windows_;
  size_t bytes_ = 0;
  std::vector<std::string> dropped_keys_;
};

}  // namespace lagline
