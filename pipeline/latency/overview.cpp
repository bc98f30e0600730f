#include "pipeline/latency/overview.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "pipeline/latency/group_incidents.h"

namespace lagline {
namespace {

HistoryPoint::Millis p99_of(const Sketch& sketch) {
  return sketch.count() > 0 ? std::optional(sketch.percentile(99)) : std::nullopt;
}

HistoryPoint point_of(uint64_t count, const Diagnosis& verdict, const Sketch& total, std::span<const Sketch> hops) {
  HistoryPoint point{count, verdict.status, verdict.blame, p99_of(total)};
  std::ranges::transform(hops, std::back_inserter(point.hops_ms), p99_of);
  if (const std::optional<Duration> age = verdict.age_of_queue()) point.waiting_ms = to_millis(*age);
  return point;
}

/// Of two groups with one status, the slower is the worse.
auto badness(const ReportRow* row) {
  const Diagnosis& diagnosis = row->diagnosis;
  return std::tuple(rank_of(diagnosis.status), diagnosis.cause != Cause::CatchingUp, p99_of(row->tally.total));
}

std::vector<std::string> stamps_absent_from(std::span<const ReportRow> rows) {
  const std::vector<std::string>& stamps = rows.front().path.stamps;
  std::vector<std::string> absent;
  for (size_t i = 0; i < stamps.size(); ++i) {
    const auto lacks_it = [&](const ReportRow& row) { return row.tally.min_stamps[i] == kNoStamp; };
    if (std::ranges::all_of(rows, lacks_it)) absent.push_back(stamps[i]);
  }
  return absent;
}

}  // namespace

void Overview::add(std::span<const ReportRow> rows) {
  std::vector<std::pair<decltype(badness(nullptr)), const ReportRow*>> ranking;
  statuses_.clear();
  for (const ReportRow& row : rows) {
    ranking.emplace_back(badness(&row), &row);
    statuses_[to_json(row.group)] = row.diagnosis.status;
  }
  std::ranges::stable_sort(ranking, [](const auto& a, const auto& b) { return a.first > b.first; });
  ranking.resize(std::min(ranking.size(), kMaxGroups));
  groups_ = Batch("");
  for (const auto& each : ranking) each.second->write_to(groups_.add({}));
  worst_ = ranking.front().second->diagnosis;
  if (std::ranges::any_of(rows, [](const ReportRow& row) { return row.tally.count > 0; })) {
    absent_stamps_ = stamps_absent_from(rows);
  }
}

void Overview::remember(std::span<const ReportRow> rows) {
  HistoryWindow of_groups{rows.front().start_ms, rows.front().end_ms};
  HistoryWindow own = of_groups;
  HistoryPoint slowest;
  std::vector<Sketch> hops(path_.stamps.size() - 1);
  for (const ReportRow& row : rows) {
    if (row.diagnosis.status == Status::Idle) continue;
    const WindowTally& tally = row.tally;
    HistoryPoint point = point_of(tally.count, row.diagnosis, tally.total, tally.hops);
    const std::string name = GroupIncidents::name_of(row.group);
    of_groups.add(name, point);
    point.group = name;
    slowest.merge(point);
    for (size_t hop = 0; hop < hops.size(); ++hop) hops[hop].merge(tally.hops[hop]);
  }
  slowest.blame = worst_->blame;
  own.add(std::string(kSlowest), slowest);
  own.add(std::string(kAllRecords), point_of(slowest.count, *worst_, {}, hops));
  own_history_.add(own);
  group_history_.add(of_groups);
  table_.add(of_groups);
  table_.judge(rows);
}

void Overview::restore(const Store& store) {
  for (WindowHistory* history : histories()) history->restore(store);
  group_history_.for_each([&](const HistoryWindow& window) { table_.add(window); });
}

void Overview::write_to(Record& out, const LiveStalls& stalls) const {
  Arena& arena = out.arena();
  out.append("groups", array_of_objects(groups_.records, arena, [&](const Record& group, Record& row) {
               row.assign(group.object().clone(arena));
               if (const std::optional<Diagnosis> stall = stalls.of(member(row.object(), "group")))
                 stall->write_to(row);
             }));

  std::array<int64_t, kGroupStatusNames.size()> counts{};
  for (const auto& [group, status] : statuses_) {
    ++counts[static_cast<size_t>(stalls.by_group.contains(group) ? Status::Stalled : status)];
  }
  Record by_status(arena, {});
  for (size_t i = 0; i < counts.size(); ++i) by_status.append(kGroupStatusNames[i], Value::integer(counts[i]));
  out.append("group_counts", by_status.object());
  out.append("stopped_groups", table_.names_of_stopped(kMaxGroups, arena));
  out.append("absent_stamps", array_of_texts(absent_stamps_, arena));
  out.append("history", history_of_all_records(arena));
}

Value Overview::history_of_all_records(Arena& arena) const {
  const std::vector<WindowHistory::Entry> entries = own_history_.of(kAllRecords, WindowHistory::kRecentWindows);
  const std::vector<std::string> hop_names = path_.hop_names();
  return array_of_objects(entries, arena, [&](const WindowHistory::Entry& entry, Record& out) {
    const HistoryPoint point = entry.point.value_or(HistoryPoint());
    out.set_text("window_end", to_iso8601(nearest_instant(entry.end_ms)));
    out.append("count", Value::count(point.count));
    out.append("status", Value::text(name_of(point.status)));
    out.set_text_or_null("blame", point.blame);
    out.append("p99_ms", point.hops_by(hop_names, arena));
    out.append("stalled_ms", point.status == Status::Stalled ? integer_or_null(point.waiting_ms) : Value());
  });
}

}  // namespace lagline
