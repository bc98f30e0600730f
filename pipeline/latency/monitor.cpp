#include "pipeline/latency/monitor.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr std::string_view kOverflowGroup = "(other)";
constexpr size_t kLongestGroupValue = 256;

int64_t millis_of(Duration span) { return span.count() / kNanosPerMilli; }

/// A group's field as a label name that none of the report's own labels has.
std::string label_for(const FieldPath& field, const Labels& taken) {
  std::string name = label_name(field.text());
  const auto clashes = [&] {
    constexpr std::array<std::string_view, 7> kOurs{"hop", "stamp", "status", "le", "quantile", "job", "instance"};
    return std::ranges::find(kOurs, name) != kOurs.end() ||
           std::ranges::find(taken, name, &Labels::value_type::first) != taken.end();
  };
  while (clashes()) name.insert(0, "group_");
  return name;
}

}  // namespace

void MonitorOptions::describe(Schema<MonitorOptions>& s) {
  s.option("tag", &MonitorOptions::tag).defaults_to("latency").help("Tag of the report's records.");
  s.option("window", &MonitorOptions::window)
      .defaults_to("10s")
      .at_least("10ms")
      .at_most("366d")
      .help("Length of each window. Windows tumble on the query stamp, counted from 1970.");
  s.option("threshold", &MonitorOptions::threshold).defaults_to("5s").help("A record is late above this total delay.");
  s.option("skew_tolerance", &MonitorOptions::skew_tolerance)
      .defaults_to("1s")
      .help("A record is skewed if one of its hops goes further back in time than this.");
  s.option("group_by", &MonitorOptions::group_by).help("Fields whose values each get a row of their own.");
  s.option("max_groups", &MonitorOptions::max_groups)
      .defaults_to("1000")
      .at_least("1")
      .help("Most groups to keep apart. Records of further ones are gathered in the group \"(other)\".");
  s.option("forget_after", &MonitorOptions::forget_after)
      .defaults_to("10m")
      .help("How long a group that has gone silent still gets idle rows.");
  s.section("stamp", &MonitorOptions::stamps)
      .help("A place on the records' path, in order. The places stream and query always follow.");
}

void MonitorOptions::configure(const Setup& setup) const {
  if (window.count() % kNanosPerMilli != 0) fail_at(setup.where("window"), "window: it must be whole milliseconds");
  for (const Stamp& stamp : stamps) {
    if (stamp.name == "stream" || stamp.name == "query")
      fail("the stamp {} is always there; choose another name", stamp.name);
    if (std::ranges::count(stamps, stamp.name, &Stamp::name) > 1) fail("two stamps are named {}", stamp.name);
  }
  for (const FieldPath& field : group_by) {
    if (std::ranges::count(group_by, field.text(), &FieldPath::text) > 1) fail("group_by names {} twice", field.text());
  }
}

Monitor::Monitor(MonitorOptions options, std::string name, const Consumer& consumer, Reporter& reporter)
    : options_(std::move(options)),
      name_(std::move(name)),
      consumer_(consumer),
      reporter_(reporter),
      window_ms_(millis_of(options_.window)) {
  for (const Stamp& stamp : options_.stamps) path_.stamps.push_back(stamp.name);
  path_.stamps.insert(path_.stamps.end(), {"stream", "query"});
}

FieldSelection Monitor::fields() const {
  FieldSelection selection;
  for (const FieldPath& field : options_.group_by) selection.add(field.root_key());
  for (const Stamp& stamp : options_.stamps) {
    if (stamp.key) selection.add(stamp.key->root_key());
  }
  return selection;
}

void Monitor::process(std::span<const StreamRecord> records, Instant now, Outbox& /*out*/) {
  const WindowTally::Limits limits{millis_of(options_.threshold), millis_of(options_.skew_tolerance)};
  const size_t own = options_.stamps.size();
  std::vector<int64_t> stamps(own + 2, epoch_millis(now));
  const std::lock_guard lock(mutex_);
  for (const StreamRecord& record : records) {
    for (size_t i = 0; i < own; ++i) stamps[i] = read_stamp(options_.stamps[i], record);
    stamps[own] = epoch_millis(record.arrival);
    Group& group = group_of(record.data);
    group.last_heard_ms = stamps.back();
    if (group.tally.add(stamps, limits, {record.shard, record.index})) group.metrics.observe(stamps);
  }
}

int64_t Monitor::read_stamp(const Stamp& stamp, const StreamRecord& record) {
  if (!stamp.key) return epoch_millis(record.time);
  const Value* value = stamp.key->find(record.data);
  const Result<Instant> time = stamp.read(value, record.arrival);
  if (time) return epoch_millis(*time);
  reporter_.count_event("missing_stamp", 1, [&] {
    return fmt::format("no stamp {} in {}{}: {} ({}, sequence number {})", stamp.name, stamp.key->text(),
                       value != nullptr ? " = " + printable(to_json(*value)) : "", time.reason(),
                       shard_id(record.shard), consumer_.stream().sequence_number(record.shard, record.index));
  });
  return kNoStamp;
}

Monitor::Group& Monitor::group_of(const Value& data) {
  key_.clear();
  for (const FieldPath& field : options_.group_by) {
    const Value* value = field.find(data);
    if (value == nullptr || (!value->is_text() && !value->is_array() && !value->is_object())) {
      pack(key_, value != nullptr ? *value : Value());
    } else if (value->is_text()) {
      pack(key_, Value::text(utf8_prefix(value->as_text(), kLongestGroupValue)));
    } else {
      pack(key_, Value::text(utf8_prefix(to_json(*value), kLongestGroupValue)));
    }
  }
  if (const auto known = groups_.find(key_.view()); known != groups_.end()) return known->second;

  if (std::ssize(groups_) >= options_.max_groups) {
    reporter_.count_event("group_overflow", 1, [&] {
      return fmt::format("there are more than max_groups {} groups; the rest count as {}", options_.max_groups,
                         kOverflowGroup);
    });
    key_.clear();
    for (size_t i = 0; i < options_.group_by.size(); ++i) pack(key_, Value::text(kOverflowGroup));
  }
  return groups_.try_emplace(key_.str(), path_.stamps.size()).first->second;
}

