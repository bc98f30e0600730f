#include "pipeline/latency/historical_report.h"

#include "pipeline/latency/report.h"

namespace lagline {
namespace {

constexpr size_t kMaxTallies = 500'000;

}  // namespace

HistoricalReport::HistoricalReport(const ReportOptions& options, Path path)
    : window_ms_(options.window_ms()),
      path_(std::move(path)),
      empty_(path_.stamps.size(), options.limits()),
      grouping_(options.group_by, options.max_groups) {}

void HistoricalReport::add(const Value& record, StampTimes times, const RecordPlace& place) {
  Windows& windows = grouping_.find(record, groups_, [&] { ++overflowed_; }).second;
  if (times.back().is_known()) {
    const int64_t start_ms = floor_div(times.back().ms, window_ms_) * window_ms_;
    if (std::exchange(current_start_ms_, start_ms) == kUndated) date_first_windows();
  }
  const auto [window, is_new] = windows.try_emplace(current_start_ms_, empty_);
  if (is_new && ++tallies_ > kMaxTallies)
    fail("the report has more than 500,000 rows with records; use a longer --window, fewer groups or less input");
  window->second.add(times, place);
}

void HistoricalReport::date_first_windows() {
  for (auto& [key, windows] : groups_) {
    if (auto undated = windows.extract(kUndated)) windows.emplace(current_start_ms_, std::move(undated.mapped()));
  }
}

void HistoricalReport::report(std::optional<Instant> until, const Locate& locate,
                              const std::function<void(const Batch&)>& print) const {
  int64_t last_end_ms = until ? floor_div(epoch_millis(*until), window_ms_) * window_ms_ : INT64_MIN;
  std::multimap<std::string, const Grouping::Groups<Windows>::value_type*> groups_in_order;
  for (const auto& group : groups_) {
    if (current_start_ms_ == kUndated) break;
    last_end_ms = std::max(last_end_ms, group.second.rbegin()->first + window_ms_);
    groups_in_order.emplace(grouping_.json_of(group.first), &group);
  }

  struct Row {
    std::string_view key;
    const WindowTally* tally;
  };
  std::map<std::pair<int64_t, int64_t>, std::vector<Row>> rows_by_span;
  for (const auto& [json, group] : groups_in_order) {
    int64_t silent_from_ms = group->second.begin()->first;
    for (const auto& [start_ms, tally] : group->second) {
      if (silent_from_ms < start_ms) rows_by_span[{silent_from_ms, start_ms}].push_back({group->first, &empty_});
      silent_from_ms = start_ms + window_ms_;
      rows_by_span[{start_ms, silent_from_ms}].push_back({group->first, &tally});
    }
    if (silent_from_ms < last_end_ms) rows_by_span[{silent_from_ms, last_end_ms}].push_back({group->first, &empty_});
  }

  for (const auto& [span, rows] : rows_by_span) {
    Batch batch("");
    for (const auto& [key, tally] : rows) {
      const Place oldest = tally->count > 0 ? locate(tally->oldest, batch.arena()) : Place{};
      Diagnosis diagnosis = diagnose(path_, *tally, tally->late > 0 ? locate(tally->slowest, batch.arena()).text : "");
      if (tally->count == 0) {
        diagnosis.reason =
            fmt::format("No record reached {} for {}.", path_.stamps.back(), describe_millis(span.second - span.first));
      }
      ReportRow{path_,        *tally, diagnosis, span.first, span.second, grouping_.values_of(key, batch.arena()),
                oldest.fields}
          .write_to(batch.add({}));
    }
    print(batch);
  }
}

}  // namespace lagline
