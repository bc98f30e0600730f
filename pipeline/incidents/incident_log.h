#pragma once

// In the journal:
//
//   incidents        the last id and the last event's number, as varints
//   incident/ID      Incident::encode()

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "formats/time/clock.h"
#include "pipeline/flow/downtime.h"
#include "pipeline/flow/path_settings.h"
#include "pipeline/incidents/incident.h"
#include "pipeline/metrics/metrics.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// The open incidents and the latest closed ones. A check calls report() on evidence of trouble, resolve() on evidence
/// of recovery, and neither when it has no evidence. Any thread may use it.
class IncidentLog {
 public:
  static constexpr size_t kMaxOpen = 2000;
  static constexpr size_t kMaxClosed = 2000;
  using KeyFilter = std::function<bool(const IncidentKey&)>;

  IncidentLog(const PathSettings& settings, const Clock& clock) : settings_(settings), clock_(clock) {}

  /// Opens an incident, or brings the open one up to date. A milder status does not replace a worse one, but opens
  /// another incident once it has lasted for late_after.
  void report(const IncidentKey& key, Finding finding);
  /// Records are late because of this daemon's own downtime. That is one incident, whoever notices.
  void report_downtime(const Downtime::Span& span, std::string_view symptom, double extent);
  void resolve(const IncidentKey& key, Ending ending = Ending::Recovered);
  /// Resolves the incidents of `scope` that `is_over` accepts.
  void resolve_in(const std::string& scope, const KeyFilter& is_over, Ending ending = Ending::Recovered);
  /// Closes those of any scope that `is_gone` accepts.
  void forget_where(const KeyFilter& is_gone);
  /// True if an incident with this subject was open.
  bool forget_subject(std::string_view subject);
  /// Closes what has had no evidence for too long, and drops the oldest closed incidents.
  void expire();

  [[nodiscard]] std::optional<Finding> find_open(const IncidentKey& key) const;
  /// The worst of the open incidents in `scope` that have this subject.
  [[nodiscard]] std::optional<Finding> worst_in(const std::string& scope, std::string_view subject) const;
  /// The worst first.
  [[nodiscard]] std::vector<Incident> open() const { return worst_open(SIZE_MAX).incidents; }
  struct Worst {
    std::vector<Incident> incidents;
    size_t open_count;
  };
  /// The first `most` of those.
  [[nodiscard]] Worst worst_open(size_t most) const;
  /// The latest first.
  [[nodiscard]] std::vector<Incident> closed(size_t most) const;
  void collect(MetricWriter& out) const;

  void restore(const Store& store);
  /// Adds what has changed. With `is_last`, the open incidents' latest sentences too.
  void save(Transaction& transaction, bool is_last);
  /// Says that what save() added has been submitted, which makes its events public.
  void publish();

  struct Event {
    uint64_t number;
    Incident incident;  // without an end, if this is its opening
  };
  struct Events {
    std::vector<Event> events;  // in order
    uint64_t last_number;       // of all that are public
  };
  /// Without `after`, the openings of the incidents that are open.
  [[nodiscard]] Events events(std::optional<uint64_t> after) const;
  /// `on_events` is called when there are new ones. It must be quick.
  void subscribe(std::function<void()> on_events);

 private:
  struct OpenIncident {
    Incident incident;
    Duration last_evidence{0};  // these two are readings of uptime
    std::optional<Duration> milder_since;
    TrendTracker trend;
  };
  using OpenIncidents = std::map<IncidentKey, OpenIncident>;

  // These need the lock.
  void report_locked(const IncidentKey& key, Finding finding);
  OpenIncidents::iterator close(OpenIncidents::iterator entry, Ending ending);

  const PathSettings& settings_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  OpenIncidents open_;
  std::deque<Incident> closed_;  // the oldest first
  std::set<uint64_t> unsaved_;   // ids
  uint64_t last_id_ = 0;
  uint64_t last_event_ = 0;
  uint64_t last_saved_event_ = 0;
  uint64_t last_published_event_ = 0;
  std::vector<std::function<void()>> subscribers_;
};

}  // namespace lagline
