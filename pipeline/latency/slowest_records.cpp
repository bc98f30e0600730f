#include "pipeline/latency/slowest_records.h"

#include "formats/packed.h"

namespace lagline {

void SlowestRecords::add(const Value& record, StampTimes times, const RecordPlace& place) {
  // As in the report, a record with a hop that goes back is skewed, and not late.
  int64_t total_ms = 0;
  std::optional<int64_t> doubt_ms;
  bool goes_back = false;
  for_each_stretch(times, [&](HopRange range, int64_t millis) {
    total_ms += millis;
    doubt_ms = doubt_ms.value_or(times[range.from].doubt_ms());
    goes_back = goes_back || millis < -std::max(limits_.skew_tolerance_ms, times[range.to].doubt_ms());
  });
  if (goes_back || total_ms - doubt_ms.value_or(0) <= limits_.threshold_ms) return;
  ++late_;
  if (slowest_.size() == most_) {
    if (total_ms <= slowest_.rbegin()->first) return;
    slowest_.erase(std::prev(slowest_.end()));
  }
  ByteWriter packed;
  pack(packed, record);
  slowest_.emplace(total_ms, Kept{packed.str(), {times.begin(), times.end()}, place});
}

Batch SlowestRecords::rows(const HistoricalReport::Locate& locate) const {
  Batch batch("");
  Arena& arena = batch.arena();
  for (const auto& [total_ms, kept] : slowest_) {
    Record hops(arena, {});
    for_each_stretch(kept.times, [&](HopRange range, int64_t millis) {
      hops.append(arena.copy(path_.name_of(range)), Value::integer(millis));
    });
    ByteReader packed(arena.copy(kept.packed));
    Record& row = batch.add({});
    row.append("total_ms", Value::integer(total_ms));
    row.append("hops", hops.object());
    row.append("place", locate(kept.place, arena).fields);
    row.append("record", unpack(packed, arena));
  }
  return batch;
}

}  // namespace lagline
