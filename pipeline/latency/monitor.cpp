#include "pipeline/latency/monitor.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/packed.h"
#include "formats/text.h"
#include "pipeline/stream/opaque.h"

namespace lagline {
namespace {

/// A monitor that has not closed its window this long after its end is taken to be blocked.
constexpr int64_t kOverdueMs = 1000;
/// A longer window is not waited out before a stall shows in the live verdict.
constexpr Duration kLongestWaitForStall = std::chrono::seconds(10);

constexpr Metric kStampAbsent{"lagline_window_stamp_absent",
                              "1 for a stamp that no record had in the last window with records."};

/// Also the fields that the report does not read, for a message.
Value whole(const StreamRecord& record, Arena& arena) {
  ByteReader in(record.packed);
  const Value stored = in.at_end() ? Value() : unpack(in, arena);
  return stored.is_object() ? stored : record.data;
}

std::optional<int64_t> restore_clock_reading(ByteReader& in) {
  const int64_t millis = in.signed_varint();
  if (millis == kNoStamp) return std::nullopt;
  if (millis < 0 || millis > epoch_millis(kLatestClockReading)) ByteReader::malformed();
  return millis;
}

Path path_of(const ReportOptions& options) {
  Path path;
  for (const Stamp& stamp : options.stamps) path.stamps.push_back(stamp.name);
  path.stamps.insert(path.stamps.end(), {"stream", "query"});
  return path;
}

}  // namespace

void MonitorOptions::describe(Schema<MonitorOptions>& s) {
  s.option("tag", &MonitorOptions::tag).defaults_to("latency").help("Tag of the report's records.");
  s.include(&MonitorOptions::report);
  s.option("forget_after", &MonitorOptions::forget_after)
      .defaults_to("10m")
      .help("How long a group that has gone silent still gets idle rows.");
  s.option("ignore_waiting_in", &MonitorOptions::ignore_waiting_in)
      .help(
          "Ids of sources and outputs that are meant to be behind, such as a slow archiver, and so raise no verdict.");
}

void MonitorOptions::configure(const Setup& setup) const {
  report.check();
  for (const Stamp& stamp : report.stamps) {
    if (stamp.name == "stream" || stamp.name == "query")
      fail("the stamp {} is always there; choose another name", stamp.name);
  }
  setup.once_loaded([ids = ignore_waiting_in, at = setup.where("ignore_waiting_in"), &roster = setup.roster()] {
    std::vector<std::string_view> known;
    for (const Station& station : roster.stations) known.emplace_back(station.reporter.id());
    for (const std::string& id : ids) {
      if (std::ranges::find(known, id) != known.end()) continue;
      fail_at(at, "no source or buffered output has the id {}{}", printable(id), suggestion(id, known));
    }
  });
}

Monitor::Monitor(MonitorOptions options, std::string name, const Consumer& consumer, const Setup& setup)
    : options_(std::move(options)),
      name_(std::move(name)),
      consumer_(consumer),
      reporter_(setup.reporter()),
      clock_(setup.clock()),
      path_(path_of(options_.report)),
      viewpoint_{setup.roster(),
                 path_,
                 reporter_,
                 setup.stream().name(),
                 options_.report.threshold,
                 options_.ignore_waiting_in},
      empty_(path_.stamps.size(), options_.report.limits()),
      grouping_(options_.report.group_by, options_.report.max_groups),
      nobody_(empty_) {}

void Monitor::process(std::span<const StreamRecord> records, Instant now, Outbox& /*out*/) {
  const std::vector<Stamp>& stamps = options_.report.stamps;
  std::vector<Passage> journey(path_.stamps.size(), {epoch_millis(now)});
  const auto on_overflow = [&] {
    reporter_.count_event("group_overflow", 1, [&] {
      return fmt::format("there are more than max_groups {} groups; the rest count as {}", options_.report.max_groups,
                         Grouping::kOverflowValue);
    });
  };
  Arena arena;
  std::vector<StreamRecord> scratch;
  const std::span<const StreamRecord> objects = as_objects(records, scratch, arena);
  RecordPlace place;
  std::vector<SecondMemo> memos(stamps.size());
  const std::lock_guard lock(mutex_);
  for (const StreamRecord& record : objects) {
    for (size_t i = 0; i < stamps.size(); ++i) journey[i] = read_stamp(stamps[i], record, memos[i]);
    journey[path_.stream()] = {epoch_millis(record.arrival)};
    Group& group = grouping_.find(record.data, groups_, on_overflow, empty_).second;
    group.last_heard = now;
    place.shard = record.shard;
    place.index = record.index;
    if (!record.sequence.empty() || !place.sequence.empty()) place.sequence = record.sequence;
    if (group.tally.add(journey, place)) group.metrics.observe(journey);
  }
  nobody_.last_heard = now;
}

Passage Monitor::read_stamp(const Stamp& stamp, const StreamRecord& record, SecondMemo& memo) {
  const Result<Passage> passage = stamp.read(record.data, record.time, record.arrival, &memo);
  if (passage) return *passage;
  reporter_.count_event("missing_stamp", 1, [&] {
    Arena arena;
    return fmt::format("{} ({}, sequence number {})", stamp.describe_fault(whole(record, arena), passage.reason()),
                       shard_id(record.shard), consumer_.stream().sequence_number_of(record));
  });
  return {};
}

void Monitor::advance(Instant now, Outbox& out) {
  const int64_t window_ms = options_.report.window_ms();
  const int64_t current = floor_div(epoch_millis(now), window_ms) * window_ms;
  if (window_start_ms_ && *window_start_ms_ < current) {
    // Windows while the daemon was down were not watched, and make no row. Others that passed unseen make one.
    if (!just_restored_ || oldest_open()) close_window(std::min(end_of_open_window(), current), out);
    if (!just_restored_ && *window_start_ms_ < current) close_window(current, out);
  }
  just_restored_ = false;
  const std::lock_guard lock(mutex_);
  window_start_ms_ = current;
}

std::optional<Instant> Monitor::next_deadline() const {
  if (!window_start_ms_) return std::nullopt;
  return instant_from_millis(*window_start_ms_) + options_.report.window;
}

/// Going by its last record, since it may have been opened under another `window` setting.
int64_t Monitor::end_of_open_window() const {
  const int64_t window_ms = options_.report.window_ms();
  const int64_t last_ms = std::max(*window_start_ms_, epoch_millis(nobody_.last_heard.value_or(Instant{})));
  return (floor_div(last_ms, window_ms) + 1) * window_ms;
}

void Monitor::finish(Outbox& out) {
  if (window_start_ms_) close_window(end_of_open_window(), out);
  const std::lock_guard lock(mutex_);
  window_start_ms_.reset();
  groups_.clear();
}

void Monitor::close_window(int64_t end_ms, Outbox& out) {
  const int64_t start_ms = *window_start_ms_;
  const Instant end = instant_from_millis(end_ms);
  const Circumstances circumstances(viewpoint_, instant_from_millis(start_ms), end, clock_.now());
  const Duration lag = consumer_.lag();
  Batch& batch = oldest_open() ? out.batch_for(options_.tag) : out.notices_for(options_.tag);

  const std::lock_guard lock(mutex_);
  // In a stall, a group's silence says nothing about the group.
  if (!circumstances.stall()) forget_silent_groups(end);
  if (options_.report.group_by.empty()) groups_.try_emplace("", empty_);
  Arena arena;
  std::map<std::string, std::pair<Value, Group*>> in_order;
  for (auto& [key, group] : groups_) in_order[grouping_.json_of(key) + key] = {grouping_.values_of(key, arena), &group};
  if (in_order.empty()) in_order[""] = {Value::object({}), &nobody_};

  std::vector<ReportRow> rows;
  for (const auto& entry : in_order) {
    const auto [values, group] = entry.second;
    const WindowTally& tally = group->tally;
    const Diagnosis from_stamps = diagnose(path_, tally, shard_id(tally.slowest.shard));
    group->metrics.close_window(tally, circumstances.refine(from_stamps, tally, group->last_heard), end_ms);
    const Value oldest = tally.count > 0 ? fields_of(tally.oldest, consumer_.stream(), arena) : Value();
    rows.push_back({path_, tally, *group->metrics.diagnosis(), start_ms, end_ms, values, oldest, lag});
    rows.back().write_to(batch.add(end));
  }
  overview_.add(rows);
  for (auto& [key, group] : groups_) group.tally = empty_;
  window_start_ms_ = end_ms;
}

void Monitor::forget_silent_groups(Instant end) {
  if (options_.report.group_by.empty()) return;
  std::erase_if(groups_, [&](const auto& entry) {
    const Group& group = entry.second;
    return group.tally.count == 0 && end - *group.last_heard > options_.forget_after;
  });
}

std::string Monitor::fingerprint() const {
  const ReportOptions& report = options_.report;
  // The window and the limits are left out: records that are read again would get later query stamps.
  std::string text = "latency 4";
  for (const FieldPath& field : report.group_by) text += "\ngroup " + field.text();
  for (const Stamp& stamp : report.stamps) {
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
    out.signed_varint(group.last_heard ? epoch_millis(*group.last_heard) : kNoStamp);
    group.tally.save(out);
  }
}

void Monitor::restore(ByteReader& in) {
  window_start_ms_ = restore_clock_reading(in);
  for (size_t left = in.count(); left > 0; --left) {
    Group& group = groups_.try_emplace(std::string(in.text()), empty_).first->second;
    if (const std::optional<int64_t> heard = restore_clock_reading(in)) group.last_heard = instant_from_millis(*heard);
    nobody_.last_heard = std::max(nobody_.last_heard, group.last_heard);
    group.tally.restore(in);
    if (!window_start_ms_ && group.tally.count > 0) ByteReader::malformed();
  }
  just_restored_ = true;
}

std::optional<Instant> Monitor::oldest_open() const {
  const bool any = std::ranges::any_of(groups_, [](const auto& entry) { return entry.second.tally.count > 0; });
  return any ? std::optional(instant_from_millis(*window_start_ms_)) : std::nullopt;
}

std::optional<Diagnosis> Monitor::stall_before_its_row() const {
  const Instant now = clock_.now();
  std::unique_lock lock(mutex_);
  const std::optional<Instant> due = next_deadline();
  lock.unlock();
  const Duration window = options_.report.window;
  const Duration look_back = std::min(window, std::max(options_.report.threshold, kLongestWaitForStall));
  const bool is_overdue = due && epoch_millis(now) >= epoch_millis(*due) + kOverdueMs;
  if (!is_overdue && look_back == window) return std::nullopt;
  return Circumstances(viewpoint_, now - look_back, now, now).stall();
}

Diagnosis Monitor::verdict() const {
  const std::optional<Diagnosis> stall = stall_before_its_row();
  const std::lock_guard lock(mutex_);
  return stall.value_or(overview_.worst());
}

void Monitor::write_to(Record& out) const {
  Arena& arena = out.arena();
  std::vector<Value> stamps;
  for (const std::string& stamp : path_.stamps) stamps.push_back(Value::text(stamp));
  out.append("name", Value::text(name_));
  out.append("stream", Value::text(stream_name()));
  out.append("window_ms", Value::integer(options_.report.window_ms()));
  out.append("threshold_ms", Value::integer(options_.report.limits().threshold_ms));
  out.append("stamps", Value::array(arena.copy<Value>(stamps)));
  const std::optional<Diagnosis> stall = stall_before_its_row();
  const std::lock_guard lock(mutex_);
  overview_.write_to(out, path_, stall);
}

void Monitor::collect(MetricWriter& out) const {
  Labels labels = GroupMetrics::labels_for(name_, options_.report.group_by);
  const std::optional<Diagnosis> stall = stall_before_its_row();
  // Values that differ only in type, like 200 and "200", are one label, and Prometheus refuses a repeated series.
  std::set<Labels> written;
  Arena scratch;
  const std::lock_guard lock(mutex_);
  for (const std::string& stamp : overview_.absent_stamps()) {
    out.gauge(kStampAbsent, {labels.front(), {"stamp", stamp}}, 1);
  }
  if (groups_.empty()) nobody_.metrics.collect_verdict(labels, stall, out);
  for (const auto& [key, group] : groups_) {
    const auto values = grouping_.values_of(key, scratch).fields();
    for (size_t i = 0; i < values.size(); ++i) labels[i + 1].second = valid_utf8(to_text(values[i].value));
    if (!written.insert(labels).second) continue;
    group.metrics.collect_delays(path_, labels, out);
    group.metrics.collect_verdict(labels, stall, out);
  }
}

}  // namespace lagline
