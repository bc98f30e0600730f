#include "pipeline/senders/sender.h"

#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "pipeline/context/reporter.h"

namespace lagline {
namespace {

constexpr Duration kKeepPassersByFor = std::chrono::minutes(10);
constexpr Duration kOldestEntry = std::chrono::minutes(5);
/// Incidents stop there if laglines forward to one another in a circle.
constexpr uint32_t kMaxRelays = 8;

constexpr std::string_view kSenderScope = "sender/";
constexpr std::string_view kSilence = "silence";
constexpr std::string_view kLateness = "lateness";

}  // namespace

Sender::Sender(std::string_view key, std::string name, const Receiver& receiver)
    : scope_(fmt::format("{}{}", kSenderScope, key)),
      name_(std::move(name)),
      receiver_(&receiver),
      heard_at_(receiver.time_listening) {}

std::optional<std::string> Sender::name_in(std::string_view scope) {
  if (!scope.starts_with(kSenderScope)) return std::nullopt;
  return std::string(scope.substr(kSenderScope.size(), scope.rfind('\0') - kSenderScope.size()));
}

void Sender::note_sign_of_life(const Receiver& receiver, Instant now) {
  if (was_heard_ && receiver_ == &receiver) rhythm_.note_pause(quiet_for(), is_silent_);
  receiver_ = &receiver;
  heard_at_ = receiver.time_listening;
  last_seen_ = now;
  was_heard_ = true;
  if (std::exchange(is_silent_, false)) saved_last_seen_.reset();
}

void Sender::note_message(const Receiver& receiver, Instant now, const std::shared_ptr<void>& connection) {
  note_sign_of_life(receiver, now);
  connection_ = connection ? std::optional(std::weak_ptr(connection)) : std::nullopt;
}

Duration Sender::note_report(SenderReport report, const Receiver& receiver, Instant now) {
  note_sign_of_life(receiver, now);
  // The report was sent before it arrived, which bounds the offset from above.
  const Duration offset = std::clamp(std::min(report.clock_offset.value_or(Duration::zero()), now - report.sent),
                                     -kMaxClockOffset, kMaxClockOffset);
  if (report_ && report_->run == report.run && report_->serial > report.serial) return offset;
  if (report.clock_offset) report.clock_offset = offset;
  // No later report would close them.
  if (report.is_goodbye) {
    report.troubles.clear();
    report.trouble_count = 0;
  }
  if (report.complete_until != Instant()) report.complete_until = shifted(report.complete_until, offset);
  if (report.waiting) report.waiting->since = shifted(report.waiting->since, offset);
  for (SenderReport::Trouble& trouble : report.troubles) trouble.finding.since = shifted(trouble.finding.since, offset);
  if (!report_) report_ = std::make_unique<SenderReport>();
  *report_ = std::move(report);
  return offset;
}

bool Sender::has_missed_heartbeats(const PathSettings& settings) const {
  const bool has_heartbeats = report_ && report_->heartbeat_interval > Duration::zero();
  return has_heartbeats && quiet_for() >= 3 * report_->heartbeat_interval + settings.check_interval();
}

void Sender::set_back(Duration step) {
  last_seen_ = shifted(last_seen_, -step);
  if (report_) report_->complete_until = shifted(report_->complete_until, -step);
}

void Sender::note_records(const Lateness& lateness, Instant now) {
  lateness_.add(lateness);
  window_.count += lateness.count;
  if (!report_) note_delays({.total_ms = lateness.longest_ms(), .hops_ms = {lateness.longest_ms()}});
  if (lateness.count > 0) last_record_ = now;
}

/// An application that ends closes its logger's connection, which is as good as a goodbye.
bool Sender::has_left() const { return report_ ? report_->is_goodbye : connection_ && connection_->expired(); }

std::optional<Duration> Sender::silence_limit(const PathSettings& settings) const {
  if (has_left()) return std::nullopt;
  const bool has_heartbeats = report_ && report_->heartbeat_interval > Duration::zero();
  return has_heartbeats ? std::max(settings.late_after, 3 * report_->heartbeat_interval)
                        : rhythm_.limit(settings.late_after);
}

bool Sender::is_overdue(const PathSettings& settings) const {
  const std::optional<Duration> limit = silence_limit(settings);
  // The clock of listening moves once for each check, so it may show up to that much too long.
  return is_silent_ || (limit && quiet_for() >= *limit + settings.check_interval());
}

bool Sender::is_replaced_by(const Sender& other, const PathSettings& settings) const {
  return report_ && other.report_ && other.report_->daemon == report_->daemon && other.report_->run != report_->run &&
         other.was_heard_ && other.last_seen_ > last_seen_ && !other.is_overdue(settings);
}

void Sender::check(const Context& context, Instant now, bool ends_window) {
  check_silence(context, now);
  // Without a new report, there is no news of its troubles either way.
  if (was_heard_ && !is_silent_) relay_troubles(context, now);
  if (!ends_window || !lateness_.has_work()) return;
  // A lagline judges its own records, and knows how long its buffer is meant to hold them.
  if (report_) return lateness_.judge_downtime(context);
  lateness_.judge({{scope_, std::string(kLateness)}, name_, receiver_->stats, true}, context);
}

void Sender::check_silence(const Context& context, Instant now) {
  if (!is_silent_ && is_overdue(context.settings)) {
    is_silent_ = true;
    saved_last_seen_.reset();
  }
  if (!is_silent_) return;
  may_have_incidents_ = true;
  context.log.report({scope_, std::string(kSilence)}, {.status = Status::Silent,
                                                       .subject = name_,
                                                       .reason = describe_silence(now),
                                                       .since = last_seen_,
                                                       .is_about_a_sender = true});
}

std::string Sender::describe_silence(Instant now) const {
  std::string text =
      fmt::format("Nothing has come from {} for {}", printable(name_), describe_duration(now - last_seen_));
  if (!report_ || report_->heartbeat_interval == Duration::zero()) {
    return fmt::format(
        "{}, after {} in which it never paused for more than {}. It does not report on itself, so it may be idle, down "
        "or cut off.",
        text, describe_duration(rhythm_.length()), describe_duration(rhythm_.longest_pause()));
  }
  text += ", not even a heartbeat, so its lagline is down or frozen, or the link is cut.";
  if (report_->waiting) text += fmt::format(" Records were waiting in its {}.", printable(report_->waiting->place));
  return text;
}

void Sender::relay_troubles(const Context& context, Instant now) {
  std::set<std::string, std::less<>> open;
  for (size_t i = 0; i < trouble_count(); ++i) {
    const SenderReport::Trouble& trouble = report_->troubles[i];
    Finding finding = trouble.finding;
    const bool has_come_back = finding.is_about_a_sender && finding.subject == context.settings.node_name;
    // If this daemon did not listen for much of that time, the trouble on the link is its own.
    const bool is_ours =
        trouble.is_about_link && receiver_->last_deaf + context.settings.late_after >= now - (now - finding.since) / 2;
    if (has_come_back || is_ours || ++finding.relays > kMaxRelays) continue;
    const bool names_host = finding.is_about_a_sender || finding.subject == name_;
    finding.reason = fmt::format("{} reports{}: {}", printable(name_),
                                 names_host ? "" : " of " + printable(finding.subject), finding.reason);
    if (const uint64_t unlisted = report_->trouble_count - trouble_count();
        i == 0 && report_->trouble_count > trouble_count()) {
      finding.reason += fmt::format(" It has {} more open incidents than are listed here.", unlisted);
    }
    if (!std::exchange(finding.is_about_a_sender, true)) finding.subject = name_;
    context.log.report({scope_, *open.insert(std::to_string(trouble.id)).first}, std::move(finding));
  }
  if (!std::exchange(may_have_incidents_, !open.empty())) return;
  // One that is no longer listed may only have given way to worse ones.
  const bool is_list_whole = report_ == nullptr || report_->trouble_count <= trouble_count();
  context.log.resolve({scope_, std::string(kSilence)});
  context.log.resolve_in(
      scope_, [&](const IncidentKey& key) { return key.name != kLateness && !open.contains(key.name); },
      is_list_whole ? Ending::Recovered : Ending::Forgotten);
}

void Sender::forget(IncidentLog& log) const {
  log.resolve_in(
      scope_, [](const IncidentKey&) { return true; }, Ending::Forgotten);
}

bool Sender::is_due_to_be_forgotten(const PathSettings& settings, Instant now) const {
  // A rhythm of a few minutes may have been a job's, and is not missed for a whole day.
  const Duration missed_for = report_ ? Duration::max() : std::max(rhythm_.length(), kKeepPassersByFor);
  if (is_silent_) return now - last_seen_ > std::min(settings.forget_after, missed_for);
  if (is_expected(settings)) return false;
  return quiet_for() > std::min(settings.forget_after, report_ ? Duration::max() : kKeepPassersByFor);
}

Instant Sender::complete_until() const { return report_ && !has_left() ? report_->complete_until : Instant::max(); }

Sender::Verdict Sender::verdict(const Context& context, Instant now) const {
  if (is_silent_) return {Status::Silent, describe_silence(now)};
  if (auto worst = context.log.worst_in(scope_, name_))
    return {worst->status, std::move(worst->reason), std::move(worst->cause)};
  // The log may have had no room for these.
  for (size_t i = 0; i < trouble_count(); ++i) {
    const auto& [id, is_about_link, own] = report_->troubles[i];
    if (!is_about_link && !own.is_about_a_sender) return {own.status, own.reason, own.cause};
  }
  if (const Finding* late = lateness_.trouble()) return {late->status, late->reason, late->cause};
  if (has_left()) {
    return {Status::Idle, report_ ? "It said goodbye, with nothing waiting." : "It has closed its connection."};
  }
  const Duration recently = context.settings.late_after;
  const bool has_records = last_record_ && now - *last_record_ <= recently;
  if (!was_heard_) return {Status::Idle, "It has not been heard since this daemon started."};
  if (report_ && report_->heartbeat_interval > Duration::zero()) {
    return {Status::Ok, has_records ? "" : "Its heartbeats come, and nothing is overdue there."};
  }
  if (has_records)
    return {Status::Ok, "Its records are on time. It does not report on itself, so what waits there is not known."};
  return {Status::Idle,
          fmt::format("No record has come for {}. It does not report on itself, so what waits there is not known.",
                      describe_duration(now - last_record_.value_or(last_seen_)))};
}

HistoryPoint Sender::end_window(const Context& context, Instant now) {
  HistoryPoint point = std::exchange(window_, {});
  point.status = verdict(context, now).status;
  if (report_ && report_->waiting && !is_silent_) point.waiting_ms = to_millis(now - report_->waiting->since);
  return point;
}

void Sender::write_to(Record& out, Instant now) const {
  out.append("is_lagline", Value::boolean(report_ != nullptr));
  out.set_text_or_null("complete_until",
                       report_ && report_->complete_until != Instant() ? to_iso8601(report_->complete_until) : "");
  out.append("clock_ahead_ms",
             report_ && report_->clock_offset ? Value::integer(-to_millis(*report_->clock_offset)) : Value());
  if (!report_ || !report_->waiting) return out.append("waiting", {});
  Record waiting(out.arena(), {});
  write_backlog(*report_->waiting, std::max(now - report_->waiting->since, Duration::zero()), waiting);
  waiting.set_text_or_null("why", report_->waiting->why);
  out.append("waiting", waiting.object());
}

std::optional<std::string> Sender::take_entry(const PathSettings& settings, bool is_last) {
  const bool expected = is_expected(settings);
  // A client that passes by is not worth a write.
  if (!expected && !saved_as_expected_ && !report_) return std::nullopt;
  const bool is_current =
      saved_last_seen_ && expected == saved_as_expected_ &&
      std::chrono::abs(last_seen_ - *saved_last_seen_) <= (is_last ? Duration::zero() : kOldestEntry);
  if (is_current) return std::nullopt;
  saved_last_seen_ = last_seen_;
  saved_as_expected_ = expected;
  is_saved_ = true;
  ByteWriter out;
  out.text(receiver_->stats.reporter.id());
  out.text(name_);
  out.signed_varint(epoch_nanos(last_seen_));
  out.varint(is_silent_ ? 1 : 0);
  (has_left() ? Rhythm() : rhythm_).write(out);
  if (report_) {
    SenderReport kept = *report_;
    kept.troubles.clear();
    kept.sent = last_seen_;
    out.text(kept.encode());
  }
  return out.str();
}

void Sender::restore(ByteReader& in) {
  saved_last_seen_ = last_seen_ = in.clock_reading();
  is_silent_ = in.varint() != 0;
  rhythm_.read(in);
  if (!in.at_end()) report_ = std::make_unique<SenderReport>(SenderReport::decode(in.text()));
  may_have_incidents_ = saved_as_expected_ = is_saved_ = true;
}

}  // namespace lagline
