#include "pipeline/latency/overview.h"

#include <algorithm>

#include "formats/json.h"

namespace lagline {
namespace {

/// Of two groups with one status, the slower is the worse.
auto badness(const ReportRow* row) {
  const Sketch& total = row->tally.total;
  const Diagnosis& diagnosis = row->diagnosis;
  // An idle group is less of a headline than one that is talking.
  const int rank = diagnosis.status == Status::Idle ? -1 : static_cast<int>(diagnosis.status);
  return std::tuple(rank, diagnosis.cause != Cause::CatchingUp, total.count() > 0 ? total.percentile(99) : INT64_MIN);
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

std::optional<Diagnosis> LiveStalls::of(const Value& group) const {
  const auto found = by_group.empty() ? by_group.end() : by_group.find(to_json(group));
  return found != by_group.end() ? std::optional(found->second) : std::nullopt;
}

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

void Overview::write_to(Record& out, const WindowHistory& history, const LiveStalls& stalls) const {
  Arena& arena = out.arena();
  stalls.worst.value_or(worst_).write_to(out);

  size_t listed = 0;
  out.append("groups", array_of_objects(groups_.records, arena, [&](const Record& group, Record& row) {
               row.assign(group.object().clone(arena));
               const Value values = member(row.object(), "group");
               if (const std::optional<Diagnosis> stall = stalls.of(values)) stall->write_to(row);
               if (++listed <= kMaxGroupsWithHistory) row.append("history", history.of_group(values, arena));
             }));

  std::array<int64_t, kGroupStatusNames.size()> counts{};
  for (const auto& [group, status] : statuses_) {
    ++counts[static_cast<size_t>(stalls.by_group.contains(group) ? Status::Stalled : status)];
  }
  Record by_status(arena, {});
  for (size_t i = 0; i < counts.size(); ++i) by_status.append(kGroupStatusNames[i], Value::integer(counts[i]));
  out.append("group_counts", by_status.object());

  std::vector<Value> stamps;
  for (const std::string& stamp : absent_stamps_) stamps.push_back(Value::text(arena.copy(stamp)));
  out.append("absent_stamps", Value::array(arena.copy<Value>(stamps)));
  out.append("history", history.of_all(arena));
}

}  // namespace lagline
