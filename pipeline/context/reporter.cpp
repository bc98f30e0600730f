#include "pipeline/context/reporter.h"

#include "formats/units.h"

namespace lagline {
namespace {

constexpr uint64_t kFreeWarnings = 10;
constexpr Duration kWarningInterval = std::chrono::seconds(10);

constexpr Metric kIn{"lagline_plugin_records_in_total", "Records that the plugin read or was handed."};
constexpr Metric kOut{"lagline_plugin_records_out_total", "Records that the plugin passed on or wrote."};
constexpr Metric kWaiting{"lagline_plugin_records_waiting", "Records that it has neither passed on nor dropped yet."};
constexpr Metric kDropped{"lagline_plugin_records_dropped_total", "Records that left the normal path, by reason."};
constexpr Metric kEvents{"lagline_plugin_events_total", "Events worth knowing of, such as a file's rotation."};

}  // namespace

void Reporter::count_dropped(std::string_view reason, uint64_t records, const Explanation& explain) {
  add(dropped_, reason, records, explain);
}

void Reporter::count_event(std::string_view event, uint64_t times, const Explanation& explain) {
  add(events_, event, times, explain);
}

void Reporter::add(Tallies& tallies, std::string_view name, uint64_t amount, const Explanation& explain) {
  if (amount == 0) return;
  std::unique_lock lock(mutex_);
  auto found = tallies.find(name);
  Tally& tally = (found != tallies.end() ? found : tallies.emplace(name, Tally{}).first)->second;
  tally.total += amount;
  if (!explain) return;

  const Instant now = clock_.now();
  if (tally.warnings >= kFreeWarnings && std::chrono::abs(now - tally.last_warning) < kWarningInterval) {
    ++tally.withheld;
    return;
  }
  ++tally.warnings;
  tally.last_warning = now;
  const uint64_t withheld = std::exchange(tally.withheld, 0);
  lock.unlock();
  log(LogLevel::Warn, "{}{}", explain(), withheld == 0 ? "" : fmt::format(" (and {} more like it)", withheld));
}

void Reporter::log_dropped() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [reason, tally] : dropped_) {
    log(tally.warnings > 0 ? LogLevel::Warn : LogLevel::Debug, "{} dropped in all: {}", describe_records(tally.total),
        reason);
  }
}

Labels Reporter::labels() const { return {{"plugin_id", id_}, {"category", category_}, {"type", type_}}; }

Reporter::Counts Reporter::counts() const {
  Counts counts{.out = out_, .batches_in = batches_in_};
  const std::lock_guard lock(mutex_);
  // Last, so that it covers every record that the others do.
  counts.in = in_;
  for (const auto& [reason, tally] : dropped_) {
    counts.dropped[reason] = tally.total;
    if (category_ == "input") counts.in += tally.total;
  }
  for (const auto& [event, tally] : events_) counts.events[event] = tally.total;
  return counts;
}

int64_t Reporter::Counts::waiting() const {
  uint64_t left = in - out;
  for (const auto& [reason, records] : dropped) left -= records;
  return static_cast<int64_t>(left);
}

void Reporter::collect(MetricWriter& out) const {
  const Counts now = counts();
  out.counter(kIn, labels(), now.in);
  out.counter(kOut, labels(), now.out);
  out.gauge(kWaiting, labels(), static_cast<double>(now.waiting()));
  const auto write_all = [&](const Metric& metric, const char* label, const auto& totals) {
    for (const auto& [name, total] : totals) {
      Labels all = labels();
      all.emplace_back(label, name);
      out.counter(metric, all, total);
    }
  };
  write_all(kDropped, "reason", now.dropped);
  write_all(kEvents, "event", now.events);
}

void Reporter::write(LogLevel level, std::string_view text) const {
  write_log(level, fmt::format("[{}] {}", id_, text));
}

}  // namespace lagline
