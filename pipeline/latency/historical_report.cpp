#include "pipeline/latency/historical_report.h"

#include "pipeline/latency/report.h"

namespace lagline {
namespace {

constexpr size_t kTalliesPerRun = 8192;

/// One group's rows in order: its windows, and the runs of idle ones after them.
class GroupRows {
 public:
  GroupRows(std::string_view key, TallyFile::Cursor windows, int64_t window_ms, int64_t last_end_ms)
      : key_(key),
        windows_(std::move(windows)),
        next_(windows_.next()),
        window_ms_(window_ms),
        last_end_ms_(last_end_ms),
        start_ms_(next_ ? next_->start_ms : last_end_ms) {}

  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] bool has_ended() const { return start_ms_ >= last_end_ms_; }
  /// Null for an idle run.
  [[nodiscard]] const WindowTally* tally() const {
    return next_ && next_->start_ms == start_ms_ ? &next_->tally : nullptr;
  }
  [[nodiscard]] std::pair<int64_t, int64_t> span() const {
    return {start_ms_, tally() != nullptr ? start_ms_ + window_ms_ : next_ ? next_->start_ms : last_end_ms_};
  }

  void advance() {
    const int64_t end_ms = span().second;
    if (tally() != nullptr) next_ = windows_.next();
    start_ms_ = end_ms;
  }

 private:
  std::string_view key_;
  TallyFile::Cursor windows_;
  std::optional<GroupWindow> next_;
  int64_t window_ms_;
  int64_t last_end_ms_;
  int64_t start_ms_;
};

}  // namespace

HistoricalReport::HistoricalReport(const ReportOptions& options, Path path)
    : window_ms_(options.window_ms()),
      path_(std::move(path)),
      empty_(path_.stamps.size(), options.limits()),
      grouping_(options.group_by, options.max_groups) {}

void HistoricalReport::add(const Value& record, StampTimes times, const RecordPlace& place) {
  const auto on_overflow = [&] { ++overflowed_; };
  Group& group = grouping_.find(record, groups_, on_overflow, Group{groups_.size()}).second;
  if (group.number == groups_by_number_.size()) groups_by_number_.push_back(&group);
  if (times.back().is_known()) {
    const int64_t start_ms = floor_div(times.back().ms, window_ms_) * window_ms_;
    last_start_ms_ = std::max(last_start_ms_, start_ms);
    if (std::exchange(current_start_ms_, start_ms) == kUndated) date_first_windows();
  }
  const auto [window, is_new] = group.windows.try_emplace(current_start_ms_, empty_);
  window->second.add(times, place);
  if (is_new && ++new_tallies_ >= kTalliesPerRun) spill(current_start_ms_);
}

void HistoricalReport::date_first_windows() {
  for (Group* group : groups_by_number_) {
    if (auto undated = group->windows.extract(kUndated))
      group->windows.emplace(current_start_ms_, std::move(undated.mapped()));
  }
}

void HistoricalReport::spill(std::optional<int64_t> kept_start_ms) {
  for (Group* group : groups_by_number_) {
    for (const auto& [start_ms, tally] : group->windows) {
      if (start_ms != kept_start_ms) runs_.append(group->number, start_ms, tally);
    }
    std::erase_if(group->windows, [&](const auto& window) { return window.first != kept_start_ms; });
  }
  run_ends_.push_back(runs_.end());
  new_tallies_ = 0;
}

std::vector<uint64_t> HistoricalReport::merge_runs(TallyFile& merged) {
  std::vector<TallyFile::Cursor> runs;
  std::map<std::tuple<size_t, int64_t, size_t>, WindowTally> heads;  // by group, start and run
  const auto read_head = [&](size_t run) {
    if (auto head = runs[run].next())
      heads.emplace(std::tuple(head->group, head->start_ms, run), std::move(head->tally));
  };
  for (uint64_t start = 0; const uint64_t end : run_ends_) {
    runs.emplace_back(runs_, std::exchange(start, end), end, empty_);
    read_head(runs.size() - 1);
  }
  std::vector<uint64_t> bounds;
  while (!heads.empty()) {
    auto head = heads.extract(heads.begin());
    const auto [group, start_ms, run] = head.key();
    read_head(run);
    const auto next = heads.begin();
    if (next != heads.end() && std::get<0>(next->first) == group && std::get<1>(next->first) == start_ms) {
      head.mapped().merge(next->second);
      next->second = std::move(head.mapped());
      continue;
    }
    bounds.resize(group + 1, merged.end());
    merged.append(group, start_ms, head.mapped());
  }
  bounds.resize(groups_.size() + 1, merged.end());
  return bounds;
}

void HistoricalReport::report(std::optional<Instant> until, const Locate& locate,
                              const std::function<void(const Batch&)>& print) {
  if (current_start_ms_ == kUndated) return;
  spill(std::nullopt);
  TallyFile merged;
  const std::vector<uint64_t> bounds = merge_runs(merged);
  const int64_t last_end_ms = std::max(last_start_ms_ + window_ms_,
                                       until ? floor_div(epoch_millis(*until), window_ms_) * window_ms_ : INT64_MIN);

  // Each group's next row, by its span and the group's values.
  std::multimap<std::pair<std::pair<int64_t, int64_t>, std::string>, GroupRows> next_rows;
  for (const auto& [key, group] : groups_) {
    GroupRows rows(key, {merged, bounds[group.number], bounds[group.number + 1], empty_}, window_ms_, last_end_ms);
    const auto span = rows.span();
    next_rows.emplace(std::pair(span, grouping_.json_of(key)), std::move(rows));
  }
  while (!next_rows.empty()) {
    const auto span = next_rows.begin()->first.first;
    Batch batch("");
    while (!next_rows.empty() && next_rows.begin()->first.first == span) {
      auto entry = next_rows.extract(next_rows.begin());
      GroupRows& rows = entry.mapped();
      const WindowTally& tally = rows.tally() != nullptr ? *rows.tally() : empty_;
      const Place oldest = tally.count > 0 ? locate(tally.oldest, batch.arena()) : Place{};
      Diagnosis diagnosis = diagnose(path_, tally, tally.late > 0 ? locate(tally.slowest, batch.arena()).text : "");
      if (tally.count == 0) {
        diagnosis.reason =
            fmt::format("No record reached {} for {}.", path_.stamps.back(), describe_millis(span.second - span.first));
      }
      ReportRow{path_,        tally, diagnosis, span.first, span.second, grouping_.values_of(rows.key(), batch.arena()),
                oldest.fields}
          .write_to(batch.add({}));
      rows.advance();
      entry.key().first = rows.span();
      if (!rows.has_ended()) next_rows.insert(std::move(entry));
    }
    print(batch);
  }
}

}  // namespace lagline
