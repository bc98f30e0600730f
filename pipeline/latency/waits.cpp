#include "pipeline/latency/waits.h"

#include <algorithm>

#include "formats/text.h"
#include "formats/units.h"
#include "pipeline/plugin/task.h"

namespace lagline {
namespace {

/// An output that holds up some source, and with it the memory of that source's batches.
std::optional<std::string> blocked_output(const ComponentRegistry& components) {
  std::optional<TaskStats::Hold> longest;
  for (const TaskStats& stats : components.task_stats) {
    const std::optional<TaskStats::Hold> hold = stats.hold();
    if (hold && !hold->output.empty() && (!longest || hold->since < longest->since)) longest = hold;
  }
  return longest ? std::optional(longest->output) : std::nullopt;
}

void explain_transit(Wait& wait, const std::optional<TaskStats::Hold>& hold, const ComponentRegistry& components) {
  wait.kind = Wait::Kind::HeldUp;
  if (hold && !hold->output.empty()) {
    wait.held_by = hold->output;
    wait.why = describe_holder(hold->output) + " is blocked and pushes back";
  } else if (const std::string fault = components.disk.fault(); !fault.empty()) {
    wait.why = fmt::format("the disk fails and pushes back ({})", fault);
    wait.failing = true;
  } else if (const auto output = hold ? blocked_output(components) : std::nullopt) {
    wait.kind = Wait::Kind::OutOfMemory;
    wait.why = fmt::format("{} is blocked and pushes back through the memory limit", describe_holder(*output));
  } else {
    wait.why = "a commit to disk has not finished and pushes back";
  }
}

void add_waits_at(const TaskStats& stats, const ComponentRegistry& components, Instant now, std::vector<Wait>& waits) {
  std::optional<Backlog> unread = stats.task.backlog(now);
  const std::optional<TaskStats::Hold> hold = stats.hold();
  // Uncommitted rows or cursors say nothing of their own about a reader or a sender, unless it has to wait for them.
  if (const auto transit = stats.role == Role::Input || hold ? stats.in_transit() : std::nullopt) {
    Wait wait{*transit, &stats};
    wait.place = "source " + printable(stats.reporter.id());
    // What the source has not read is one queue with what it cannot pass on.
    if (unread && !unread->failing && !unread->unfinished) {
      static_cast<Backlog&>(wait) = *std::exchange(unread, std::nullopt);
      wait.since = std::min(wait.since, transit->since);
      if (stats.role == Role::Input) wait.last_left = transit->last_left;
    }
    explain_transit(wait, hold, components);
    waits.push_back(std::move(wait));
  }
  if (unread) waits.push_back({std::move(*unread), &stats});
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

std::vector<Wait> find_waits(const ComponentRegistry& components, Instant now) {
  std::vector<Wait> waits;
  for (const TaskStats& stats : components.task_stats) add_waits_at(stats, components, now, waits);
  for (Wait& wait : waits) {
    // Nothing could leave before the run began, and that is no stall.
    wait.last_left = std::max(wait.last_left, components.started);
    if (wait.stats->role != Role::Service) wait.tags = wait.stats->stream_tags();
  }
  std::ranges::stable_sort(waits, {}, &Wait::since);
  return waits;
}

}  // namespace lagline
