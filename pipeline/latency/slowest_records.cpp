#include "pipeline/latency/slowest_records.h"

#include "formats/packed.h"

namespace lagline {

void SlowestRecords::add(const Value& record, StampTimes times, const RecordPlace& place) {
  // The report's own rules say what is late, and what is only skewed.
  WindowTally alone(times.size(), limits_);
  alone.add(times, place);
  if (alone.late == 0) return;
  ++late_;
  const int64_t total_ms = alone.total.max();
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
