#include "pipeline/status/output_status.h"

#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "pipeline/buffer/figures.h"
#include "pipeline/latency/report.h"
#include "pipeline/status/drop_check.h"

namespace lagline {
namespace {

constexpr Metric kCompleteUntil{"lagline_complete_until_seconds",
                                "All that was read before this time, in seconds since 1970, has been delivered or "
                                "counted as dropped."};
constexpr Metric kOutputDelay{"lagline_output_delay_seconds",
                              "The 99th percentile of one hop, in the output's last window with records."};

Finding idle_because(std::string reason) { return {.status = Status::Idle, .reason = std::move(reason)}; }

}  // namespace

Finding OutputStatus::verdict() const {
  const std::string& id = route_.output->id();
  for (const std::string& scope : {DropCheck::scope_of(*route_.output), output_scope(id)}) {
    if (std::optional<Finding> open = incidents_.worst_in(scope, id)) return std::move(*open);
  }
  const BufferGauge* buffer = components_.buffer_of(*route_.output);
  if (const std::optional<Instant> since = buffer != nullptr ? buffer->send_state().failing_since : std::nullopt) {
    return idle_because(
        fmt::format("Its sends have failed for {}, which is no stall yet.", describe_duration(now_ - *since)));
  }
  if (!last_delivery_) return idle_because("It has delivered nothing yet, and nothing is overdue.");
  if (const Duration quiet = now_ - *last_delivery_; quiet > components_.path_settings.late_after) {
    return idle_because(
        fmt::format("It has delivered nothing for {}, and nothing is overdue.", describe_duration(quiet)));
  }
  if (delays_.total.count() > 0) return {.status = Status::Ok};
  return {.status = Status::Ok,
          .reason = "Its records have no event time, so a delay before they are read cannot be seen."};
}

void OutputStatus::write_to(Record& out) const {
  const Finding found = verdict();
  Record hops(out.arena(), {});
  hops.append(kEventToRead, quantiles_of(delays_.event_to_read, out.arena()));
  hops.append(kReadToDelivery, quantiles_of(delays_.read_to_delivery, out.arena()));

  out.set_text("id", route_.output->id());
  out.set_text("type", route_.output->type());
  out.append("status", Value::text(name_of(found.status)));
  out.set_text_or_null("cause", found.cause);
  out.set_text_or_null("reason", found.reason);
  out.set_text_or_null("complete_until", complete_until_ != Instant() ? to_iso8601(complete_until_) : "");
  out.set_text_or_null("last_delivery", last_delivery_ ? to_iso8601(*last_delivery_) : "");
  out.append("hops", hops.object());
  out.append("total", quantiles_of(delays_.total, out.arena()));
}

void OutputStatus::collect(MetricWriter& out) const {
  const std::string& id = route_.output->id();
  if (complete_until_ != Instant())
    out.gauge(kCompleteUntil, {{"plugin_id", id}}, to_seconds(complete_until_.time_since_epoch()));
  const auto write_hop = [&](std::string_view hop, const Sketch& sketch) {
    if (sketch.count() == 0) return;
    out.gauge(kOutputDelay, {{"plugin_id", id}, {"hop", std::string(hop)}},
              static_cast<double>(sketch.percentile(99)) / 1000);
  };
  write_hop(kEventToRead, delays_.event_to_read);
  write_hop(kReadToDelivery, delays_.read_to_delivery);
}

}  // namespace lagline
