#include "pipeline/storage/disk_budget.h"

#include <algorithm>

#include "formats/units.h"

namespace lagline {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kLargestReserve = 1 << 30;
constexpr uint64_t kMinDefaultLimit = 64 << 20;
// Room for two of the largest segments, and for the journal.
constexpr uint64_t kMaxKeptForALog = 192 << 20;
constexpr Duration kSampleInterval = 5s;
constexpr size_t kMaxSamples = 60;
// Waiting sources ask for room far more often than this.
constexpr Duration kLongestGapWhileFull = 2s;

uint64_t default_limit(Disk::Space file_system, uint64_t used) {
  const uint64_t reachable = used + file_system.available;
  const uint64_t reserve = std::min(file_system.size / 20, kLargestReserve);
  // Records must still get through on a file system that other programs have nearly filled.
  return std::max(reachable - std::min(reserve, reachable), std::min(reachable / 2, kMinDefaultLimit));
}

}  // namespace

std::string DiskBudget::Usage::describe_full() const {
  return fmt::format("root_dir holds {} of its disk_limit of {}, so new records wait for room.", describe_size(used),
                     describe_size(limit));
}

void DiskBudget::update(Disk::Space file_system, size_t logs, uint64_t reclaimable) {
  const uint64_t limit = std::min<uint64_t>(configured_.value_or(default_limit(file_system, used_)), INT64_MAX / 2);
  logs = std::max<size_t>(logs, 1);
  const uint64_t kept = std::min(limit / 4, logs * kMaxKeptForALog);
  limit_ = static_cast<int64_t>(limit);
  shared_ = static_cast<int64_t>(limit - kept);
  // The last quarter is for the journal, which never waits.
  share_ = static_cast<int64_t>(kept * 3 / 4 / logs);

  const std::lock_guard lock(mutex_);
  reclaimable_ = reclaimable;
  const Duration now = clock_.uptime();
  if (!samples_.empty() && now - samples_.back().uptime < kSampleInterval) return;
  samples_.push_back({now, used_ - static_cast<int64_t>(reclaimable)});
  if (samples_.size() > kMaxSamples) samples_.pop_front();
}

void DiskBudget::note_full() {
  const std::lock_guard lock(mutex_);
  const Duration now = clock_.uptime();
  if (!first_full_ || now - last_full_ > kLongestGapWhileFull) first_full_ = now;
  last_full_ = now;
}

bool DiskBudget::is_short(uint64_t wanted) const {
  return room() < static_cast<int64_t>(std::max(wanted, std::min(limit() / 8, kLargestReserve)));
}

void DiskBudget::take(uint64_t bytes) {
  if (room() < static_cast<int64_t>(bytes)) fail("disk_limit {} leaves no room", describe_size(limit()));
  other_files_ += static_cast<int64_t>(bytes);
  charge(static_cast<int64_t>(bytes));
}

DiskBudget::Usage DiskBudget::usage() const {
  const std::lock_guard lock(mutex_);
  const Duration now = clock_.uptime();
  const int64_t used = used_;
  Usage usage{static_cast<uint64_t>(used), limit(), std::min<uint64_t>(reclaimable_, used)};
  if (first_full_ && now - last_full_ <= kLongestGapWhileFull) {
    usage.full_for = now - *first_full_;
    usage.time_to_full = 0s;
    return usage;
  }
  if (samples_.empty() || now - samples_.front().uptime < 1s) return usage;
  const auto needed = static_cast<int64_t>(usage.used - usage.reclaimable);
  const double rate = static_cast<double>(needed - samples_.front().needed) / to_seconds(now - samples_.front().uptime);
  const auto left = static_cast<double>(std::max<int64_t>(shared_ - needed, 0));
  if (rate > 0 && left / rate < to_seconds(std::chrono::years(1))) {
    usage.time_to_full = std::chrono::round<Duration>(std::chrono::duration<double>(left / rate));
  }
  return usage;
}

}  // namespace lagline
