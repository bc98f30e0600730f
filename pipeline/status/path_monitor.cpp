#include "pipeline/status/path_monitor.h"

#include <random>

#include "pipeline/buffer/figures.h"
#include "pipeline/latency/monitor.h"
#include "pipeline/status/output_check.h"
#include "pipeline/status/output_status.h"

namespace lagline {
namespace {

constexpr std::string_view kAliveEntry = "alive";
constexpr std::string_view kNodeScope = "node";
constexpr size_t kClosedIncidentsShown = 100;
/// An idle daemon has nothing that a crash could make late, so it writes less often.
constexpr int kIdleWindowsPerSave = 30;
constexpr uint64_t kWindowsPerSlowRecordPeriod = 6;

}  // namespace

PathMonitor::PathMonitor(ComponentRegistry& components, const Clock& clock)
    : components_(components),
      settings_(components.path_settings),
      clock_(clock),
      incidents_(settings_, clock),
      senders_(incidents_, components.downtime, settings_, clock),
      completeness_(components, senders_, clock),
      run_(std::random_device()()) {}

LatenessCheck::Context PathMonitor::context() {
  const Instant now = clock_.now();
  Instant resumed;
  // One of these lies ahead if the clock has been set back since.
  for (const Instant each : {components_.started, components_.downtime.last_end(), completeness_.last_step()}) {
    if (each <= now) resumed = std::max(resumed, each);
  }
  return {incidents_, components_.downtime, settings_, components_.started, resumed};
}

void PathMonitor::open(Store& store) {
  store_ = &store;
  daemon_ = checksum(store.root());
  window_began_ = clock_.uptime();
  if (const std::optional<std::string> alive = store.get(kAliveEntry)) {
    attempt([&] {
      ByteReader in(*alive);
      const Instant last_alive = in.clock_reading();
      const Instant emitted_until = in.clock_reading();
      const bool was_set_back = in.varint() != 0 || last_alive > components_.started;
      components_.downtime.note_restart(last_alive, components_.started);
      history_.restarts.open(store, {last_alive, components_.started});
      if (was_set_back) return completeness_.distrust_waiting_records();
      for (TaskStats& stats : components_.task_stats) {
        if (stats.role == Role::Input) stats.emitted_until = emitted_until;
      }
    });
  }
  incidents_.restore(store);
  if (!settings_.without_source) senders_.open(store);
  for (Monitor* monitor : components_.monitors) monitor->overview().restore(store);
  for (WindowHistory& history : history_.histories()) history.restore(store);
  for (TaskStats& stats : components_.task_stats) {
    if (stats.role != Role::Service) source_checks_.emplace_back(stats, components_);
  }
  for (const Reporter& plugin : components_.plugins) drop_checks_.emplace_back(plugin);
}

/// Not in open(), since a config that then fails to start must change nothing.
void PathMonitor::forget_what_has_left_the_config(Transaction& transaction) {
  std::set<std::string> scopes = senders_.scopes();
  scopes.emplace(kNodeScope);
  for (const Route& route : components_.routes) scopes.insert(output_scope(route.output->id()));
  for (const SourceCheck& check : source_checks_) scopes.insert(check.scope());
  for (const Reporter& plugin : components_.plugins) scopes.insert(DropCheck::scope_of(plugin));
  for (const Monitor* monitor : components_.monitors) scopes.insert(monitor->scope());
  incidents_.forget_where([&](const IncidentKey& key) { return !scopes.contains(key.scope); });
  for (const WindowHistory* history : histories()) scopes.insert(history->scope());
  for (const auto& [key, window] : store_->get_all(WindowHistory::kKeyPrefix)) {
    if (!scopes.contains(key.substr(0, key.rfind('/'))))
      transaction.erase(std::string(WindowHistory::kKeyPrefix) + key);
  }
}

Duration PathMonitor::poll() {
  const Duration uptime = clock_.uptime();
  const Duration interval = settings_.check_interval();
  if (last_check_ && uptime - *last_check_ < interval) return interval - (uptime - *last_check_);
  if (!last_check_ && !settings_.without_source) {
    Transaction transaction;
    forget_what_has_left_the_config(transaction);
    if (transaction.stores_anything()) store_->submit(std::move(transaction));
  }
  const Duration frozen = components_.downtime.time_frozen();
  const Duration elapsed = uptime - std::exchange(last_check_, uptime).value_or(uptime);
  const Duration running = std::max(elapsed - (frozen - std::exchange(time_frozen_, frozen)), Duration::zero());
  const Duration window = uptime - window_began_;
  const bool ends_window = window >= settings_.window();
  if (ends_window) window_began_ = uptime;

  const Instant now = clock_.now();
  completeness_.note_streams(now);
  const std::vector<Wait> waits = find_waits(components_, now);
  completeness_.note_waits(waits, now);
  note_oldest_waits(waits, now);
  check_node(now);
  for (const Route& route : components_.routes) check_output(route, components_, waits, context(), now);
  for (SourceCheck& check : source_checks_) check.check_waits(waits, context(), now);
  senders_.check(running, ends_window);
  if (ends_window) end_window(waits, window, now);
  note_sources(now);
  incidents_.expire();
  save(false);
  return interval;
}

void PathMonitor::end_window(std::span<const Wait> waits, Duration length, Instant now) {
  HistoryWindow sources{epoch_millis(std::max(now - length, Instant())), epoch_millis(now)};
  HistoryWindow senders = sources;
  HistoryWindow outputs = sources;
  for (SourceCheck& check : source_checks_) sources.add(check.source().reporter.id(), check.end_window(context(), now));
  for (DropCheck& check : drop_checks_) check.end_window(incidents_, settings_, now);
  senders_.end_window(senders);
  for (const Route& route : components_.routes) {
    const LongestDelays longest = route.deliveries->end_window();
    const Finding verdict = OutputStatus(route, components_, incidents_, completeness_, now).verdict();
    const Wait* wait = wait_for_output(route, waits);
    outputs.add(route.output->id(), {longest.records,
                                     verdict.status,
                                     verdict.blame,
                                     longest.total,
                                     {longest.event_to_read, longest.read_to_delivery},
                                     wait != nullptr ? std::optional(to_millis(wait->age(now))) : std::nullopt});
  }
  history_.add(Subject::Kind::Source, std::move(sources));
  history_.add(Subject::Kind::Sender, std::move(senders));
  history_.add(Subject::Kind::Output, std::move(outputs));
  if (++windows_ % kWindowsPerSlowRecordPeriod == 0) components_.slow_records.end_period(now);
}

void PathMonitor::note_sources(Instant now) {
  decltype(source_verdicts_) verdicts;
  for (const SourceCheck& check : source_checks_) {
    const auto is_fed_by_it = [&](const Route& route) {
      return std::ranges::count(route.sources, &check.source()) > 0;
    };
    if (std::ranges::any_of(components_.routes, is_fed_by_it))
      verdicts.emplace_back(&check.source().reporter, check.verdict(context(), now));
  }
  const std::lock_guard lock(mutex_);
  source_verdicts_ = std::move(verdicts);
}

std::vector<WindowHistory*> PathMonitor::histories() {
  std::vector<WindowHistory*> all;
  for (WindowHistory& history : history_.histories()) all.push_back(&history);
  for (Monitor* monitor : components_.monitors)
    std::ranges::copy(monitor->overview().histories(), std::back_inserter(all));
  return all;
}

void PathMonitor::check_node(Instant now) {
  const auto report = [&](const char* name, const char* cause, std::string reason, Duration age) {
    incidents_.report(
        {std::string(kNodeScope), name},
        {Status::Stalled, settings_.node_name, std::string(kReadToDelivery), cause, std::move(reason), now - age});
  };
  if (const std::vector<std::string> stranded = components_.stranded_records.sentences(); stranded.empty()) {
    incidents_.resolve({std::string(kNodeScope), "stranded"});
  } else {
    report("stranded", "stranded_records", stranded.front(), {});
  }

  const std::string fault = components_.disk.fault();
  const DiskBudget::Usage usage = components_.disk_budget->usage();
  disk_fails_since_ = fault.empty() ? std::nullopt : std::optional(disk_fails_since_.value_or(*last_check_));
  const Duration failing_for = *last_check_ - disk_fails_since_.value_or(*last_check_);
  if (failing_for > settings_.late_after) {
    report("disk", "disk_fails", fmt::format("Nothing can be stored: {}.", fault), failing_for);
  } else if (usage.full_for > settings_.late_after) {
    report("disk", "disk_full", usage.describe_full(), *usage.full_for);
  } else if (fault.empty() && !usage.full_for) {
    incidents_.resolve({std::string(kNodeScope), "disk"});
  }
}

void PathMonitor::note_oldest_waits(std::span<const Wait> waits, Instant now) {
  const std::lock_guard lock(mutex_);
  oldest_waits_.clear();
  for (const Route& route : components_.routes) {
    const auto oldest = std::ranges::find_if(waits, [&](const Wait& wait) {
      const bool is_on_route =
          &wait.stats->reporter == route.output || std::ranges::count(route.sources, wait.stats) > 0;
      return is_on_route && !wait.unfinished && wait.age(now) >= settings_.check_interval();
    });
    if (oldest != waits.end()) oldest_waits_.emplace(route.output, *oldest);
  }
}

void PathMonitor::save(bool is_last) {
  // While the disk fails, the changes collect where they take no more memory.
  if (is_saving_ && !is_last) return;
  Transaction transaction;
  incidents_.save(transaction, is_last);
  senders_.save(transaction, is_last);
  for (WindowHistory* history : histories()) history->save(transaction);
  if (!settings_.without_source) history_.restarts.save(transaction);

  uint64_t records = 0;
  Instant emitted_until = clock_.now();
  for (const TaskStats& stats : components_.task_stats) {
    if (stats.role != Role::Input) continue;
    records += stats.reporter.records_in();
    // What is not committed is read again after a crash.
    emitted_until = std::min({emitted_until, stats.emitted_until.load(), stats.earliest_unfinished()});
  }
  const Duration uptime = clock_.uptime();
  const Duration interval = settings_.window() * (records != records_at_alive_ ? 1 : kIdleWindowsPerSave);
  if (is_last || transaction.stores_anything() || !alive_saved_ || uptime - *alive_saved_ >= interval) {
    alive_saved_ = uptime;
    records_at_alive_ = records;
    ByteWriter alive;
    for (const Instant time : {clock_.now(), emitted_until}) alive.signed_varint(epoch_nanos(time));
    alive.varint(completeness_.has_records_from_before_a_step() ? 1 : 0);
    if (!settings_.without_source) transaction.put(std::string(kAliveEntry), alive.str());
    is_saving_ = true;
    transaction.after_commit([this] { is_saving_ = false; });
    store_->submit(std::move(transaction));
  }
  incidents_.publish();
}

void PathMonitor::stop() {
  if (has_started_ && !store_->is_failing()) save(true);
}

const Route* PathMonitor::route_to(const Reporter& output) const {
  const auto found = std::ranges::find(components_.routes, &output, &Route::output);
  return found != components_.routes.end() ? &*found : nullptr;
}

std::optional<SenderReport> PathMonitor::report_for(const Reporter& output) {
  const Route* route = route_to(output);
  if (route == nullptr) return std::nullopt;
  const Instant now = clock_.now();
  SenderReport report{.name = settings_.node_name,
                      .daemon = daemon_,
                      .link = checksum(output.id()),
                      .run = run_,
                      .serial = ++last_serial_,
                      .sent = now,
                      .complete_until = completeness_.of(*route, now)};
  const IncidentLog::Worst worst = incidents_.worst_open(SenderReport::kMaxTroubles);
  report.trouble_count = worst.open_count;
  for (const Incident& each : worst.incidents) {
    report.troubles.push_back({each.id, each.key.scope == output_scope(output.id()), each.finding});
  }
  const std::lock_guard lock(mutex_);
  if (const auto wait = oldest_waits_.find(&output); wait != oldest_waits_.end()) report.waiting = wait->second;
  return report;
}

bool PathMonitor::may_say_goodbye(const Reporter& output) const {
  const Route* route = route_to(output);
  if (!has_started_ || route == nullptr || !is_drained(*route)) return false;
  const auto is_consumer = [](const TaskStats* source) { return source->role == Role::Consumer; };
  return std::ranges::none_of(route->sources, is_consumer) ||
         std::ranges::all_of(components_.routes,
                             [&](const Route& each) { return each.stream.empty() || is_drained(each); });
}

bool PathMonitor::is_drained(const Route& route) const {
  const BufferGauge* buffer = components_.buffer_of(*route.output);
  if (buffer != nullptr && buffer->earliest_waiting() != Instant::max()) return false;
  const Instant now = clock_.now();
  return std::ranges::none_of(route.sources, [&](const TaskStats* source) {
    const std::optional<Backlog> unread = source->task.backlog(now);
    // A file that is still being written nearly always has a few unread lines.
    const bool is_behind =
        unread && !unread->unfinished && (source->role != Role::Input || now - unread->since > settings_.late_after);
    return is_behind ||
           std::min(source->earliest_unfinished(), senders_.complete_until(source->reporter)) != Instant::max();
  });
}

bool PathMonitor::forget(std::string_view name) {
  bool was_known = senders_.forget(name);
  for (Monitor* monitor : components_.monitors) was_known |= monitor->forget(name);
  return incidents_.forget_subject(name) || was_known;
}

std::optional<Subject> PathMonitor::subject_of(const Incident& incident) const {
  const std::string& scope = incident.key.scope;
  if (std::optional<std::string> name = Sender::name_in(scope)) return Subject{Subject::Kind::Sender, std::move(*name)};
  for (const Monitor* monitor : components_.monitors) {
    if (scope != monitor->scope()) continue;
    const std::optional<std::string> group = GroupIncidents::group_of(incident);
    return Subject{group ? Subject::Kind::Group : Subject::Kind::Report, group.value_or(""), monitor->name()};
  }
  for (const Route& route : components_.routes) {
    const std::string& id = route.output->id();
    if (scope == output_scope(id) || scope == DropCheck::scope_of(*route.output))
      return Subject{Subject::Kind::Output, id};
  }
  for (const SourceCheck& check : source_checks_) {
    const Reporter& source = check.source().reporter;
    if (scope == check.scope() || scope == DropCheck::scope_of(source))
      return Subject{Subject::Kind::Source, source.id()};
  }
  return std::nullopt;
}

void PathMonitor::write_to(Record& out, Instant now) const {
  Arena& arena = out.arena();
  std::vector<Incident> incidents = incidents_.open();
  std::ranges::move(incidents_.closed(kClosedIncidentsShown), std::back_inserter(incidents));
  out.set_text("node_name", settings_.node_name);
  out.append("late_after_ms", Value::integer(to_millis(settings_.late_after)));
  std::unique_lock lock(mutex_);
  out.append("sources", array_of_objects(source_verdicts_, arena, [](const auto& each, Record& object) {
               object.set_text("id", each.first->id());
               object.set_text("type", each.first->type());
               object.append("status", Value::text(name_of(each.second.status)));
               object.set_text_or_null("cause", each.second.cause);
               object.set_text_or_null("reason", each.second.reason);
             }));
  lock.unlock();
  out.append("outputs", array_of_objects(components_.routes, arena, [&](const Route& route, Record& object) {
               OutputStatus(route, components_, incidents_, completeness_, now).write_to(object);
             }));
  out.append("senders", senders_.describe(arena));
  out.append("incidents", array_of_objects(incidents, arena, [&](const Incident& incident, Record& object) {
               const std::optional<Subject> about = subject_of(incident);
               incident.write_to(object);
               object.set_text_or_null("trend", incident.trend ? name_of(*incident.trend) : "");
               object.append("about", about ? about->address(arena) : Value());
             }));
}

void PathMonitor::collect(MetricWriter& out) const {
  incidents_.collect(out);
  senders_.collect(out);
  const Instant now = clock_.now();
  for (const Route& route : components_.routes)
    OutputStatus(route, components_, incidents_, completeness_, now).collect(out);
}

}  // namespace lagline
