#include "pipeline/latency/group_table.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/latency/group_incidents.h"

namespace lagline {
namespace {

/// A group has stopped when it has had records in so many windows, and none for so many of its usual pauses.
constexpr uint64_t kFewestWindowsOfAHabit = 3;
constexpr int64_t kPausesUntilStopped = 3;

/// A stall is about what waits now, and ends without the group's own records.
bool outlasts_its_window(const Diagnosis& verdict) {
  return verdict.status == Status::Late ? verdict.cause != Cause::SlowConsumer && verdict.cause != Cause::CatchingUp
                                        : verdict.status == Status::Skewed || verdict.status == Status::Unmeasured;
}

}  // namespace

std::optional<Diagnosis> LiveStalls::of(const Value& group) const {
  const auto found = by_group.empty() ? by_group.end() : by_group.find(to_json(group));
  return found != by_group.end() ? std::optional(found->second) : std::nullopt;
}

void GroupTable::add(const HistoryWindow& window) {
  for (auto& [name, group] : groups_) {
    const auto point = window.points.find(name);
    const bool is_quiet = point != window.points.end() ? point->second.count == 0 : !window.is_cut;
    if (is_quiet) group.quiet_ms += window.end_ms - window.start_ms;
  }
  for (const auto& [name, point] : window.points) {
    if (point.count == 0) continue;
    Group& group = groups_[name];
    group.last = point;
    group.last_end_ms = window.end_ms;
    group.last_verdict = {point.status, point.blame};
    ++group.windows_with_records;
    // One long outage is slowly forgotten.
    group.usual_pause_ms = std::max(std::exchange(group.quiet_ms, 0), group.usual_pause_ms * 99 / 100);
  }
  if (!has_verdicts_) drop_forgotten();
}

void GroupTable::judge(std::span<const ReportRow> rows) {
  has_verdicts_ = true;
  for (auto& [name, group] : groups_) group.verdict.reset();
  for (const ReportRow& row : rows) {
    const std::string name = GroupIncidents::name_of(row.group);
    // That is the row of a report that has no group yet.
    if (name.empty() && row.diagnosis.status == Status::Idle && !groups_.contains(name)) continue;
    Group& group = groups_[name];
    if (group.verdict && rank_of(group.verdict->status) >= rank_of(row.diagnosis.status)) continue;
    group.verdict = row.diagnosis;
    group.json = to_json(row.group);
    if (row.tally.count > 0) group.last_verdict = row.diagnosis;
  }
  drop_forgotten();
}

void GroupTable::drop_forgotten() {
  std::erase_if(groups_, [&](const auto& entry) {
    const Group& group = entry.second;
    const bool is_missed = !has_verdicts_ || has_stopped(group);
    return !group.verdict && (!is_missed || group.quiet_ms > settings_.forget_after_ms);
  });
  // Names that come and go, as those of pods do, are forgotten sooner.
  std::vector<int64_t> quiet_ms;
  for (const auto& [name, group] : groups_) {
    if (!group.verdict && group.quiet_ms > 0) quiet_ms.push_back(group.quiet_ms);
  }
  if (quiet_ms.size() <= settings_.max_groups) return;
  const auto first_too_quiet = quiet_ms.begin() + static_cast<ptrdiff_t>(settings_.max_groups);
  std::ranges::nth_element(quiet_ms, first_too_quiet);
  std::erase_if(groups_,
                [&](const auto& entry) { return !entry.second.verdict && entry.second.quiet_ms >= *first_too_quiet; });
}

bool GroupTable::forget(std::string_view name) { return groups_.erase(std::string(name)) > 0; }

/// One that was late when it was last heard is missed however rarely it logged.
bool GroupTable::has_stopped(const Group& group) const {
  if (!group.verdict && outlasts_its_window(group.last_verdict)) return true;
  return group.windows_with_records >= kFewestWindowsOfAHabit &&
         group.quiet_ms >= kPausesUntilStopped * std::max(group.usual_pause_ms, settings_.window_ms);
}

GroupTable::Row GroupTable::row_of(const std::string& name, const Group& group, const LiveStalls& stalls) const {
  if (const auto stall = stalls.by_group.find(group.json); stall != stalls.by_group.end())
    return {&name, &group, Standing::Trouble, stall->second};
  if (group.verdict && group.verdict->status != Status::Idle)
    return {&name, &group, is_trouble(group.verdict->status) ? Standing::Trouble : Standing::OnTime, *group.verdict};

  const std::string quiet = describe_millis(group.quiet_ms);
  const bool was_in_trouble = outlasts_its_window(group.last_verdict);
  if (was_in_trouble && (group.verdict || !has_verdicts_)) {
    Diagnosis verdict = group.last_verdict;
    if (group.quiet_ms > 0)
      verdict.reason += fmt::format("{}None has come in the {} since.", verdict.reason.empty() ? "" : " ", quiet);
    return {&name, &group, Standing::Trouble, std::move(verdict)};
  }
  if (!has_verdicts_) return {&name, &group, Standing::Pending, {Status::Idle}};
  if (!has_stopped(group)) return {&name, &group, Standing::Idle, *group.verdict};
  const std::string habit = was_in_trouble ? fmt::format("Its last records were {}", name_of(group.last_verdict.status))
                            : group.usual_pause_ms > 0 ? fmt::format("It used to pause for about {} at most",
                                                                     describe_millis(group.usual_pause_ms))
                                                       : "It used to have some in every window";
  return {&name,
          &group,
          Standing::Stopped,
          {.status = Status::Idle, .reason = fmt::format("No record has come for {}. {}.", quiet, habit)}};
}

std::string_view GroupTable::Row::status() const {
  return standing == Standing::Stopped   ? "stopped"
         : standing == Standing::Pending ? "pending"
                                         : name_of(verdict.status);
}

std::vector<GroupTable::Row> GroupTable::rows(const LiveStalls& stalls) const {
  std::vector<Row> all;
  for (const auto& [name, group] : groups_) all.push_back(row_of(name, group, stalls));
  std::ranges::stable_sort(all, std::greater(), [](const Row& row) {
    const bool is_quiet = row.standing == Standing::Stopped || row.standing == Standing::Idle;
    return std::tuple(-static_cast<int>(row.standing), row.verdict.status, row.verdict.cause != Cause::CatchingUp,
                      is_quiet ? row.group->last_end_ms : row.group->last.total_ms);
  });
  return all;
}

void GroupTable::write_to(Record& out, std::string_view search, size_t most, const LiveStalls& stalls) const {
  std::vector<Row> found = rows(stalls);
  out.append("counts", counts_of(found, out.arena()));
  const std::string wanted = ascii_lower(search);
  std::erase_if(found, [&](const Row& row) {
    return ascii_lower(*row.name).find(wanted) == std::string::npos && row.status() != wanted;
  });

  // Many groups that are on time must not push out every idle one, nor many stopped ones every other.
  std::map<Standing, size_t> seen;
  for (Row& row : found) {
    const size_t share = row.standing == Standing::Trouble ? most : most / (row.standing == Standing::OnTime ? 2 : 4);
    row.turn = *row.name == search ? 0 : seen[row.standing]++ < share ? 1 : 2;
  }
  std::ranges::stable_sort(found, {}, &Row::turn);
  const std::span<Row> listed = std::span(found).first(std::min(most, found.size()));
  std::ranges::stable_sort(listed, {}, &Row::standing);
  out.append("left_out", counts_of(std::span(found).subspan(listed.size()), out.arena()));
  out.append("groups",
             array_of_objects(listed, out.arena(), [&](const Row& row, Record& each) { write_row(row, each); }));
}

void GroupTable::write_row(const Row& row, Record& out) const {
  const Group& group = *row.group;
  out.set_text("name", *row.name);
  row.verdict.write_to(out);
  out.set("status", Value::text(row.status()));
  out.set_text_or_null("window_end", group.last_end_ms ? to_iso8601(instant_from_millis(*group.last_end_ms)) : "");
  out.append("quiet_ms", Value::integer(group.quiet_ms));
  out.append("count", Value::count(group.last.count));
  out.append("total_ms", integer_or_null(group.last.total_ms));
  out.append("hops", group.last.hops_by(path_.hop_names(), out.arena()));
}

Value GroupTable::counts_of(std::span<const Row> rows, Arena& arena) {
  Record counts(arena, {});
  for (const Row& row : rows) {
    const Value* before = counts.find(row.status());
    counts.set(row.status(), Value::integer(before != nullptr ? before->as_integer() + 1 : 1));
  }
  return counts.object();
}

Value GroupTable::names_of_stopped(size_t most, Arena& arena) const {
  std::vector<std::string_view> names;
  for (const Row& row : rows({})) {
    if (row.standing == Standing::Stopped && names.size() < most) names.emplace_back(*row.name);
  }
  return array_of_texts(names, arena);
}

}  // namespace lagline
