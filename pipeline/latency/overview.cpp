#include "pipeline/latency/overview.h"

#include <algorithm>

#include "formats/time/iso8601.h"

namespace lagline {
namespace {

/// Of two groups with one status, the slower is the worse.
auto badness(const ReportRow* row) {
  const Sketch& total = row->tally.total;
  const Diagnosis& diagnosis = row->diagnosis;
  // A silent group is less of a headline than one that is talking.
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

void Overview::add(std::span<const ReportRow> rows) {
  std::vector<std::pair<decltype(badness(nullptr)), const ReportRow*>> ranking;
  std::vector<Sketch> hops(rows.front().tally.hops.size());
  uint64_t count = 0;
  group_counts_ = {};
  for (const ReportRow& row : rows) {
    ranking.emplace_back(badness(&row), &row);
    count += row.tally.count;
    ++group_counts_[static_cast<size_t>(row.diagnosis.status)];
    for (size_t hop = 0; hop < hops.size(); ++hop) hops[hop].merge(row.tally.hops[hop]);
  }
  std::ranges::stable_sort(ranking, [](const auto& a, const auto& b) { return a.first > b.first; });
  ranking.resize(std::min(ranking.size(), kMostGroups));
  groups_ = Batch("");
  for (const auto& each : ranking) each.second->write_to(groups_.add({}));
  worst_ = ranking.front().second->diagnosis;
  if (count > 0) absent_stamps_ = stamps_absent_from(rows);

  Window& window = history_.emplace_back(Window{rows.front().end_ms, count, worst_.status, worst_.blame});
  if (worst_.status == Status::Stalled && worst_.waiting) window.stalled_for = worst_.waiting->age;
  for (const Sketch& hop : hops) {
    window.hop_p99_ms.push_back(hop.count() > 0 ? std::optional(hop.percentile(99)) : std::nullopt);
  }
  if (history_.size() > kMostWindows) history_.pop_front();
}

void Overview::write_to(Record& out, const Path& path, const std::optional<Diagnosis>& stall) const {
  Arena& arena = out.arena();
  stall.value_or(worst_).write_to(out);

  std::vector<Value> items;
  for (const Record& group : groups_.records) {
    Record row(arena, {}, group.object().clone(arena));
    if (stall) stall->write_to(row);
    items.push_back(row.object());
  }
  out.append("groups", Value::array(arena.copy<Value>(items)));

  std::array<int64_t, kStatusNames.size()> counts = group_counts_;
  for (size_t i = 0; stall && i + 1 < counts.size(); ++i) counts.back() += std::exchange(counts[i], 0);
  Record by_status(arena, {});
  for (size_t i = 0; i < counts.size(); ++i) by_status.append(kStatusNames[i], Value::integer(counts[i]));
  out.append("group_counts", by_status.object());

  items.clear();
  for (const std::string& stamp : absent_stamps_) items.push_back(Value::text(arena.copy(stamp)));
  out.append("absent_stamps", Value::array(arena.copy<Value>(items)));

  items.clear();
  for (const Window& window : history_) {
    Record hops(arena, {});
    for (size_t hop = 0; hop < window.hop_p99_ms.size(); ++hop) {
      const std::optional<int64_t>& p99 = window.hop_p99_ms[hop];
      hops.append(arena.copy(path.hop_name(hop)), p99 ? Value::integer(*p99) : Value());
    }
    Record point(arena, {});
    point.set_text("window_end", to_iso8601(instant_from_millis(window.end_ms)));
    point.append("count", Value::count(window.count));
    point.append("status", Value::text(name_of(window.status)));
    point.append("blame", window.blame.empty() ? Value() : Value::text(arena.copy(window.blame)));
    point.append("p99_ms", hops.object());
    point.append("stalled_ms", window.stalled_for ? Value::integer(to_millis(*window.stalled_for)) : Value());
    items.push_back(point.object());
  }
  out.append("history", Value::array(arena.copy<Value>(items)));
}

}  // namespace lagline
