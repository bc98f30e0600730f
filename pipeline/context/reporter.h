#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "formats/time/clock.h"
#include "pipeline/flow/tap_point.h"
#include "pipeline/log.h"
#include "pipeline/metrics/metrics.h"

namespace lagline {

/// One plugin's counters and its voice in the log. Any thread may use it.
///
/// The engine counts the records that go in and out. The plugin reports those it gives up and of odd events, each
/// under a fixed snake_case name that becomes a metric's label. What came in and has neither gone out nor been dropped
/// is waiting, so in = out + waiting + dropped at every moment, and a record that is forgotten shows as one that waits
/// for ever.
class Reporter {
 public:
  /// Builds a log line, only if it is going to be written.
  using Explanation = std::function<std::string()>;

  Reporter(std::string id, std::string category, std::string type, const Clock& clock)
      : id_(std::move(id)), category_(std::move(category)), type_(std::move(type)), clock_(clock) {}

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& category() const { return category_; }
  [[nodiscard]] const std::string& type() const { return type_; }
  void set_log_level(LogLevel level) { level_ = level; }
  [[nodiscard]] TapPoint& tap_point() { return tap_point_; }

  template <class... Args>
  void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) const {
    if (level >= level_.value_or(log_level())) write(level, fmt::format(format, std::forward<Args>(args)...));
  }

  void count_in(uint64_t records) {
    in_ += records;
    batches_in_.fetch_add(1, std::memory_order_relaxed);
  }
  void count_out(uint64_t records) { out_ += records; }

  /// Counts records that leave the normal path. With `explain` it also warns: ten times, then every ten seconds.
  /// For a source, this also counts them as read, since the engine never sees them.
  void count_dropped(std::string_view reason, uint64_t records, const Explanation& explain = {});
  /// Counts something else worth knowing, such as a rotation, and warns in the same way.
  void count_event(std::string_view event, uint64_t times, const Explanation& explain = {});

  struct Counts {
    uint64_t in = 0;
    uint64_t out = 0;
    uint64_t batches_in = 0;
    std::map<std::string, uint64_t> dropped;
    std::map<std::string, uint64_t> events;

    [[nodiscard]] int64_t waiting() const;
  };
  [[nodiscard]] Counts counts() const;
  [[nodiscard]] uint64_t records_in() const { return in_; }

  /// Logs the totals of dropped records, if there are any.
  void log_dropped() const;
  void collect(MetricWriter& out) const;
  /// The labels that tell this plugin's samples from others'.
  [[nodiscard]] Labels labels() const;

 private:
  struct Tally {
    uint64_t total = 0;
    uint64_t warnings = 0;
    uint64_t withheld = 0;
    Instant last_warning;
  };
  using Tallies = std::map<std::string, Tally, std::less<>>;

  void add(Tallies& tallies, std::string_view name, uint64_t amount, const Explanation& explain);
  void write(LogLevel level, std::string_view text) const;

  const std::string id_;
  const std::string category_;
  const std::string type_;
  const Clock& clock_;
  std::optional<LogLevel> level_;
  std::atomic<uint64_t> in_ = 0;
  std::atomic<uint64_t> out_ = 0;
  std::atomic<uint64_t> batches_in_ = 0;
  TapPoint tap_point_;

  mutable std::mutex mutex_;
  Tallies dropped_;
  Tallies events_;
};

}  // namespace lagline
