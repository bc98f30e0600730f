#include "plugins/shared/inject.h"

#include "pipeline/ruby/this_machine.h"

namespace lagline {

void Inject::describe(Schema<Inject>& s) {
  s.from_fluentd();
  s.option("hostname_key", &Inject::hostname_key_).help("Field for the host's name.");
  s.option("hostname", &Inject::hostname_).help("The name to use in place of this machine's.");
  s.option("worker_id_key", &Inject::worker_id_key_).help("Field for the worker's number, which is always 0.");
  s.option("tag_key", &Inject::tag_key_).help("Field for the tag.");
  s.option("time_key", &Inject::time_key_).help("Field for the event time.");
  s.option("time_type", &Inject::time_type_)
      .one_of({"float", "unixtime", "unixtime_millis", "unixtime_micros", "unixtime_nanos", "string"})
      .defaults_to("float")
      .help("What the time field holds. Only string uses time_format and the zone.");
  s.include(&Inject::style_);
}

void Inject::configure(const Setup& setup) {
  if (!hostname_) hostname_ = this_machine().name();
  if (style_.has_format() && time_type_ != TimeType::String) {
    setup.warn(setup.where("time_format"), "time_format has no effect without time_type string");
  }
}

void Inject::apply(Batch& batch) const {
  const Value tag = Value::text(batch.arena().copy(batch.tag));
  std::string scratch;
  for (Record& record : batch.records) {
    if (hostname_key_) record.set(*hostname_key_, Value::text(*hostname_));
    if (worker_id_key_) record.set(*worker_id_key_, Value::integer(0));
    if (tag_key_) record.set(*tag_key_, tag);
    if (time_key_) record.set(*time_key_, time_value(record.time, batch.arena(), scratch));
  }
}

Value Inject::time_value(Instant time, Arena& arena, std::string& scratch) const {
  const int64_t nanos = epoch_nanos(time);
  switch (time_type_) {
    case TimeType::Float: return Value::real(static_cast<double>(floor_div(nanos, 1000)) / 1e6);
    case TimeType::Seconds: return Value::integer(floor_div(nanos, kNanosPerSecond));
    case TimeType::Millis: return Value::integer(floor_div(nanos, kNanosPerMilli));
    case TimeType::Micros: return Value::integer(floor_div(nanos, 1000));
    case TimeType::Nanos: return Value::integer(nanos);
    case TimeType::String: break;
  }
  scratch.clear();
  style_.append(scratch, time);
  return Value::text(arena.copy(scratch));
}

}  // namespace lagline
