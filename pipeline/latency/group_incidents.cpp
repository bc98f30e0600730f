#include "pipeline/latency/group_incidents.h"

#include "formats/json.h"
#include "formats/units.h"

namespace lagline {
namespace {

/// When more groups than this have their records waiting in one place, that is one incident.
constexpr size_t kMaxGroupsNamed = 3;

// How the names of the incidents' keys start.
constexpr std::string_view kDelayOf = "delay ";
constexpr std::string_view kSilenceOf = "silence ";
constexpr std::string_view kWaitingIn = "waiting ";
constexpr std::string_view kUnmeasured = "unmeasured";

/// Such a verdict is about records that wait or have waited, and ends when no more of them come.
bool is_about_a_backlog(const Diagnosis& verdict) {
  return verdict.status == Status::Stalled || verdict.cause == Cause::SlowConsumer ||
         verdict.cause == Cause::CatchingUp || verdict.cause == Cause::SenderAway;
}

double extent_of(const ReportRow& row) {
  if (const std::optional<Duration> age = row.diagnosis.age_of_queue()) return to_seconds(*age);
  const WindowTally& tally = row.evidence();
  if (const std::optional<Evidence> skew = tally.skew()) return static_cast<double>(-skew->mean_ms()) / 1000;
  return tally.lateness() ? static_cast<double>(tally.total.percentile(99)) / 1000 : 0;
}

}  // namespace

std::string GroupIncidents::name_of(const Value& group) {
  std::string name;
  for (const Field& field : group.fields()) {
    name += (name.empty() ? "" : ", ") + (field.value.is_null() ? "(none)" : to_text(field.value));
  }
  return bounded_name(name);
}

std::optional<std::string> GroupIncidents::group_of(const Incident& incident) {
  // Such a key ends in the group's values as JSON.
  const std::string& key = incident.key.name;
  if (!key.ends_with('}')) return std::nullopt;
  return key.ends_with(" {}") ? "" : incident.finding.subject;
}

Finding GroupIncidents::finding_of(const ReportRow& row) const {
  const Diagnosis& verdict = row.diagnosis;
  const std::string name = name_of(row.group);
  const Instant start = instant_from_millis(row.start_ms);
  return {.status = verdict.status,
          .subject = name.empty() ? report_id_ : name,
          .blame = verdict.blame,
          .cause = std::string(lagline::name_of(verdict.cause)),
          .reason = verdict.reason,
          .since = verdict.status == Status::Stalled && verdict.waiting ? verdict.waiting->backlog.since : start,
          .extent = extent_of(row)};
}

void GroupIncidents::note_window(std::span<const ReportRow> rows, bool sees_stalls) {
  bool any_measured = false;
  for (const ReportRow& row : rows) {
    note_own_verdict(row);
    any_measured |= row.tally.count > 0 && row.diagnosis.status != Status::Unmeasured;
  }
  // That is the row of a report that has no group yet.
  if (!rows.front().group.fields().empty()) log_.resolve({scope_, std::string(kSilenceOf) + "{}"});
  if (any_measured && unmeasured_.empty()) log_.resolve({scope_, std::string(kUnmeasured)});
  note_shared_verdicts(rows, sees_stalls);
}

void GroupIncidents::note_own_verdict(const ReportRow& row) {
  const Diagnosis& verdict = row.diagnosis;
  const std::string group = to_json(row.group);
  const IncidentKey silence{scope_, std::string(kSilenceOf) + group};
  if (verdict.status == Status::Silent) log_.report(silence, finding_of(row));
  if (row.tally.count > 0) log_.resolve(silence);
  const WindowTally& tally = row.evidence();
  if (tally.count == 0) return;

  if (verdict.status == Status::Unmeasured) {
    unmeasured_.insert(group);
    Finding finding = finding_of(row);
    finding.subject = report_id_;
    return log_.report({scope_, std::string(kUnmeasured)}, std::move(finding));
  }
  unmeasured_.erase(group);
  const IncidentKey delay{scope_, std::string(kDelayOf) + group};
  if (!tally.lateness() && !tally.skew()) {
    log_.resolve(delay);
  } else if (verdict.downtime) {
    log_.report_downtime(*verdict.downtime, describe_lateness(tally), extent_of(row));
  } else if (!is_about_a_backlog(verdict)) {
    log_.report(delay, finding_of(row));
  }
}

void GroupIncidents::note_shared_verdicts(std::span<const ReportRow> rows, bool sees_stalls) {
  std::map<std::string, std::vector<const ReportRow*>> by_trouble;
  for (const ReportRow& row : rows) {
    const Diagnosis& verdict = row.diagnosis;
    if (!is_about_a_backlog(verdict)) continue;
    by_trouble[fmt::format("{}{} {} ", kWaitingIn, lagline::name_of(verdict.status), verdict.blame)].push_back(&row);
  }
  std::set<std::string> open;
  for (const auto& [trouble, sharing] : by_trouble) {
    if (sharing.size() > kMaxGroupsNamed) {
      Finding finding = finding_of(*sharing.front());
      finding.subject = report_id_;
      finding.reason += fmt::format(" That concerns {} groups.", sharing.size());
      log_.report({scope_, *open.insert(trouble).first}, std::move(finding));
      continue;
    }
    for (const ReportRow* row : sharing)
      log_.report({scope_, *open.insert(trouble + to_json(row->group)).first}, finding_of(*row));
  }
  if (!sees_stalls) return;
  log_.resolve_in(scope_,
                  [&](const IncidentKey& key) { return key.name.starts_with(kWaitingIn) && !open.contains(key.name); });
}

void GroupIncidents::forget(const Value& group) {
  const std::string json = to_json(group);
  for (const std::string_view kind : {kDelayOf, kSilenceOf})
    log_.resolve({scope_, std::string(kind) + json}, Ending::Forgotten);
  if (unmeasured_.erase(json) > 0 && unmeasured_.empty())
    log_.resolve({scope_, std::string(kUnmeasured)}, Ending::Forgotten);
}

void GroupIncidents::forget_all_but(std::span<const ReportRow> rows) {
  std::set<std::string, std::less<>> groups;
  for (const ReportRow& row : rows) groups.insert(to_json(row.group));
  const auto is_gone = [&](const IncidentKey& key) {
    return std::ranges::any_of(std::array{kDelayOf, kSilenceOf}, [&](std::string_view kind) {
      return key.name.starts_with(kind) && !groups.contains(std::string_view(key.name).substr(kind.size()));
    });
  };
  log_.resolve_in(scope_, is_gone, Ending::Forgotten);
  const size_t erased = std::erase_if(unmeasured_, [&](const std::string& group) { return !groups.contains(group); });
  if (erased > 0 && unmeasured_.empty()) log_.resolve({scope_, std::string(kUnmeasured)}, Ending::Forgotten);
}

}  // namespace lagline
