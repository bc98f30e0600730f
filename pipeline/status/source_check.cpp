#include "pipeline/status/source_check.h"

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/status/drop_check.h"
#include "pipeline/storage/disk_budget.h"

namespace lagline {

SourceCheck::SourceCheck(TaskStats& source, const ComponentRegistry& components)
    : source_(source), components_(components), scope_("source/" + source.reporter.id()) {
  const auto written = components.sections.find(&source.reporter);
  if (written == components.sections.end()) return;
  for (const Section* section : {&written->second, written->second.find_section("parse")}) {
    const Parameter* key = section != nullptr ? section->find("time_key") : nullptr;
    if (key != nullptr && key->kind == Parameter::Kind::Text) time_key_ = key;
  }
}

bool SourceCheck::is_told_elsewhere(const Wait& wait) const {
  if (wait.kind == Wait::Kind::Unread) return false;
  const auto is_its_output = [&](const Route& route) { return route.output->id() == wait.held_by; };
  return wait.kind == Wait::Kind::OutOfMemory || std::ranges::any_of(components_.routes, is_its_output) ||
         !components_.disk.fault().empty() || components_.disk_budget->usage().full_for.has_value();
}

void SourceCheck::check_waits(std::span<const Wait> waits, const LatenessCheck::Context& context, Instant now) {
  if (const uint64_t records = source_.reporter.records_in(); std::exchange(records_, records) != records)
    last_record_ = now;
  const std::string& id = source_.reporter.id();
  const IncidentKey key{scope_, "waiting"};
  const Duration late_after = context.settings.late_after;
  const auto wait = std::ranges::find_if(waits, [&](const Wait& each) {
    return each.stats == &source_ && !each.unfinished && !is_told_elsewhere(each) &&
           (each.failing || !context.settings.meant_to_be_behind.contains(id));
  });
  waiting_ms_ = wait != waits.end() ? std::optional(to_millis(wait->age(now))) : std::nullopt;
  if (wait == waits.end() || (wait->age(now) <= late_after / 2 && !wait->failing)) return context.log.resolve(key);
  if (now - std::max(wait->since, context.resumed) <= late_after) return;

  const bool is_unread = wait->kind == Wait::Kind::Unread;
  const bool is_consumer = source_.role == Role::Consumer;
  const bool is_moving = !wait->failing && now - wait->last_left <= late_after;
  const std::string_view cause = !is_unread                      ? "back_pressure"
                                 : wait->failing                 ? "cannot_read"
                                 : wait->since < context.started ? "catching_up"
                                 : is_consumer                   ? "slow_consumer"
                                                                 : "";
  const std::string_view blame = is_consumer ? "stream_to_query" : is_unread ? kEventToRead : kReadToDelivery;
  context.log.report(
      key, {.status = is_moving ? Status::Late : Status::Stalled,
            .subject = id,
            .blame = std::string(blame),
            .cause = std::string(cause),
            .reason = fmt::format("{}{}{}.", wait->describe(now), wait->why.empty() ? "" : ", because ", wait->why),
            .since = wait->since,
            .extent = to_seconds(wait->age(now))});
}

HistoryPoint SourceCheck::end_window(const LatenessCheck::Context& context, Instant now) {
  const Lateness window = source_.take_lateness();
  // A consumer's records have been judged on their way into the stream.
  if (source_.role == Role::Input) judge_event_times(window, context, now);
  const Finding found = verdict(context, now);
  return {.count = records_ - std::exchange(records_before_window_, records_),
          .status = found.status,
          .blame = found.blame,
          .hops_ms = {window.longest_ms()},
          .waiting_ms = waiting_ms_};
}

Finding SourceCheck::verdict(const LatenessCheck::Context& context, Instant now) const {
  const std::string& id = source_.reporter.id();
  for (const std::string& scope : {DropCheck::scope_of(source_.reporter), scope_}) {
    if (std::optional<Finding> open = context.log.worst_in(scope, id)) return std::move(*open);
  }
  // A report may have the incident for it.
  if (const Finding* late = lateness_.trouble(); late != nullptr && late->subject == id) return *late;
  const std::optional<TaskStats::Hold> hold = source_.hold();
  if (hold && now - hold->since > context.settings.late_after) {
    return {.status = Status::Stalled,
            .cause = "back_pressure",
            .reason = fmt::format("It has been held up by {} for {}.", describe_holder(hold->output),
                                  describe_duration(now - hold->since))};
  }
  if (last_record_ && now - *last_record_ <= context.settings.late_after) return {.status = Status::Ok};
  return {.status = Status::Idle,
          .reason = last_record_ ? fmt::format("It has read nothing for {}.", describe_duration(now - *last_record_))
                                 : "It has read nothing yet."};
}

void SourceCheck::judge_event_times(const Lateness& window, const LatenessCheck::Context& context, Instant now) {
  const std::string& id = source_.reporter.id();
  lateness_.add(window);
  if (lateness_.has_work()) lateness_.judge({{scope_, "lateness"}, id, source_}, context);

  const IncidentKey unmeasured{scope_, "unmeasured"};
  has_had_event_times_ |= window.count > 0;
  if (has_had_event_times_ || time_key_ == nullptr || feeds_a_report(source_, context.settings))
    return context.log.resolve(unmeasured);
  if (window.unmeasured == 0) return;
  context.log.report(
      unmeasured, {Status::Unmeasured, id, std::string(kEventToRead), "",
                   fmt::format("No record of source {} has the field {} that time_key names, so each is dated when it "
                               "is read, and a delay before that cannot be seen.",
                               printable(id), printable(time_key_->value)),
                   now - context.settings.window()});
}

}  // namespace lagline
