#include "pipeline/status/output_check.h"

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/buffer/figures.h"

namespace lagline {
namespace {

/// Since when a source has been waiting for this output.
Instant held_since(const Route& route) {
  Instant since = Instant::max();
  for (const TaskStats* source : route.sources) {
    const std::optional<TaskStats::Hold> hold = source->hold();
    if (hold && hold->output == route.output->id()) since = std::min(since, hold->since);
  }
  return since;
}

}  // namespace

const Wait* wait_for_output(const Route& route, std::span<const Wait> waits) {
  const auto in_buffer = std::ranges::find(waits, route.output, [](const Wait& each) { return &each.stats->reporter; });
  if (in_buffer != waits.end()) return &*in_buffer;
  const auto in_source = std::ranges::find(waits, route.output->id(), &Wait::held_by);
  return in_source != waits.end() ? &*in_source : nullptr;
}

void check_output(const Route& route, const ComponentRegistry& components, std::span<const Wait> waits,
                  const LatenessCheck::Context& context, Instant now) {
  const std::string& id = route.output->id();
  const IncidentKey key{output_scope(id)};
  const Duration late_after = context.settings.late_after;
  const BufferGauge* buffer = components.buffer_of(*route.output);
  const SendState send = buffer != nullptr ? buffer->send_state() : SendState();
  const Instant due = std::min({send.earliest_due, send.failing_since.value_or(now), held_since(route), now});
  const Wait* wait = wait_for_output(route, waits);
  const bool is_meant_to_be_behind = context.settings.meant_to_be_behind.contains(id);
  if (!send.failing_since && (now - due <= late_after / 2 || is_meant_to_be_behind)) return context.log.resolve(key);
  if (now - due <= late_after || wait == nullptr) return;

  // The destination had no chance while this daemon was not running.
  const Instant could_send = std::max(due, context.resumed);
  if (now - could_send <= late_after) {
    const auto span = context.downtime.explaining(due, now, late_after);
    if (span && !context.log.find_open(key))
      context.log.report_downtime(*span, wait->describe(now), to_seconds(now - due));
    return;
  }

  const Duration quiet = now - std::max(could_send, route.deliveries->last_delivery().value_or(could_send));
  const bool fails = send.failing_since && now - *send.failing_since > late_after / 2;
  const bool hangs = quiet > std::max(late_after + context.settings.window(), 2 * send.last_send);
  Finding finding{Status::Stalled, id, std::string(kReadToDelivery), {}, {}, due};
  finding.extent = to_seconds(now - due);
  if (fails || hangs) {
    finding.cause = send.failing_since && send.is_refused ? "destination_refuses" : "destination_down";
    finding.reason = fmt::format("{}, and nothing has been delivered for {}, because {}.", wait->describe(now),
                                 describe_duration(quiet), wait->why);
  } else {
    finding.status = Status::Late;
    finding.cause = "slow_destination";
    finding.reason = fmt::format("{}, which is {} past due, because the destination of {} takes records too slowly.",
                                 wait->describe(now), describe_duration(now - due), printable(id));
  }
  context.log.report(key, std::move(finding));
}

}  // namespace lagline
