#include "pipeline/incidents/incident_log.h"

#include "formats/text.h"

namespace lagline {
namespace {

constexpr Metric kIncident{"lagline_incident", "1 for each open incident."};
constexpr Metric kOpenIncidents{"lagline_incidents_open", "How many incidents are open."};

constexpr Duration kKeepClosedFor = std::chrono::days(30);
constexpr std::string_view kCountersEntry = "incidents";
constexpr std::string_view kIncidentPrefix = "incident/";

// Nothing shows when these two are over, so they end when their evidence stops coming.
constexpr std::string_view kPassingScope = "passing";
const IncidentKey kDowntimeKey{std::string(kPassingScope), "downtime"};
const IncidentKey kOverflowKey{std::string(kPassingScope), "overflow"};

}  // namespace

void IncidentLog::report(const IncidentKey& key, Finding finding) {
  const std::lock_guard lock(mutex_);
  // Senders can be very many, and must leave room for the daemon's own troubles.
  const size_t limit = finding.is_about_a_sender ? kMaxOpen / 2 : kMaxOpen;
  if (open_.size() < limit || open_.contains(key)) return report_locked(key, std::move(finding));
  finding.reason = fmt::format("More incidents are open than can be listed. One of the others is about {}: {}",
                               printable(finding.subject), finding.reason);
  finding.subject = "(other)";
  report_locked(kOverflowKey, std::move(finding));
}

void IncidentLog::report_downtime(const Downtime::Span& span, std::string_view symptom, double extent) {
  const std::lock_guard lock(mutex_);
  report_locked(kDowntimeKey, {.status = Status::Late,
                               .subject = settings_.node_name,
                               .cause = std::string(kOwnDowntime),
                               .reason = fmt::format("{}, because lagline on {} {}.", symptom,
                                                     printable(settings_.node_name), span.describe()),
                               .since = span.from,
                               .extent = extent});
}

void IncidentLog::report_locked(const IncidentKey& key, Finding finding) {
  const Duration uptime = clock_.uptime();
  const Instant now = clock_.now();
  finding.since = std::min(finding.since, now);
  if (const auto found = open_.find(key); found != open_.end()) {
    OpenIncident& open = found->second;
    Finding& known = open.incident.finding;
    open.last_evidence = uptime;
    open.trend.note(finding.extent, uptime, settings_.window());
    if (finding.status >= known.status) {
      open.milder_since.reset();
      if (finding.status != known.status || finding.cause != known.cause) unsaved_.insert(open.incident.id);
      finding.since = known.since;
      known = std::move(finding);
      return;
    }
    open.milder_since = open.milder_since.value_or(uptime);
    if (uptime - *open.milder_since < settings_.late_after) return;
    close(found, Ending::Changed);
    finding.since = now;
  }
  OpenIncident& open = open_[key];
  open.trend.note(finding.extent, uptime, settings_.window());
  open.incident = {.id = ++last_id_, .key = key, .finding = std::move(finding), .opening_event = ++last_event_};
  open.last_evidence = uptime;
  unsaved_.insert(last_id_);
}

IncidentLog::OpenIncidents::iterator IncidentLog::close(OpenIncidents::iterator entry, Ending ending) {
  Incident& incident = closed_.emplace_back(std::move(entry->second.incident));
  incident.until = std::max(clock_.now(), incident.finding.since);
  incident.ending = ending;
  incident.closing_event = ++last_event_;
  unsaved_.insert(incident.id);
  return open_.erase(entry);
}

void IncidentLog::resolve(const IncidentKey& key, Ending ending) {
  const std::lock_guard lock(mutex_);
  if (const auto found = open_.find(key); found != open_.end()) close(found, ending);
}

void IncidentLog::resolve_in(const std::string& scope, const KeyFilter& is_over, Ending ending) {
  const std::lock_guard lock(mutex_);
  for (auto each = open_.lower_bound({scope}); each != open_.end() && each->first.scope == scope;) {
    each = is_over(each->first) ? close(each, ending) : std::next(each);
  }
}

void IncidentLog::forget_where(const KeyFilter& is_gone) {
  const std::lock_guard lock(mutex_);
  for (auto each = open_.begin(); each != open_.end();) {
    each =
        each->first.scope != kPassingScope && is_gone(each->first) ? close(each, Ending::Forgotten) : std::next(each);
  }
}

bool IncidentLog::forget_subject(std::string_view subject) {
  const std::lock_guard lock(mutex_);
  const size_t before = open_.size();
  for (auto each = open_.begin(); each != open_.end();) {
    each = each->second.incident.finding.subject == subject ? close(each, Ending::Forgotten) : std::next(each);
  }
  return open_.size() < before;
}

void IncidentLog::expire() {
  const std::lock_guard lock(mutex_);
  const Duration uptime = clock_.uptime();
  for (auto each = open_.begin(); each != open_.end();) {
    const bool is_passing = each->first.scope == kPassingScope;
    const Duration limit = std::max(is_passing ? settings_.late_after : settings_.forget_after, 2 * settings_.window());
    const bool is_over = uptime - each->second.last_evidence > limit;
    each = is_over ? close(each, is_passing ? Ending::Recovered : Ending::Forgotten) : std::next(each);
  }
  while (closed_.size() > kMaxClosed || (!closed_.empty() && clock_.now() - *closed_.front().until > kKeepClosedFor)) {
    unsaved_.insert(closed_.front().id);
    closed_.pop_front();
  }
}

std::optional<Finding> IncidentLog::find_open(const IncidentKey& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(key);
  return found != open_.end() ? std::optional(found->second.incident.finding) : std::nullopt;
}

std::optional<Finding> IncidentLog::worst_in(const std::string& scope, std::string_view subject) const {
  const std::lock_guard lock(mutex_);
  const Finding* worst = nullptr;
  for (auto each = open_.lower_bound({scope}); each != open_.end() && each->first.scope == scope; ++each) {
    const Finding& finding = each->second.incident.finding;
    if (finding.subject == subject && (worst == nullptr || finding.status > worst->status)) worst = &finding;
  }
  return worst != nullptr ? std::optional(*worst) : std::nullopt;
}

IncidentLog::Worst IncidentLog::worst_open(size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<const OpenIncident*> all;
  for (const auto& each : open_) all.push_back(&each.second);
  const auto end = all.begin() + static_cast<ptrdiff_t>(std::min(most, all.size()));
  std::partial_sort(all.begin(), end, all.end(), [](const OpenIncident* a, const OpenIncident* b) {
    return std::pair(b->incident.finding.status, a->incident.id) <
           std::pair(a->incident.finding.status, b->incident.id);
  });
  Worst worst{{}, all.size()};
  std::for_each(all.begin(), end, [&, uptime = clock_.uptime()](const OpenIncident* each) {
    worst.incidents.emplace_back(each->incident).trend = each->trend.trend(uptime);
  });
  return worst;
}

std::vector<Incident> IncidentLog::closed(size_t most) const {
  const std::lock_guard lock(mutex_);
  return {closed_.rbegin(), closed_.rbegin() + static_cast<ptrdiff_t>(std::min(most, closed_.size()))};
}

void IncidentLog::collect(MetricWriter& out) const {
  const std::vector<Incident> all = open();
  out.gauge(kOpenIncidents, {}, static_cast<double>(all.size()));
  // Prometheus refuses a repeated series.
  std::set<Labels> series;
  for (const Incident& incident : all) {
    const Finding& each = incident.finding;
    series.insert({{"status", std::string(name_of(each.status))},
                   {"subject", each.subject},
                   {"blame", each.blame},
                   {"cause", each.cause}});
  }
  for (const Labels& labels : series) out.gauge(kIncident, labels, 1);
}

void IncidentLog::restore(const Store& store) {
  const std::lock_guard lock(mutex_);
  // What cannot be read of the history must not keep the records from moving.
  attempt([&] {
    const std::string counters = store.get(kCountersEntry).value_or("");
    ByteReader in(counters);
    last_id_ = in.varint();
    last_event_ = in.varint();
  });
  for (const auto& entry : store.get_all(kIncidentPrefix)) {
    attempt([&] {
      Incident incident = Incident::decode(entry.second);
      last_id_ = std::max(last_id_, incident.id);
      last_event_ = std::max({last_event_, incident.opening_event, incident.closing_event});
      if (incident.until) return closed_.push_back(std::move(incident));
      open_[incident.key] = {incident, clock_.uptime()};
    });
  }
  std::ranges::sort(closed_, {}, &Incident::closing_event);
  last_saved_event_ = last_published_event_ = last_event_;
}

void IncidentLog::save(Transaction& transaction, bool is_last) {
  const std::lock_guard lock(mutex_);
  if (is_last) {
    for (const auto& each : open_) unsaved_.insert(each.second.incident.id);
  }
  if (unsaved_.empty()) return;
  const auto entry_of = [](uint64_t id) { return fmt::format("{}{}", kIncidentPrefix, id); };
  const auto save_if_changed = [&](const Incident& incident) {
    if (unsaved_.erase(incident.id) > 0) transaction.put(entry_of(incident.id), incident.encode());
  };
  for (const auto& each : open_) save_if_changed(each.second.incident);
  for (const Incident& incident : closed_) save_if_changed(incident);
  for (const uint64_t dropped : std::exchange(unsaved_, {})) transaction.erase(entry_of(dropped));
  ByteWriter counters;
  counters.varint(last_id_);
  counters.varint(last_event_);
  transaction.put(std::string(kCountersEntry), counters.str());
  last_saved_event_ = last_event_;
}

void IncidentLog::publish() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(last_published_event_, last_saved_event_) == last_saved_event_) return;
  for (const auto& on_events : subscribers_) on_events();
}

IncidentLog::Events IncidentLog::events(std::optional<uint64_t> after) const {
  std::vector<Event> found;
  const std::lock_guard lock(mutex_);
  const auto is_wanted = [&](uint64_t event) { return event > after.value_or(0) && event <= last_published_event_; };
  const auto add_events_of = [&](const Incident& incident) {
    if (is_wanted(incident.opening_event)) {
      found.emplace_back(Event{incident.opening_event, incident}).incident.until.reset();
    }
    if (is_wanted(incident.closing_event)) found.push_back({incident.closing_event, incident});
  };
  for (const auto& each : open_) add_events_of(each.second.incident);
  for (const Incident& incident : closed_) {
    if (after) add_events_of(incident);
  }
  std::ranges::sort(found, {}, &Event::number);
  return {std::move(found), last_published_event_};
}

void IncidentLog::subscribe(std::function<void()> on_events) {
  const std::lock_guard lock(mutex_);
  subscribers_.push_back(std::move(on_events));
}

}  // namespace lagline
