#include "pipeline/flow/slow_record_log.h"

#include <algorithm>
#include <utility>

namespace lagline {
namespace {

constexpr Duration kKeepRecordsFor = std::chrono::hours(24);

}  // namespace

int64_t SlowRecordLog::floor_ms(uint64_t subject) const {
  const std::lock_guard lock(mutex_);
  const auto found = subjects_.find(subject);
  return std::max(floor_when_full_ms_, found != subjects_.end() ? found->second.present.floor_ms(most_) : INT64_MIN);
}

int64_t SlowRecordLog::add(uint64_t subject, SlowRecord record, int64_t threshold_ms) {
  const std::lock_guard lock(mutex_);
  if (bytes_ > kMaxBytes) shorten_lists();
  // Late records have some more room.
  if (bytes_ > kMaxBytes) floor_when_full_ms_ = bytes_ > kMaxBytes / 2 * 3 ? INT64_MAX : threshold_ms;
  if (record.total_ms <= floor_when_full_ms_) return floor_when_full_ms_;

  const auto [entry, is_new] = subjects_.try_emplace(subject);
  Lists& lists = entry->second;
  bytes_ -= is_new ? 0 : lists.bytes();
  lists.threshold_ms = threshold_ms;
  lists.present.add(std::move(record), most_);
  bytes_ += lists.bytes();
  return lists.present.floor_ms(most_);
}

void SlowRecordLog::shorten_lists() {
  while (bytes_ > kMaxBytes && most_ > 1) {
    most_ /= 2;
    bytes_ = 0;
    for (auto& [id, lists] : subjects_) {
      for (SlowList* list : {&lists.present, &lists.earlier}) list->shorten_to(most_);
      bytes_ += lists.bytes();
    }
  }
}

void SlowRecordLog::Lists::end_period(size_t most) {
  if (present.records().empty()) return;
  const SlowList ended = std::exchange(present, {});
  const bool late = is_late(ended);
  if (std::exchange(was_late, late) && late) {
    for (const SlowRecord& record : ended.records()) earlier.add(record, most);
  } else if (late || !is_late(earlier)) {
    earlier = ended;
  }
}

void SlowRecordLog::end_period(Instant now) {
  const std::lock_guard lock(mutex_);
  // When it is full, the subjects that come next get their turn.
  const bool is_full = bytes_ > kMaxBytes;
  const bool is_overfull = bytes_ > kMaxBytes / 2 * 3;
  bytes_ = 0;
  for (auto each = subjects_.begin(); each != subjects_.end();) {
    Lists& lists = each->second;
    const bool is_quiet = lists.present.records().empty();
    if (!lists.earlier.records().empty() && now - lists.earlier.records().front().arrived > kKeepRecordsFor)
      lists.earlier = {};
    lists.end_period(most_);
    const bool must_go = lists.is_late(lists.earlier) ? is_overfull && is_quiet : is_full;
    if (must_go || lists.earlier.records().empty()) {
      each = subjects_.erase(each);
      continue;
    }
    bytes_ += lists.bytes();
    ++each;
  }
  if (!is_full && bytes_ < kMaxBytes / 5) most_ = std::min(2 * most_, SlowList::kMaxRecords);
  floor_when_full_ms_ = INT64_MIN;
  ++period_;
}

std::vector<SlowRecord> SlowRecordLog::of(uint64_t subject) const {
  const std::lock_guard lock(mutex_);
  const auto found = subjects_.find(subject);
  if (found == subjects_.end()) return {};
  std::vector<SlowRecord> all;
  std::ranges::merge(found->second.present.records(), found->second.earlier.records(), std::back_inserter(all),
                     std::greater(), &SlowRecord::total_ms, &SlowRecord::total_ms);
  return all;
}

}  // namespace lagline
