#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "formats/time/clock.h"
#include "pipeline/storage/disk.h"

namespace lagline {

/// Tracks the size of everything under root_dir against disk_limit. Any thread may use it.
///
/// Most of the limit is shared. The rest is divided evenly among the logs, so that a log which is read as fast as it is
/// written keeps working when another log has used all of the shared part.
class DiskBudget {
 public:
  struct Usage {
    uint64_t used = 0;
    uint64_t limit = 0;
    uint64_t reclaimable = 0;              // what every consumer has read
    std::optional<Duration> time_to_full;  // at the recent rate; nothing unless it grows
    std::optional<Duration> full_for;      // how long records have been waiting for room, if they are

    /// A sentence, for when they are.
    [[nodiscard]] std::string describe_full() const;
  };

  /// Without a limit, it uses the size of the file system minus a reserve.
  DiskBudget(std::optional<uint64_t> limit, const Clock& clock) : configured_(limit), clock_(clock) {}

  void charge(int64_t bytes) { used_ += bytes; }
  /// Sets the size of all files outside the open logs: backups, damaged copies and the logs of earlier configs.
  void set_other_files(int64_t bytes) { charge(bytes - other_files_.exchange(bytes)); }
  /// Brings the limit and the rate of growth up to date.
  void update(Disk::Space file_system, size_t logs, uint64_t reclaimable);
  /// Notes that records are waiting for disk space.
  void note_full();

  [[nodiscard]] uint64_t limit() const { return limit_; }
  /// Each log's own part of the limit.
  [[nodiscard]] uint64_t share() const { return share_; }
  /// What is left of the shared part; negative if more is used.
  [[nodiscard]] int64_t room() const { return shared_ - used_; }
  /// The space left for a log that holds `bytes`, including any unused part of its own share.
  [[nodiscard]] int64_t room_for_log(int64_t bytes) const { return std::max(room(), share_ - bytes); }
  /// Whether consumed data should be removed to make room for `wanted` bytes and the usual incoming records.
  [[nodiscard]] bool is_short(uint64_t wanted) const;
  /// Reserves space for a copy that is never removed. Throws Error if it does not fit.
  void take(uint64_t bytes);
  [[nodiscard]] Usage usage() const;

 private:
  struct Sample {
    Duration uptime;
    int64_t needed;  // bytes
  };

  const std::optional<uint64_t> configured_;
  const Clock& clock_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> other_files_ = 0;
  std::atomic<int64_t> limit_ = INT64_MAX;
  std::atomic<int64_t> shared_ = INT64_MAX;
  std::atomic<int64_t> share_ = INT64_MAX;

  mutable std::mutex mutex_;
  uint64_t reclaimable_ = 0;
  std::deque<Sample> samples_;
  std::optional<Duration> first_full_;
  Duration last_full_{0};
};

}  // namespace lagline
