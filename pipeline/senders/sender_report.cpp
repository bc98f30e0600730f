#include "pipeline/senders/sender_report.h"

namespace lagline {
namespace {

constexpr uint64_t kReportVersion = 1;
constexpr size_t kMaxRuns = 1024;
// With six times each, fewer runs fit into the 64 KiB that a message's options may take.
constexpr size_t kMaxRunBytes = 32 << 10;
constexpr Duration kLongestHeartbeatInterval = std::chrono::days(1);

enum Flag : uint8_t { kGoodbye = 1, kHasClockOffset = 2 };

void halve(std::vector<SenderReport::Run>& runs) {
  size_t kept = 0;
  for (size_t i = 0; i < runs.size(); i += 2) {
    SenderReport::Run merged = runs[i];
    if (i + 1 < runs.size()) {
      const SenderReport::Run& next = runs[i + 1];
      merged.records += next.records;
      merged.time_is_estimated |= next.time_is_estimated;
      if (next.trail.waiting_since() < merged.trail.waiting_since()) merged.trail = next.trail;
    }
    runs[kept++] = merged;
  }
  runs.erase(runs.begin() + static_cast<ptrdiff_t>(kept), runs.end());
}

void write_runs(ByteWriter& out, std::vector<SenderReport::Run> runs) {
  for (const size_t start = out.size();; out.truncate(start), halve(runs)) {
    out.varint(runs.size());
    for (const SenderReport::Run& run : runs) {
      out.varint(run.records);
      out.varint(run.time_is_estimated ? 1 : 0);
      run.trail.write(out);
    }
    if (runs.size() <= kMaxRuns && out.size() - start <= kMaxRunBytes) return;
  }
}

void write_time(ByteWriter& out, Instant time) { out.signed_varint(epoch_nanos(shifted(time, Duration::zero()))); }

size_t read_count(ByteReader& in, size_t most) {
  const size_t count = in.count();
  if (count > most) ByteReader::malformed();
  return count;
}

}  // namespace

void add_runs(std::vector<SenderReport::Run>& runs, const Batch& batch, Instant now) {
  const Trail* last = nullptr;
  for (const Record& record : batch.records) {
    if (&record == batch.records.data() || record.trail != last ||
        record.time_is_estimated != runs.back().time_is_estimated) {
      last = record.trail;
      runs.push_back({0, record.time_is_estimated, last != nullptr ? *last : Trail(now)});
    }
    ++runs.back().records;
  }
}

std::string SenderReport::encode() const {
  ByteWriter out;
  out.varint(kReportVersion);
  out.text(bounded_name(name));
  for (const uint64_t number : {daemon, link, run, serial}) out.varint(number);
  write_time(out, sent);
  out.varint((is_goodbye ? kGoodbye : 0) | (clock_offset ? kHasClockOffset : 0));
  out.signed_varint(std::clamp(clock_offset.value_or(Duration::zero()), -kMaxClockOffset, kMaxClockOffset).count());
  out.signed_varint(heartbeat_interval.count());
  write_time(out, complete_until);
  out.varint(waiting ? 1 : 0);
  if (waiting) {
    out.text(bounded_name(waiting->place));
    write_time(out, waiting->since);
    out.varint(waiting->records);
    out.text(bounded_name(waiting->why));
  }
  out.varint(trouble_count);
  out.varint(troubles.size());
  for (const Trouble& trouble : troubles) {
    out.varint(trouble.id);
    out.varint(trouble.is_about_link ? 1 : 0);
    trouble.finding.write(out);
  }
  write_runs(out, runs);
  for (const Trouble& trouble : troubles) out.fixed(static_cast<float>(trouble.finding.extent));
  return out.str();
}

SenderReport SenderReport::decode(std::string_view bytes) {
  ByteReader in(bytes);
  if (in.varint() != kReportVersion) ByteReader::malformed();
  SenderReport report{bounded_name(in.text())};
  if (report.name.empty()) ByteReader::malformed();
  for (uint64_t* number : {&report.daemon, &report.link, &report.run, &report.serial}) *number = in.varint();
  report.sent = in.clock_reading();
  const uint64_t flags = in.varint();
  report.is_goodbye = (flags & kGoodbye) != 0;
  const Duration offset(in.signed_within(-kMaxClockOffset.count(), kMaxClockOffset.count()));
  if ((flags & kHasClockOffset) != 0) report.clock_offset = offset;
  report.heartbeat_interval = Duration(in.signed_within(0, kLongestHeartbeatInterval.count()));
  report.complete_until = std::min(in.clock_reading(), report.sent);
  if (read_count(in, 1) > 0) {
    Backlog& waiting = report.waiting.emplace(Backlog{bounded_name(in.text())});
    waiting.since = in.clock_reading();
    waiting.records = std::min<uint64_t>(in.varint(), INT64_MAX);
    waiting.why = bounded_name(in.text());
  }
  report.trouble_count = in.varint();
  for (size_t left = read_count(in, kMaxTroubles); left > 0; --left) {
    report.troubles.push_back({in.varint(), in.varint() != 0, Finding::read(in)});
  }
  for (size_t left = read_count(in, kMaxRuns); left > 0; --left) {
    report.runs.push_back({in.varint(), in.varint() != 0, Trail::read(in)});
  }
  for (Trouble& trouble : report.troubles) {
    const auto extent = in.fixed<float>();
    trouble.finding.extent = std::isfinite(extent) ? extent : 0;
  }
  return report;
}

SenderReport::Run RunReader::take(size_t most) {
  while (next_ < runs_.size() && runs_[next_].records == 0) ++next_;
  if (next_ == runs_.size()) return {most, false, Trail(now_)};
  SenderReport::Run& run = runs_[next_];
  const uint64_t taken = std::min<uint64_t>(run.records, most);
  run.records -= taken;
  return {taken, run.time_is_estimated, run.trail.continued(clock_offset_, now_)};
}

}  // namespace lagline
