#pragma once

// Each window is one entry of the journal:
//
//   windows/SCOPE/END   its length, its flags, and then each subject's name and HistoryPoint::write(), both as texts
//
// END is in milliseconds, with twenty digits.

#include <deque>
#include <functional>
#include <mutex>

#include "pipeline/history/history_point.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// The past windows of some subjects, which outlast a restart. The latest are kept as they are, and older ones are
/// merged, so that with windows of 10 s it covers a day. Any thread may use it.
class WindowHistory {
 public:
  static constexpr std::string_view kKeyPrefix = "windows/";
  static constexpr size_t kRecentWindows = 120;
  static constexpr size_t kWindowsPerMerge = 30;
  static constexpr size_t kMaxWindows = kRecentWindows + kWindowsPerMerge + 288;
  static constexpr size_t kMaxBytes = 2 << 20;
  /// Past this, a window keeps its worst subjects.
  static constexpr size_t kMaxBytesOfWindow = 64 << 10;

  /// One subject in one window.
  struct Entry {
    int64_t start_ms;
    int64_t end_ms;
    std::optional<HistoryPoint> point;  // nothing if the window is cut, so that the subject may have been left out
  };

  explicit WindowHistory(std::string scope) : scope_(std::move(scope)) {}

  void add(const HistoryWindow& window);

  /// From the last `most` windows, the oldest first.
  [[nodiscard]] std::vector<Entry> of(std::string_view name, size_t most = kMaxWindows) const;
  void for_each(const std::function<void(const HistoryWindow&)>& visit) const;

  [[nodiscard]] const std::string& scope() const { return scope_; }
  void restore(const Store& store);
  /// Adds what has changed.
  void save(Transaction& transaction);

 private:
  struct Stored {
    static Stored encode(const HistoryWindow& window, bool is_merged);
    /// Throws Error.
    [[nodiscard]] HistoryWindow decode() const;

    int64_t start_ms;
    int64_t end_ms;
    bool is_merged;
    std::string bytes;
    bool is_saved = false;
  };
  using Windows = std::deque<Stored>;

  // These need the lock.
  void merge_oldest();
  Windows::iterator insert(const Windows::iterator& place, Stored window);
  Windows::iterator drop(const Windows::iterator& window);
  [[nodiscard]] std::string key_of(int64_t end_ms) const;

  const std::string scope_;
  mutable std::mutex mutex_;
  Windows windows_;
  size_t bytes_ = 0;
  std::vector<std::string> dropped_keys_;
};

}  // namespace lagline
