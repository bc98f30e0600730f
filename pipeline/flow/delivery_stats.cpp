#include "pipeline/flow/delivery_stats.h"

#include <utility>

#include "formats/trail.h"

namespace lagline {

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
}

void DeliveryStats::note_delivery(const DeliverySample& sample) {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  last_delivery_ = now;
  for (const auto& [event_ms, read_ms, records] : sample.points_) {
    open_.read_to_delivery.add(epoch_millis(now) - read_ms, records);
    if (!event_ms) continue;
    open_.event_to_read.add(read_ms - *event_ms, records);
    open_.total.add(epoch_millis(now) - *event_ms, records);
  }
}

void DeliveryStats::end_window() {
  const std::lock_guard lock(mutex_);
  if (open_.read_to_delivery.count() > 0) last_ = std::exchange(open_, {});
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
