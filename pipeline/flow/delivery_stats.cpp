#include "pipeline/flow/delivery_stats.h"

#include <utility>

#include "formats/trail.h"
#include "pipeline/flow/status.h"
#include "pipeline/flow/subject.h"

namespace lagline {
namespace {

/// Where a record's way began.
int64_t start_ms_of(const Record& record) {
  return record.time_is_estimated ? epoch_millis(record.trail->first_read()) : record.trail->local_millis(record.time);
}

/// A record whose way ends at `end`, with `last_hop` from its first read on.
SlowRecord slow_record_of(const Record& record, const std::string& tag, std::string_view last_hop, Instant end) {
  const int64_t start_ms = start_ms_of(record);
  const int64_t read_ms = epoch_millis(record.trail->first_read());
  SlowRecord slow{epoch_millis(end) - start_ms, end, tag};
  if (!record.time_is_estimated) slow.hops.push_back({std::string(kEventToRead), read_ms - start_ms});
  if (!last_hop.empty()) slow.hops.push_back({std::string(last_hop), epoch_millis(end) - read_ms});
  slow.copy_fields(record.object());
  return slow;
}

void raise_to(std::optional<int64_t>& longest, std::optional<int64_t> millis, int64_t more = 0) {
  if (millis) longest = std::max(longest.value_or(INT64_MIN), *millis + more);
}

}  // namespace

void DeliverySample::add(const Batch& batch) {
  constexpr size_t kPointsOfBatch = 16;
  const size_t size = batch.records.size();
  const size_t stride = size / kPointsOfBatch + 1;
  for (size_t i = 0; i < size; i += stride) {
    const Record& record = batch.records[i];
    if (record.trail == nullptr) continue;
    points_.push_back({record.time_is_estimated ? std::nullopt : std::optional(record.trail->local_millis(record.time)),
                       epoch_millis(record.trail->first_read()), std::min(stride, size - i)});
  }
  add_extremes(batch);
}

void DeliverySample::add_extremes(const Batch& batch) {
  const int64_t began_ms = epoch_millis(began_);
  longest_.records += batch.records.size();
  // Most neighbours share a trail, and so only the earliest of them needs any arithmetic.
  for (auto run = batch.records.begin(); run != batch.records.end();) {
    const auto first = run;
    const Record* earliest = &*run;
    for (;
         run != batch.records.end() && run->trail == first->trail && run->time_is_estimated == first->time_is_estimated;
         ++run) {
      if (run->time < earliest->time) earliest = &*run;
    }
    if (first->trail == nullptr) continue;
    const int64_t start_ms = start_ms_of(*earliest);
    const int64_t read_ms = epoch_millis(first->trail->first_read());
    if (!first->time_is_estimated) raise_to(longest_.event_to_read, read_ms - start_ms);
    raise_to(longest_.read_to_delivery, began_ms - read_ms);
    raise_to(longest_.total, began_ms - start_ms);

    int64_t floor_ms = slowest_ ? slowest_->floor_ms() : INT64_MAX;
    for (auto each = first; each != run && began_ms - start_ms > floor_ms; ++each) {
      if (began_ms - start_ms_of(*each) <= floor_ms) continue;
      slowest_->add(slow_record_of(*each, batch.tag, kReadToDelivery, began_));
      floor_ms = slowest_->floor_ms();
    }
  }
}

DeliveryStats::DeliveryStats(std::string_view output_id, SlowRecordLog& slow_records, const PathSettings& settings,
                             const Clock& clock)
    : subject_(Subject::id_of(Subject::Kind::Output, output_id)),
      slow_records_(slow_records),
      settings_(settings),
      clock_(clock) {}

void DeliveryStats::note_arrivals(const Batch& batch) const {
  if (!slow_records_.is_on()) return;
  uint64_t origin = 0;
  int64_t floor_ms = INT64_MAX;
  for (const Record& record : batch.records) {
    const Trail* trail = record.trail;
    if (trail == nullptr || trail->origin() == 0) continue;
    if (std::exchange(origin, trail->origin()) != trail->origin()) floor_ms = slow_records_.floor_ms(origin);
    if (epoch_millis(trail->last_read()) - start_ms_of(record) <= floor_ms) continue;
    const std::string_view last_hop = trail->first_read() != trail->last_read() ? kReadToReceived : "";
    // Nothing is known of how long such a record took.
    if (record.time_is_estimated && last_hop.empty()) continue;
    SlowRecord slow = slow_record_of(record, batch.tag, last_hop, trail->last_read());
    slow.output = subject_;
    floor_ms = slow_records_.add(origin, std::move(slow), to_millis(settings_.late_after));
  }
}

DeliverySample DeliveryStats::begin_sample() const {
  DeliverySample sample;
  sample.began_ = clock_.now();
  if (slow_records_.is_on()) sample.slowest_.emplace();
  return sample;
}

void DeliveryStats::note_delivery(const DeliverySample& sample) {
  const Instant now = clock_.now();
  const int64_t since_ms = epoch_millis(now) - epoch_millis(sample.began_);
  int64_t floor_ms = sample.slowest_ ? slow_records_.floor_ms(subject_) : 0;
  for (const SlowRecord& copied :
       sample.slowest_ ? std::span(sample.slowest_->records()) : std::span<const SlowRecord>()) {
    if (copied.total_ms + since_ms <= floor_ms) break;
    SlowRecord record = copied;
    record.total_ms += since_ms;
    record.hops.back().ms += since_ms;
    record.arrived = now;
    floor_ms = slow_records_.add(subject_, std::move(record), to_millis(settings_.late_after));
  }

  const std::lock_guard lock(mutex_);
  last_delivery_ = now;
  longest_.records += sample.longest_.records;
  raise_to(longest_.event_to_read, sample.longest_.event_to_read);
  raise_to(longest_.read_to_delivery, sample.longest_.read_to_delivery, since_ms);
  raise_to(longest_.total, sample.longest_.total, since_ms);
  for (const auto& [event_ms, read_ms, records] : sample.points_) {
    open_.read_to_delivery.add(epoch_millis(now) - read_ms, records);
    if (!event_ms) continue;
    open_.event_to_read.add(read_ms - *event_ms, records);
    open_.total.add(epoch_millis(now) - *event_ms, records);
  }
}

LongestDelays DeliveryStats::end_window() {
  const std::lock_guard lock(mutex_);
  if (open_.read_to_delivery.count() > 0) last_ = std::exchange(open_, {});
  return std::exchange(longest_, {});
}

DeliveryStats::Delays DeliveryStats::delays() const {
  const std::lock_guard lock(mutex_);
  return last_.read_to_delivery.count() > 0 ? last_ : open_;
}

std::optional<Instant> DeliveryStats::last_delivery() const {
  const std::lock_guard lock(mutex_);
  return last_delivery_;
}

}  // namespace lagline