Value Monitor::unpack_group(std::string_view key, Arena& arena) const {
  Record group(arena, {});
  ByteReader in(key);
  for (const FieldPath& field : options_.group_by) group.append(field.text(), unpack(in, arena));
  return group.object();
}

void Monitor::advance(Instant now, Outbox& out) {
  const int64_t current = floor_div(epoch_millis(now), window_ms_) * window_ms_;
  if (window_start_ms_ && *window_start_ms_ < current) {
    close_window(*window_start_ms_ + window_ms_, out);
    // Windows that passed unseen make one idle row. Those while the daemon was down were not watched, and make none.
    if (*window_start_ms_ < current && !just_restored_) close_window(current, out);
  }
  window_start_ms_ = current;
  just_restored_ = false;
}

std::optional<Instant> Monitor::next_deadline() const {
  return window_start_ms_ ? std::optional(instant_from_millis(*window_start_ms_ + window_ms_)) : std::nullopt;
}

void Monitor::finish(Outbox& out) {
  if (window_start_ms_) close_window(*window_start_ms_ + window_ms_, out);
  window_start_ms_.reset();
  const std::lock_guard lock(mutex_);
  groups_.clear();
}

void Monitor::close_window(int64_t end_ms, Outbox& out) {
  Batch& batch = out.batch_for(options_.tag);
  const Duration lag = consumer_.lag();
  const std::lock_guard lock(mutex_);
  std::erase_if(groups_, [&](const auto& entry) {
    const Group& group = entry.second;
    return group.tally.count == 0 && end_ms - group.last_heard_ms > millis_of(options_.forget_after);
  });
  if (options_.group_by.empty()) groups_.try_emplace("", path_.stamps.size());
  if (groups_.empty()) add_row(Value::object({}), WindowTally(path_.stamps.size()), end_ms, lag, batch);

  std::vector<std::pair<std::string, Groups::value_type*>> in_order;
  Arena scratch;
  for (auto& entry : groups_) in_order.emplace_back(to_json(unpack_group(entry.first, scratch)), &entry);
  std::ranges::sort(in_order);
  for (const auto& [json, entry] : in_order) {
    Group& group = entry->second;
    add_row(unpack_group(entry->first, scratch), group.tally, end_ms, lag, batch);
    group.metrics.close_window(group.tally, end_ms);
    group.tally = WindowTally(path_.stamps.size());
  }
  window_start_ms_ = end_ms;
}

void Monitor::add_row(Value group, const WindowTally& tally, int64_t end_ms, Duration lag, Batch& batch) const {
  const std::string shard = shard_id(tally.oldest.shard);
  const std::string sequence_number = consumer_.stream().sequence_number(tally.oldest.shard, tally.oldest.index);
  const std::array<Field, 2> place{{{"shard", Value::text(shard)}, {"sequence_number", Value::text(sequence_number)}}};
  const ReportRow row{path_, tally, *window_start_ms_, end_ms, group, tally.count > 0 ? Value::object(place) : Value(),
                      lag};
  row.write_to(batch.add(instant_from_millis(end_ms)));
}

std::string Monitor::fingerprint() const {
  std::string text =
      fmt::format("latency {} {} {}", window_ms_, options_.threshold.count(), options_.skew_tolerance.count());
  for (const FieldPath& field : options_.group_by) text += "\ngroup " + field.text();
  for (const Stamp& stamp : options_.stamps) {
    text += fmt::format("\nstamp {} {} {} {}", stamp.name, stamp.key ? stamp.key->text() : "",
                        stamp.pattern.value_or(""), stamp.time_format.value_or(""));
  }
  return text;
}

void Monitor::save(ByteWriter& out) const {
  out.signed_varint(window_start_ms_.value_or(kNoStamp));
  out.varint(groups_.size());
  for (const auto& [key, group] : groups_) {
    out.text(key);
    out.signed_varint(group.last_heard_ms);
    group.tally.save(out);
  }
}

void Monitor::restore(ByteReader& in) {
  if (const int64_t start = in.signed_varint(); start != kNoStamp) window_start_ms_ = start;
  for (size_t left = in.count(); left > 0; --left) {
    Group& group = groups_.try_emplace(std::string(in.text()), path_.stamps.size()).first->second;
    group.last_heard_ms = in.signed_varint();
    group.tally.restore(in);
  }
  just_restored_ = true;
}

std::optional<Instant> Monitor::oldest_open() const {
  const bool any = std::ranges::any_of(groups_, [](const auto& entry) { return entry.second.tally.count > 0; });
  return any ? std::optional(instant_from_millis(*window_start_ms_)) : std::nullopt;
}

void Monitor::collect(MetricWriter& out) const {
  Labels labels{{"monitor", name_}};
  for (const FieldPath& field : options_.group_by) labels.emplace_back(label_for(field, labels), "");

  // Values that differ only in type, like 200 and "200", are one label, and Prometheus refuses a repeated series.
  std::set<Labels> written;
  Arena scratch;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, group] : groups_) {
    const auto values = unpack_group(key, scratch).fields();
    for (size_t i = 0; i < values.size(); ++i) labels[i + 1].second = valid_utf8(to_text(values[i].value));
    if (written.insert(labels).second) group.metrics.collect(path_, labels, out);
  }
}

}  // namespace lagline
