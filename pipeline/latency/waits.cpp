#include "pipeline/latency/waits.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/plugin/source.h"

namespace lagline {
namespace {

/// An output that holds up some lane, and with it the memory of that lane's batches.
std::optional<std::string> blocked_output(const Roster& roster) {
  std::optional<Station::Hold> longest;
  for (const Station& station : roster.stations) {
    const std::optional<Station::Hold> hold = station.hold();
    if (hold && !hold->output.empty() && (!longest || hold->since < longest->since)) longest = hold;
  }
  return longest ? std::optional(longest->output) : std::nullopt;
}

void explain_transit(Wait& wait, const std::optional<Station::Hold>& hold, const Roster& roster) {
  wait.kind = Wait::Kind::HeldUp;
  if (hold && !hold->output.empty()) {
    wait.why = describe_holder(hold->output) + " is blocked and pushes back";
  } else if (const std::string fault = roster.disk.fault(); !fault.empty()) {
    wait.why = fmt::format("the disk fails and pushes back ({})", fault);
    wait.failing = true;
  } else if (const auto output = hold ? blocked_output(roster) : std::nullopt) {
    wait.kind = Wait::Kind::OutOfMemory;
    wait.why = fmt::format("{} is blocked and pushes back through the memory limit", describe_holder(*output));
  } else {
    wait.why = "a commit to disk has not finished and pushes back";
  }
}

void add_waits_at(const Station& station, const Roster& roster, Instant now, std::vector<Wait>& waits) {
  std::optional<Backlog> unread = station.source.backlog(now);
  const std::optional<Station::Hold> hold = station.hold();
  // Uncommitted rows or cursors say nothing of their own about a reader or a sender, unless it has to wait for them.
  if (const auto transit = station.role == Role::Intake || hold ? station.in_transit() : std::nullopt) {
    Wait wait{*transit, &station};
    wait.place = "source " + printable(station.reporter.id());
    // What the source has not read is one queue with what it cannot pass on.
    if (unread && !unread->failing) {
      static_cast<Backlog&>(wait) = *std::exchange(unread, std::nullopt);
      wait.since = std::min(wait.since, transit->since);
      if (station.role == Role::Intake) wait.last_left = transit->last_left;
    }
    explain_transit(wait, hold, roster);
    waits.push_back(std::move(wait));
  }
  if (unread) waits.push_back({std::move(*unread), &station});
}

}  // namespace

std::string Wait::describe(Instant now) const {
  const std::string amount = records == 1  ? "1 record"
                             : records > 0 ? fmt::format("{} records", records)
                             : bytes > 0   ? describe_size(bytes)
                                           : "Records";
  return fmt::format("{} in {} {} waited {}", amount, place, records == 1 ? "has" : "have",
                     describe_duration(age(now)));
}

std::vector<Wait> find_waits(const Roster& roster, Instant now) {
  std::vector<Wait> waits;
  for (const Station& station : roster.stations) add_waits_at(station, roster, now, waits);
  // Nothing could leave before the run began, and that is no stall.
  for (Wait& wait : waits) wait.last_left = std::max(wait.last_left, roster.started);
  std::ranges::stable_sort(waits, {}, &Wait::since);
  return waits;
}

std::string describe_holder(std::string_view output) {
  return output.empty() ? "the memory limit" : "output " + printable(output);
}

}  // namespace lagline
