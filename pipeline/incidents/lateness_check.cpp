#include "pipeline/incidents/lateness_check.h"

#include "formats/text.h"
#include "formats/time/zone.h"
#include "formats/units.h"

namespace lagline {
namespace {

/// Fewer odd records than this, such as one ancient line, are no incident.
constexpr uint64_t kFewestOddRecords = 3;

Duration delay_of(const Lateness::Part& part) { return part.left() - part.entered(); }

bool is_zone_offset(const Lateness::Part& part, const PathSettings& settings) {
  return zone_offset_near(to_millis(delay_of(part)), to_millis(settings.late_after)) != 0;
}

Finding finding_of(const LatenessCheck::Subject& subject, Status status, const Lateness::Part& part) {
  return {.status = status,
          .subject = subject.name,
          .blame = std::string(kEventToRead),
          .since = part.left(),
          .is_about_a_sender = subject.is_a_sender,
          .extent = std::abs(to_seconds(delay_of(part)))};
}

}  // namespace

bool feeds_a_report(const TaskStats& source, const PathSettings& settings) {
  return std::ranges::any_of(settings.reported_streams,
                             [&](const std::string& stream) { return source.feeds(stream); });
}

void LatenessCheck::report(const Subject& subject, const Context& context, Finding finding) {
  trouble_ = std::make_unique<Finding>(finding);
  if (!feeds_a_report(subject.source, context.settings)) context.log.report(subject.key, std::move(finding));
}

void LatenessCheck::judge(const Subject& subject, const Context& context) {
  const uint64_t odd = tally_.late.count + tally_.early.count;
  // A source that logs rarely is judged over several windows.
  if (odd > 0 && odd == tally_.count && odd < kFewestOddRecords) return;
  if (tally_.late.count >= kFewestOddRecords && tally_.late.count * 100 > tally_.count) {
    judge_late(subject, context);
  } else if (tally_.early.count >= kFewestOddRecords && tally_.early.count * 2 > tally_.count) {
    const bool is_zone = is_zone_offset(tally_.early, context.settings);
    Finding finding = finding_of(subject, Status::Skewed, tally_.early);
    finding.cause = is_zone ? "zone" : "clock";
    finding.reason = fmt::format("{} of {} records from {} were dated {} ahead on average, so {}.", tally_.early.count,
                                 tally_.count, printable(subject.name), describe_duration(-delay_of(tally_.early)),
                                 is_zone ? "their times are probably read in the wrong time zone"
                                         : "the clock that dated them is ahead of this one");
    report(subject, context, std::move(finding));
  } else if (std::exchange(ends_by_itself_, false) || tally_.count > 0) {
    trouble_.reset();
    context.log.resolve(subject.key);
  }
  tally_ = {};
}

void LatenessCheck::judge_downtime(const Context& context) {
  if (tally_.late.count > 0) std::ignore = report_if_downtime(context);
  tally_ = {};
}

void LatenessCheck::judge_late(const Subject& subject, const Context& context) {
  if (report_if_downtime(context)) return;
  const Instant entered = tally_.late.entered();
  const Instant left = tally_.late.left();
  Finding finding = finding_of(subject, Status::Late, tally_.late);
  const std::vector<BackpressureSpan> spans = subject.source.spans();
  const auto blocked = std::ranges::find_if(spans, [&](const auto& span) { return span.explains(entered, left); });
  ends_by_itself_ = blocked != spans.end();
  if (blocked != spans.end()) {
    // The output's own incident, or the source's one for all its senders, says it once.
    if (subject.is_a_sender || context.log.find_open({output_scope(blocked->held_by)})) return;
    finding.subject = blocked->held_by.empty() ? subject.name : blocked->held_by;
    finding.blame = kReadToDelivery;
    finding.cause = blocked->held_by.empty() ? "back_pressure" : "slow_destination";
    finding.reason =
        fmt::format("{}, because {} paused source {} for {}.", describe_late(), describe_holder(blocked->held_by),
                    printable(subject.name), describe_duration(blocked->held));
  } else if (entered < context.started && subject.source.was_catching_up_at(left)) {
    // Old lines that were there at the start say nothing of their writer. If reading them takes long, they wait.
    return;
  } else if (is_zone_offset(tally_.late, context.settings)) {
    finding.cause = "zone";
    finding.reason = fmt::format("{}, so the times of {} are probably read in the wrong time zone.", describe_late(),
                                 printable(subject.name));
  } else if (subject.is_a_sender) {
    finding.reason = fmt::format(
        "{}. {} is not lagline, so it cannot be known whether its application, its flush interval or the link "
        "delayed them.",
        describe_late(), printable(subject.name));
  } else {
    finding.reason = fmt::format("{} by source {}.", describe_late(), printable(subject.name));
  }
  report(subject, context, std::move(finding));
}

bool LatenessCheck::report_if_downtime(const Context& context) const {
  const auto span = context.downtime.explaining(tally_.late.entered(), tally_.late.left(), context.settings.late_after);
  if (span) context.log.report_downtime(*span, describe_late(), to_seconds(delay_of(tally_.late)));
  return span.has_value();
}

std::string LatenessCheck::describe_late() const {
  return fmt::format("{} of {} records were {} old on average when they were read", tally_.late.count, tally_.count,
                     describe_duration(delay_of(tally_.late)));
}

}  // namespace lagline
