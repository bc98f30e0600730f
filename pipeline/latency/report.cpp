#include "pipeline/latency/report.h"

#include "formats/time/iso8601.h"
#include "pipeline/stream/stream.h"

namespace lagline {
namespace {

Value time_text(int64_t millis, Arena& arena) {
  std::string text;
  append_iso8601(text, Moment::from_millis(millis), TimeZone::utc(), 3);
  return Value::text(arena.copy(text));
}

}  // namespace

Value quantiles_of(const Sketch& sketch, Arena& arena) {
  const bool any = sketch.count() > 0;
  Record object(arena, {});
  object.append("p50_ms", any ? Value::integer(sketch.percentile(50)) : Value());
  object.append("p99_ms", any ? Value::integer(sketch.percentile(99)) : Value());
  object.append("max_ms", any ? Value::integer(sketch.max()) : Value());
  return object.object();
}

Value fields_of(const RecordPlace& place, const Stream& stream, Arena& arena) {
  Record fields(arena, {});
  fields.set_text("shard", shard_id(place.shard));
  fields.set_text("sequence_number",
                  place.sequence.empty() ? stream.sequence_number(place.shard, place.index) : place.sequence);
  return fields.object();
}

void ReportRow::write_to(Record& record) const {
  Arena& arena = record.arena();
  Record min_ts(arena, {});
  Record age_ms(arena, {});
  for (size_t i = 0; i < path.stamps.size(); ++i) {
    const std::string_view name = arena.copy(path.stamps[i]);
    const int64_t least = tally.min_stamps[i];
    min_ts.append(name, least == kNoStamp ? Value() : time_text(least, arena));
    age_ms.append(name, least == kNoStamp ? Value() : Value::integer(end_ms - least));
  }
  Record hops(arena, {});
  for (size_t i = 0; i < tally.hops.size(); ++i)
    hops.append(arena.copy(path.hop_name(i)), quantiles_of(tally.hops[i], arena));

  record.append("window_start", time_text(start_ms, arena));
  record.append("window_end", time_text(end_ms, arena));
  record.append("group", group.clone(arena));
  record.append("count", Value::count(tally.count));
  record.append("late", Value::count(tally.late));
  diagnosis.write_to(record);
  record.append("min_ts", min_ts.object());
  record.append("age_ms", age_ms.object());
  record.append("hops", hops.object());
  record.append("total", quantiles_of(tally.total, arena));
  record.append("oldest", oldest.clone(arena));
  record.append("missing_stamp", Value::count(tally.missing_stamp));
  record.append("skewed", Value::count(tally.skewed));
  record.append("millis_behind_latest", behind_latest ? Value::integer(to_millis(*behind_latest)) : Value());
  if (!workers.empty()) record.append("workers", array_of_texts(workers, arena));
}

}  // namespace lagline
