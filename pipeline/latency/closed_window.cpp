#include "pipeline/latency/closed_window.h"

#include <algorithm>

#include "pipeline/incidents/finding.h"

namespace lagline {
namespace {

/// A group that is silent or idle on one worker may just have moved to another.
auto severity(const ClosedWindow::Group& group) {
  const Status status = group.diagnosis.status;
  const int rank = status == Status::Silent ? -2 : rank_of(status);
  const Sketch& total = (group.evidence ? *group.evidence : group.tally).total;
  return std::pair(rank, total.count() > 0 ? total.percentile(99) : INT64_MIN);
}

void save_span(ByteWriter& out, Duration span) {
  out.signed_varint(std::clamp(span, Duration::zero(), kLatestClockReading.time_since_epoch()).count());
}

Duration restore_span(ByteReader& in) { return in.clock_reading().time_since_epoch(); }

void save_diagnosis(ByteWriter& out, const Diagnosis& diagnosis) {
  out.signed_varint(static_cast<int64_t>(diagnosis.status));
  out.signed_varint(static_cast<int64_t>(diagnosis.cause));
  out.text(diagnosis.blame);
  out.text(diagnosis.reason);
  out.varint(diagnosis.waiting ? 1 : 0);
  if (!diagnosis.waiting) return;
  const Backlog& backlog = diagnosis.waiting->backlog;
  out.text(backlog.place);
  out.varint(backlog.records);
  out.varint(backlog.bytes);
  save_span(out, backlog.since.time_since_epoch());
  save_span(out, diagnosis.waiting->age);
}

Diagnosis restore_diagnosis(ByteReader& in) {
  Diagnosis diagnosis{static_cast<Status>(in.signed_within(0, std::ssize(kGroupStatusNames) - 1))};
  diagnosis.cause = static_cast<Cause>(in.signed_within(0, std::ssize(kCauseNames) - 1));
  diagnosis.blame = bounded_name(in.text());
  diagnosis.reason = bounded_sentence(in.text());
  if (in.varint() == 0) return diagnosis;
  const Backlog backlog{bounded_sentence(in.text()), in.varint(), in.varint(), in.clock_reading()};
  diagnosis.waiting = {backlog, restore_span(in)};
  return diagnosis;
}

}  // namespace

void ClosedWindow::merge(const ClosedWindow& other) {
  start_ms = std::min(start_ms, other.start_ms);
  lag = std::max(lag, other.lag);
  workers.insert(workers.end(), other.workers.begin(), other.workers.end());
  std::ranges::sort(workers);
  shards.insert(other.shards.begin(), other.shards.end());
  for (const auto& [key, theirs] : other.groups) {
    const auto [entry, is_new] = groups.try_emplace(key, theirs);
    if (is_new) continue;
    Group& group = entry->second;
    if (severity(theirs) > severity(group)) {
      group.diagnosis = theirs.diagnosis;
      group.evidence = theirs.evidence.value_or(theirs.tally);
    } else if (!group.evidence) {
      group.evidence = group.tally;
    }
    group.tally.merge(theirs.tally);
  }
  // That row may only say that one worker has no group.
  const auto nobody = groups.find("");
  if (nobody != groups.end() && groups.size() > 1 && severity(nobody->second).first < 0) groups.erase(nobody);
}

bool ClosedWindow::has_records() const {
  return std::ranges::any_of(groups, [](const auto& entry) { return entry.second.tally.count > 0; });
}

std::vector<ReportRow> ClosedWindow::rows(const Path& path, const Grouping& grouping, const Stream& stream,
                                          Arena& arena) const {
  std::map<std::string, const decltype(groups)::value_type*> in_order;
  for (const auto& entry : groups) in_order[grouping.json_of(entry.first) + entry.first] = &entry;
  std::vector<ReportRow> all;
  for (const auto& [order, entry] : in_order) {
    const Group& group = entry->second;
    const Value oldest = group.tally.count > 0 ? fields_of(group.tally.oldest, stream, arena) : Value();
    all.push_back({path, group.tally, group.diagnosis, start_ms, end_ms, grouping.values_of(entry->first, arena),
                   oldest, lag, workers, group.evidence ? &*group.evidence : nullptr});
  }
  return all;
}

void ClosedWindow::save(ByteWriter& out) const {
  out.signed_varint(start_ms);
  out.signed_varint(end_ms);
  save_span(out, lag);
  out.text(workers.front());
  out.varint(shards.size());
  for (const uint32_t shard : shards) out.varint(shard);
  out.varint(groups.size());
  for (const auto& [key, group] : groups) {
    out.text(key);
    group.tally.save(out);
    save_diagnosis(out, group.diagnosis);
  }
}

ClosedWindow ClosedWindow::restore(ByteReader& in, const WindowTally& empty, const Grouping& grouping) {
  ClosedWindow window;
  window.start_ms = in.signed_within(0, epoch_millis(kLatestClockReading));
  window.end_ms = in.signed_within(window.start_ms, epoch_millis(kLatestClockReading));
  window.lag = restore_span(in);
  window.workers = {bounded_name(in.text())};
  for (size_t left = in.count(); left > 0; --left) window.shards.insert(static_cast<uint32_t>(in.varint()));
  for (size_t left = in.count(); left > 0; --left) {
    const std::string_view key = in.text();
    std::ignore = grouping.json_of(key);  // which throws if it is no key
    WindowTally tally = empty;
    tally.restore(in);
    window.groups.insert_or_assign(std::string(key), Group{std::move(tally), restore_diagnosis(in)});
  }
  if (window.groups.empty()) ByteReader::malformed();
  return window;
}

}  // namespace lagline
