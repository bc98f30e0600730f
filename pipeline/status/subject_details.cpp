#include "pipeline/status/subject_details.h"

#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "pipeline/latency/monitor.h"
#include "pipeline/status/path_monitor.h"

namespace lagline {
namespace {

const Monitor* monitor_named(std::string_view name, const ComponentRegistry& components) {
  const auto found = std::ranges::find(components.monitors, name, &Monitor::name);
  return found != components.monitors.end() ? *found : nullptr;
}

/// A sender or a group that is not known now may have been, so it only has no points.
bool is_in_config(const Subject& subject, const ComponentRegistry& components) {
  const auto is_it = [&](const Reporter* plugin) { return plugin->id() == subject.name; };
  switch (subject.kind) {
    case Subject::Kind::Sender: return true;
    case Subject::Kind::Source:
      return std::ranges::any_of(components.task_stats, [&](const TaskStats& each) {
        return each.role != Role::Service && is_it(&each.reporter);
      });
    case Subject::Kind::Output: return std::ranges::any_of(components.routes, is_it, &Route::output);
    default: return monitor_named(subject.report, components) != nullptr;
  }
}

struct Series {
  std::vector<WindowHistory::Entry> entries;
  std::vector<std::string> hops;
  std::string_view statistic;
  Duration window;
  std::optional<int64_t> threshold_ms;
};

Series series_of(const Subject& subject, const ComponentRegistry& components) {
  if (subject.kind != Subject::Kind::Report && subject.kind != Subject::Kind::Group) {
    return {components.path_monitor->history().of(subject.kind).of(subject.name), PathHistory::hops_of(subject.kind),
            "max", components.path_settings.window()};
  }
  const Monitor& monitor = *monitor_named(subject.report, components);
  const Overview& overview = monitor.overview();
  return {subject.kind == Subject::Kind::Group ? overview.history_of(subject.name) : overview.history_of_slowest(),
          monitor.path().hop_names(), "p99", monitor.report_options().window,
          monitor.report_options().limits().threshold_ms};
}

void write_entry(const WindowHistory::Entry& entry, std::span<const std::string> hop_names, Record& out) {
  const HistoryPoint point = entry.point.value_or(HistoryPoint());
  out.set_text("window_start", to_iso8601(nearest_instant(entry.start_ms)));
  out.set_text("window_end", to_iso8601(nearest_instant(entry.end_ms)));
  out.append("status", entry.point ? Value::text(name_of(point.status)) : Value());
  out.set_text_or_null("blame", point.blame);
  out.append("count", entry.point ? Value::count(point.count) : Value());
  out.append("total_ms", integer_or_null(point.total_ms));
  out.append("hops", point.hops_by(hop_names, out.arena()));
  out.append("waiting_ms", integer_or_null(point.waiting_ms));
  out.set_text_or_null("group", point.group);
}

}  // namespace

std::optional<std::string> history_json(const Subject& subject, const ComponentRegistry& components, Instant now) {
  if (!is_in_config(subject, components)) return std::nullopt;
  const Series series = series_of(subject, components);
  Arena arena;
  Record out(arena, {});
  out.set_text("now", to_iso8601(now));
  out.append("statistic", Value::text(series.statistic));
  out.append("window_ms", Value::integer(to_millis(series.window)));
  out.append("threshold_ms", integer_or_null(series.threshold_ms));
  out.append("points", array_of_objects(series.entries, arena, [&](const WindowHistory::Entry& entry, Record& point) {
               write_entry(entry, series.hops, point);
             }));
  out.append("restarts", array_of_objects(components.path_monitor->history().restarts.restarts(), arena,
                                          [](const RestartLog::Restart& restart, Record& each) {
                                            each.set_text("stopped", to_iso8601(restart.stopped));
                                            each.set_text("started", to_iso8601(restart.started));
                                          }));
  return to_json(out.object());
}

std::optional<std::string> slow_records_json(const Subject& subject, const ComponentRegistry& components) {
  if (!is_in_config(subject, components)) return std::nullopt;
  Arena arena;
  Record out(arena, {});
  out.set_text("since", to_iso8601(components.started));
  out.append("records",
             array_of_objects(components.slow_records.of(subject.id()), arena, std::mem_fn(&SlowRecord::write_to)));
  return to_json(out.object());
}

std::optional<std::string> groups_json(std::string_view report, std::string_view search, size_t most,
                                       const ComponentRegistry& components) {
  const Monitor* monitor = monitor_named(report, components);
  if (monitor == nullptr) return std::nullopt;
  Arena arena;
  Record out(arena, {});
  monitor->write_groups_to(out, search, most);
  return to_json(out.object());
}

}  // namespace lagline
