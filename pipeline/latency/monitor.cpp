#include "pipeline/latency/monitor.h"

#include <algorithm>
#include <thread>

#include "formats/json.h"
#include "formats/packed.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "pipeline/flow/subject.h"
#include "pipeline/storage/frame.h"
#include "pipeline/stream/raw_records.h"

namespace lagline {
namespace {

/// A monitor that has not closed its window this long after its end is taken to be blocked.
constexpr int64_t kOverdueMs = 1000;
constexpr Duration kMinClockLead = std::chrono::seconds(1);
/// A longer window is not waited out before a stall shows in the live verdict.
constexpr Duration kLongestWaitForStall = std::chrono::seconds(10);

constexpr Metric kStampAbsent{"lagline_window_stamp_absent",
                              "1 for a stamp that no record had in the last window with records."};

std::optional<int64_t> restore_clock_reading(ByteReader& in) {
  const int64_t millis = in.signed_varint();
  if (millis == kNoStamp) return std::nullopt;
  if (millis < 0 || millis > epoch_millis(kLatestClockReading)) ByteReader::malformed();
  return millis;
}

/// A daemon's report always has its last two stamps.
int64_t whole_way_ms(StampTimes times) {
  return times.back().ms - std::ranges::find_if(times, &StampTime::is_known)->ms;
}

Path path_of(const ReportOptions& options) {
  Path path;
  for (const Stamp& stamp : options.stamps) path.stamps.push_back(stamp.name);
  path.stamps.insert(path.stamps.end(), {"stream", "query"});
  return path;
}

}  // namespace

Monitor::Monitor(MonitorOptions options, std::string name, const Consumer& consumer, IncidentLog& incidents,
                 const Setup& setup)
    : options_(std::move(options)),
      name_(std::move(name)),
      consumer_(consumer),
      reporter_(setup.reporter()),
      clock_(setup.clock()),
      path_(path_of(options_.report)),
      context_{setup.components(),        path_, reporter_, setup.stream().name(), options_.report.threshold,
               options_.ignore_waiting_in},
      empty_(path_.stamps.size(), options_.report.limits()),
      grouping_(options_.report.group_by, options_.report.max_groups),
      nobody_(empty_),
      incidents_(incidents, fmt::format("report/{:016x}", checksum(name_) ^ fingerprint()), reporter_.id()),
      overview_(path_, incidents_.scope(),
                {static_cast<size_t>(options_.report.max_groups), options_.report.window_ms(),
                 to_millis(setup.components().path_settings.forget_after)}),
      slow_records_(setup.components().slow_records) {}

void Monitor::process(std::span<const StreamRecord> records, Instant now, Outbox& /*out*/) {
  const std::vector<Stamp>& stamps = options_.report.stamps;
  std::vector<StampTime> times(path_.stamps.size(), {epoch_millis(now + wall_clock_lead(now))});
  const bool are_counted = is_window_held_ && epoch_millis(now) < window_start_ms_;
  const auto on_overflow = [&] {
    reporter_.count_event("group_overflow", 1, [&] {
      return fmt::format("there are more than max_groups {} groups; the rest count as {}", options_.report.max_groups,
                         Grouping::kOverflowValue);
    });
  };
  Arena arena;
  std::vector<StreamRecord> scratch;
  const std::span<const StreamRecord> objects = as_objects(records, scratch, arena, reporter_);
  RecordPlace place;
  std::vector<SameSecondCache> memos(stamps.size());
  const bool starts_at_event = !stamps.empty() && stamps.front().is_event_time();
  const char* hashed_tag = nullptr;
  size_t tag_hash = 0;
  const std::lock_guard lock(mutex_);
  if (const uint64_t period = slow_records_.period(); std::exchange(slow_period_, period) != period) {
    for (auto& [key, group] : groups_) group.slow_floor_ms = INT64_MIN;
  }
  for (const StreamRecord& record : objects) {
    if (std::exchange(hashed_tag, record.tag.data()) != record.tag.data()) tag_hash = TagSet::hash_of(record.tag);
    for (size_t i = 0; i < stamps.size(); ++i) times[i] = read_stamp(stamps[i], record, memos[i]);
    times[path_.stream()] = {epoch_millis(record.arrival)};
    auto& [key, group] = grouping_.find(record.data, groups_, on_overflow, empty_);
    group.last_heard = now;
    group.tag_hash = tag_hash;
    if (are_counted) continue;
    if (starts_at_event && record.time_is_estimated) ++group.estimated_times;
    place.shard = record.shard;
    place.index = record.index;
    if (!record.sequence.empty() || !place.sequence.empty()) place.sequence = record.sequence;
    if (group.tally.add(times, place)) group.metrics.observe(times);
    if (slow_records_.is_on() && whole_way_ms(times) > group.slow_floor_ms)
      group.slow_floor_ms = keep_slow_record(key, record, times);
  }
  nobody_.last_heard = now;
}

/// Returns the group's new floor.
int64_t Monitor::keep_slow_record(const std::string& key, const StreamRecord& record, StampTimes times) {
  SlowRecord slow{whole_way_ms(times), nearest_instant(times.back().ms), std::string(record.tag)};
  for_each_stretch(times, [&](HopRange range, int64_t millis) { slow.hops.push_back({path_.name_of(range), millis}); });
  slow.copy_fields(record.whole_data());
  slow.shard = shard_id(record.shard);
  slow.sequence_number = consumer_.stream().sequence_number_of(record);
  Arena arena;
  const std::string group = GroupIncidents::name_of(grouping_.values_of(key, arena));
  return slow_records_.add(Subject::id_of(Subject::Kind::Group, group, name_), std::move(slow),
                           options_.report.limits().threshold_ms);
}

/// Windows follow a step of the wall clock only once it has lasted. The other stamps follow at once, and so the query
/// stamp must too.
Duration Monitor::wall_clock_lead(Instant now) const {
  const Duration lead = clock_.now() - now;
  return !is_recovering_ && std::chrono::abs(lead) > kMinClockLead ? lead : Duration::zero();
}

StampTime Monitor::read_stamp(const Stamp& stamp, const StreamRecord& record, SameSecondCache& memo) {
  const Result<StampTime> stamp_time = stamp.read(record.data, record.time, record.trail, record.arrival, &memo);
  if (stamp_time) return *stamp_time;
  reporter_.count_event("missing_stamp", 1, [&] {
    return fmt::format("{} ({}, sequence number {})", stamp.describe_fault(record.whole_data(), stamp_time.reason()),
                       shard_id(record.shard), consumer_.stream().sequence_number_of(record));
  });
  return {};
}

void Monitor::advance(Instant now, Outbox& out) {
  if (is_window_held_) return;
  const int64_t window_ms = options_.report.window_ms();
  const int64_t current = floor_div(epoch_millis(now), window_ms) * window_ms;
  if (window_start_ms_ && *window_start_ms_ < current) {
    // Windows while the daemon was down were not watched, and make no row. Others that passed unseen make one.
    const Duration lead = wall_clock_lead(now);
    if (!just_restored_ || open_count() > 0) close_window(std::min(end_of_open_window(), current), lead, out);
    if (!just_restored_ && *window_start_ms_ < current) close_window(current, lead, out);
  }
  just_restored_ = false;
  if (shared_) {
    const std::optional<Instant> open_before = oldest_open();
    publish(shared_->advance(now, out.earlier_rows_are_committed), wall_clock_lead(now), out);
    out.wants_checkpoint |= oldest_open() != open_before;
  }
  const std::lock_guard lock(mutex_);
  // A window that was opened under a shorter `window` setting keeps its start.
  window_start_ms_ = std::max(window_start_ms_.value_or(current), current);
}

/// The open window becomes the present one.
void Monitor::rewind(Instant from, Instant to, Outbox& out) {
  if (shared_) publish(shared_->finish(), Duration::zero(), out);
  const int64_t window_ms = options_.report.window_ms();
  const std::lock_guard lock(mutex_);
  window_start_ms_ = floor_div(epoch_millis(to), window_ms) * window_ms;
  const auto set_back = [&](Group& group) {
    if (group.last_heard) group.last_heard = std::max(*group.last_heard - (from - to), Instant());
  };
  set_back(nobody_);
  for (auto& [key, group] : groups_) set_back(group);
}

std::optional<Instant> Monitor::next_deadline() const {
  const std::optional<Instant> of_merging = shared_ ? shared_->next_deadline() : std::nullopt;
  return of_merging ? std::min(*of_merging, end_of_window().value_or(Instant::max())) : end_of_window();
}

std::optional<Instant> Monitor::end_of_window() const {
  if (!window_start_ms_) return std::nullopt;
  const int64_t window_ms = options_.report.window_ms();
  return instant_from_millis((floor_div(*window_start_ms_, window_ms) + 1) * window_ms);
}

/// Going by its last record, since it may have been opened under another `window` setting.
int64_t Monitor::end_of_open_window() const {
  const int64_t window_ms = options_.report.window_ms();
  const int64_t last_ms = std::max(*window_start_ms_, epoch_millis(nobody_.last_heard.value_or(Instant{})));
  return (floor_div(last_ms, window_ms) + 1) * window_ms;
}

void Monitor::finish(Outbox& out) {
  if (shared_) {
    await_receipts();
    std::optional<ClosedWindow> last;
    if (window_start_ms_) last = judge_window(end_of_open_window(), Duration::zero());
    publish(shared_->finish(std::move(last)), Duration::zero(), out);
  } else if (window_start_ms_) {
    close_window(end_of_open_window(), Duration::zero(), out);
  }
  const std::lock_guard lock(mutex_);
  window_start_ms_.reset();
  groups_.clear();
}

void Monitor::share_through(std::unique_ptr<Broadcast> broadcast) {
  const ReportOptions& report = options_.report;
  const uint64_t agreed =
      checksum(fmt::format("{} {} {}", fingerprint(), report.window_ms(), report.limits().threshold_ms));
  shared_.emplace(SharedReport::Settings{context_.components.path_settings.node_name, agreed, path_, empty_, grouping_},
                  std::move(broadcast), reporter_);
}

void Monitor::await_receipts() {
  constexpr Duration kPause = std::chrono::milliseconds(10);
  // It counts its own pauses, since the wall clock may go back meanwhile.
  for (Instant now = clock_.now(); shared_ && shared_->expects_receipt(now); now += kPause)
    std::this_thread::sleep_for(kPause);
}

void Monitor::stop_sharing() {
  if (shared_) shared_->send_receipts();
  shared_.reset();
}

void Monitor::close_window(int64_t end_ms, Duration wall_lead, Outbox& out) {
  ClosedWindow window = judge_window(end_ms, wall_lead);
  if (!shared_) return publish({std::move(window), true, true, true}, wall_lead, out);
  for (const ShardLag& each : consumer_.lag_by_shard()) window.shards.insert(each.shard);
  shared_->add(std::move(window));
}

/// Opens the next one.
ClosedWindow Monitor::judge_window(int64_t end_ms, Duration wall_lead) {
  ClosedWindow window{*window_start_ms_, end_ms, consumer_.lag()};
  const Instant end = instant_from_millis(end_ms);
  const BackpressureAnalysis analysis(context_, instant_from_millis(window.start_ms) + wall_lead, end + wall_lead,
                                      clock_.now());
  const std::lock_guard lock(mutex_);
  forget_silent_groups(analysis, end, wall_lead);
  if (options_.report.group_by.empty()) groups_.try_emplace("", empty_);
  const auto close = [&](const std::string& key, Group& group) {
    group.metrics.close_window(group.tally, judge(group, analysis, end, wall_lead), end_ms);
    group.estimated_times = 0;
    window.groups.try_emplace(key, ClosedWindow::Group{std::exchange(group.tally, empty_), *group.metrics.diagnosis()});
  };
  for (auto& [key, group] : groups_) close(key, group);
  const std::optional<Diagnosis> stall = analysis.stall();
  const auto has_the_stall = [&](const auto& entry) { return entry.second.diagnosis.reason == stall->reason; };
  nobody_has_a_row_ = groups_.empty() || (stall && std::ranges::none_of(window.groups, has_the_stall));
  if (nobody_has_a_row_) close("", nobody_);
  window_start_ms_ = end_ms;
  return window;
}

void Monitor::publish(const std::vector<SharedReport::Outcome>& outcomes, Duration wall_lead, Outbox& out) {
  for (const SharedReport::Outcome& outcome : outcomes) publish(outcome, wall_lead, out);
}

void Monitor::publish(const SharedReport::Outcome& outcome, Duration wall_lead, Outbox& out) {
  const ClosedWindow& window = outcome.window;
  Arena arena;
  const std::vector<ReportRow> rows = window.rows(path_, grouping_, consumer_.stream(), arena);
  if (outcome.is_to_be_emitted) {
    Batch& batch = window.has_records() ? out.batch_for(options_.tag) : out.notices_for(options_.tag);
    for (const ReportRow& row : rows) row.write_to(batch.add(instant_from_millis(window.end_ms)));
  }
  if (!outcome.is_to_be_shown) return;
  const std::lock_guard lock(mutex_);
  overview_.add(rows);
  // A window that is closed again after a crash was judged when it was due, with what was waiting then.
  if (is_recovering_) return;
  overview_.remember(rows);
  incidents_.note_window(rows, instant_from_millis(window.start_ms) + wall_lead > context_.components.started);
  if (shared_ && outcome.is_whole) incidents_.forget_all_but(rows);
}

BackpressureAnalysis::Group Monitor::facts_of(const Group& group, Duration wall_lead) const {
  return {group.last_heard ? std::optional(*group.last_heard + wall_lead) : std::nullopt, group.tag_hash,
          options_.report.group_by.empty() || &group == &nobody_, group.is_from_last_run};
}

Diagnosis Monitor::judge(const Group& group, const BackpressureAnalysis& analysis, Instant end,
                         Duration wall_lead) const {
  const WindowTally& tally = group.tally;
  Diagnosis own = diagnose(path_, tally, shard_id(tally.slowest.shard));
  const std::string& first = path_.stamps.front();
  const bool is_estimated = group.estimated_times > tally.count / 2;
  if (own.status == Status::Ok && (is_estimated || tally.min_stamps.front() == kNoStamp)) {
    own = {.status = Status::Unmeasured,
           .reason = is_estimated
                         ? fmt::format("{} of {} records have no time of their own, so stamp {} is only when they "
                                       "were read. Check time_key in <parse>, or give the <stamp> a key.",
                                       group.estimated_times, tally.count, first)
                         : fmt::format("No record has the stamp {}. The log shows what is in its field.", first)};
  }
  Diagnosis verdict = analysis.refine(std::move(own), tally, facts_of(group, wall_lead));
  if (verdict.status != Status::Idle || !options_.expect_every || (&group == &nobody_ && !groups_.empty()))
    return verdict;

  // Nothing could come while this daemon was not running.
  const ComponentRegistry& components = context_.components;
  const Instant resumed = std::max(components.started, components.downtime.last_end()) - wall_lead;
  const bool was_silent = group.metrics.diagnosis() && group.metrics.diagnosis()->status == Status::Silent;
  const Instant last_heard = group.last_heard.value_or(resumed);
  if (end - (was_silent ? last_heard : std::max(last_heard, resumed)) <= *options_.expect_every) return verdict;
  return {.status = Status::Silent,
          .reason = fmt::format("No record has come for {}, and expect_every is {}.",
                                describe_duration(end - last_heard), describe_duration(*options_.expect_every))};
}

void Monitor::forget_silent_groups(const BackpressureAnalysis& analysis, Instant end, Duration wall_lead) {
  if (options_.report.group_by.empty()) return;
  const Duration keep_for =
      options_.expect_every
          ? std::max(options_.forget_after, *options_.expect_every + context_.components.path_settings.forget_after)
          : options_.forget_after;
  Arena arena;
  for (auto each = groups_.begin(); each != groups_.end();) {
    Group& group = each->second;
    // In a stall, a group's silence says nothing about the group.
    const bool is_gone =
        std::exchange(group.is_to_be_forgotten, false) ||
        (end - *group.last_heard > keep_for && !analysis.stall_of(facts_of(group, wall_lead), Status::Idle));
    if (!is_gone || group.tally.count > 0) {
      ++each;
      continue;
    }
    // Another worker may have the group now.
    if (!shared_) incidents_.forget(grouping_.values_of(each->first, arena));
    each = groups_.erase(each);
  }
}

bool Monitor::forget(std::string_view name) {
  Arena arena;
  const std::lock_guard lock(mutex_);
  bool is_known = overview_.forget(name);
  for (auto& [key, group] : groups_) {
    if (GroupIncidents::name_of(grouping_.values_of(key, arena)) == name) is_known = group.is_to_be_forgotten = true;
  }
  return is_known;
}

uint64_t Monitor::fingerprint() const {
  const ReportOptions& report = options_.report;
  std::string text = "latency 4";
  for (const FieldPath& field : report.group_by) text += "\ngroup " + field.text();
  for (const Stamp& stamp : report.stamps) {
    text += fmt::format("\nstamp {} {} {} {}", stamp.name, stamp.key ? stamp.key->text() : "",
                        stamp.pattern.value_or(""), stamp.time_format.value_or(""));
  }
  return checksum(text);
}

void Monitor::save_progress(ByteWriter& out) { out.signed_varint(window_start_ms_.value_or(kNoStamp)); }

void Monitor::save(ByteWriter& out) {
  out.fixed(fingerprint());
  save_progress(out);
  out.varint(groups_.size());
  for (const auto& [key, group] : groups_) {
    out.text(key);
    out.signed_varint(group.last_heard ? epoch_millis(*group.last_heard) : kNoStamp);
    group.tally.save(out);
  }
}

std::optional<Instant> Monitor::restore(const Saved& saved) {
  just_restored_ = is_recovering_ = true;
  is_window_held_ = !saved.is_version_1;
  ByteReader in(saved.state);
  const bool fits = in.fixed<uint64_t>() == fingerprint();
  window_start_ms_ = restore_clock_reading(in);
  if (fits) restore_groups(in);
  if (!saved.progress.empty()) {
    ByteReader progress(saved.progress.back());
    const std::optional<int64_t> last_start_ms = restore_clock_reading(progress);
    if (std::exchange(window_start_ms_, last_start_ms) != last_start_ms) {
      for (auto& [key, group] : groups_) group.tally = empty_;
    }
  }
  is_window_held_ = is_window_held_ && window_start_ms_;
  if (fits) return std::nullopt;
  reporter_.log(LogLevel::Info, "the report's stamps or groups have changed; reading its open window again");
  return history().since;
}

void Monitor::restore_groups(ByteReader& in) {
  for (size_t left = in.count(); left > 0; --left) {
    Group& group = groups_.try_emplace(std::string(in.text()), empty_).first->second;
    if (const std::optional<int64_t> heard = restore_clock_reading(in)) group.last_heard = instant_from_millis(*heard);
    nobody_.last_heard = std::max(nobody_.last_heard, group.last_heard);
    group.is_from_last_run = group.last_heard.has_value();
    group.tally.restore(in);
    if (!window_start_ms_ && group.tally.count > 0) ByteReader::malformed();
  }
}

Query::History Monitor::history() const {
  if (!window_start_ms_) return {};
  std::vector<Instant> starts = shared_ ? shared_->open_windows() : std::vector<Instant>();
  starts.push_back(instant_from_millis(*window_start_ms_));
  return {starts.front(), starts};
}

uint64_t Monitor::open_count() const {
  uint64_t count = 0;
  for (const auto& [key, group] : groups_) count += group.tally.count;
  return count;
}

std::optional<Instant> Monitor::oldest_open() const {
  const History open = history();
  return open.window_starts.size() > 1 || open_count() > 0 ? open.since : std::nullopt;
}

LiveStalls Monitor::live_stalls() const {
  const Instant now = clock_.now();
  std::unique_lock lock(mutex_);
  const std::optional<Instant> due = end_of_window();
  lock.unlock();
  const Duration window = options_.report.window;
  const Duration look_back = std::min(window, std::max(options_.report.threshold, kLongestWaitForStall));
  const bool is_overdue = due && epoch_millis(now) >= epoch_millis(*due) + kOverdueMs;
  if (!is_overdue && look_back == window) return {};
  const BackpressureAnalysis analysis(context_, now - look_back, now, now);
  LiveStalls stalls{analysis.stall()};
  if (!stalls.worst) return stalls;
  stalls.by_group["{}"] = *stalls.worst;
  lock.lock();
  for (const auto& [key, group] : groups_) {
    const Status own = group.metrics.diagnosis() ? group.metrics.diagnosis()->status : Status::Idle;
    if (auto stall = analysis.stall_of(facts_of(group, {}), own))
      stalls.by_group[grouping_.json_of(key)] = std::move(*stall);
  }
  return stalls;
}

Diagnosis Monitor::verdict() const {
  const LiveStalls stalls = live_stalls();
  const std::lock_guard lock(mutex_);
  return verdict_with(stalls);
}

Diagnosis Monitor::verdict_with(const LiveStalls& stalls) const {
  const std::optional<Diagnosis>& worst = stalls.worst ? stalls.worst : overview_.worst();
  const uint64_t count = worst && worst->status != Status::Idle ? 0 : open_count();
  if (count == 0)
    return worst.value_or(Diagnosis{.status = Status::Idle, .reason = "The first window has not ended yet."});
  return {
      .status = Status::Idle,
      .reason = fmt::format("Records are coming: the open window has {} so far, and is judged when it ends.", count)};
}

void Monitor::write_to(Record& out) const {
  Arena& arena = out.arena();
  out.append("name", Value::text(name_));
  out.append("stream", Value::text(stream_name()));
  out.append("window_ms", Value::integer(options_.report.window_ms()));
  out.append("threshold_ms", Value::integer(options_.report.limits().threshold_ms));
  out.append("stamps", array_of_texts(path_.stamps, arena));
  const LiveStalls stalls = live_stalls();
  const std::lock_guard lock(mutex_);
  verdict_with(stalls).write_to(out);
  Record open(arena, {});
  open.append("count", Value::count(open_count()));
  open.set_text_or_null("end", end_of_window() ? to_iso8601(*end_of_window()) : "");
  open.append("is_first", Value::boolean(!overview_.worst()));
  out.append("open_window", open.object());
  overview_.write_to(out, stalls);
}

void Monitor::write_groups_to(Record& out, std::string_view search, size_t most) const {
  out.append("group_by", array_of_texts(options_.report.group_by, out.arena(), &FieldPath::text));
  const LiveStalls stalls = live_stalls();
  const std::lock_guard lock(mutex_);
  overview_.table().write_to(out, search, most, stalls);
}

void Monitor::collect(MetricWriter& out) const {
  Labels labels = GroupMetrics::labels_for(name_, options_.report.group_by);
  const LiveStalls stalls = live_stalls();
  // Values that differ only in type, like 200 and "200", are one label, and Prometheus refuses a repeated series.
  std::set<Labels> written;
  Arena scratch;
  const std::lock_guard lock(mutex_);
  for (const std::string& stamp : overview_.absent_stamps()) {
    out.gauge(kStampAbsent, {labels.front(), {"stamp", stamp}}, 1);
  }
  const Labels of_nobody = labels;
  for (const auto& [key, group] : groups_) {
    const Value values = grouping_.values_of(key, scratch);
    for (size_t i = 0; i < values.fields().size(); ++i)
      labels[i + 1].second = valid_utf8(to_text(values.fields()[i].value));
    if (!written.insert(labels).second) continue;
    group.metrics.collect_delays(path_, labels, out);
    group.metrics.collect_verdict(labels, stalls.of(values), out);
  }
  const bool has_a_lone_stall = stalls.worst && stalls.by_group.size() == 1;
  if ((groups_.empty() || nobody_has_a_row_ || has_a_lone_stall) && !written.contains(of_nobody)) {
    nobody_.metrics.collect_verdict(of_nobody, stalls.worst, out);
  }
}

}  // namespace lagline
