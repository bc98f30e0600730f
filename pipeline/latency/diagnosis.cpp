#include "pipeline/latency/diagnosis.h"

#include <algorithm>

#include "formats/units.h"

namespace lagline {
namespace {

std::string describe_share(uint64_t some, uint64_t all) {
  return all == 1 ? "The only record" : fmt::format("{} of {} records", some, all);
}

/// Both stamps are named, since either could be the wrong one.
std::string zone_hint(const Path& path, const Evidence& evidence) {
  return fmt::format("almost exactly {} h in {}, so stamp {} or {} is probably read in the wrong time zone",
                     static_cast<double>(std::abs(evidence.zone_half_hours())) / 2, path.name_of(evidence.range),
                     path.stamps[evidence.range.from], path.stamps[evidence.range.to]);
}

Diagnosis diagnose_skew(const Path& path, const WindowTally& tally, const Evidence& evidence) {
  const bool is_zone = evidence.zone_half_hours() != 0;
  const std::string hop = path.name_of(evidence.range);
  const std::string how = is_zone ? zone_hint(path, evidence)
                                  : fmt::format("{} on average in {}, so the clock at {} is ahead of the one at {}",
                                                describe_millis(-evidence.mean_ms()), hop,
                                                path.stamps[evidence.range.from], path.stamps[evidence.range.to]);
  return {Status::Skewed, hop, is_zone ? Cause::Zone : Cause::Clock,
          fmt::format("{} went back in time by {}.", describe_share(tally.skewed, tally.count), how)};
}

}  // namespace

void Diagnosis::write_to(Record& row) const {
  row.set("status", Value::text(name_of(status)));
  row.set_text_or_null("blame", blame);
  row.set_text_or_null("cause", name_of(cause));
  row.set_text_or_null("reason", reason);
  if (!waiting) return row.set("waiting", {});
  Record fields(row.arena(), {});
  write_backlog(waiting->backlog, waiting->age, fields);
  row.set("waiting", fields.object());
}

Diagnosis diagnose(const Path& path, const WindowTally& tally, std::string_view slowest_place) {
  if (tally.count == 0) return {Status::Idle};
  if (const std::optional<Evidence> skew = tally.skew()) return diagnose_skew(path, tally, *skew);
  const std::optional<Evidence> late = tally.lateness();
  if (!late) return {Status::Ok};
  const std::string hop = path.name_of(late->range);
  if (late->zone_half_hours() != 0) {
    return {Status::Late, hop, Cause::Zone,
            fmt::format("{} took {}.", describe_share(tally.late, tally.count), zone_hint(path, *late))};
  }
  return {Status::Late, hop, Cause::Unknown,
          fmt::format("{}, with {} on average in {}; the slowest is in {}.", describe_lateness(tally),
                      describe_millis(late->mean_ms()), hop, slowest_place)};
}

std::string describe_lateness(const WindowTally& tally) {
  return fmt::format("{} took over {} (99th percentile {})", describe_share(tally.late, tally.count),
                     describe_millis(tally.limits().threshold_ms), describe_millis(tally.total.percentile(99)));
}

std::string describe_millis(int64_t millis) {
  constexpr int64_t kLongest = INT64_MAX / kNanosPerMilli;
  return describe_duration(std::chrono::milliseconds(std::clamp(millis, -kLongest, kLongest)));
}

}  // namespace lagline
