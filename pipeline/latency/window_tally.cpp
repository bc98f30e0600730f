#include "pipeline/latency/window_tally.h"

#include <algorithm>

#include "formats/instant.h"
#include "formats/time/zone.h"

namespace lagline {
namespace {

constexpr int64_t kMinuteMs = 60'000;
constexpr int64_t kLongestWayMs = 2 * epoch_millis(Instant::max());

Evidence& evidence_on(HopRange range, std::vector<Evidence>& by_range) {
  const auto known = std::ranges::find_if(
      by_range, [&](const Evidence& each) { return each.range.from == range.from && each.range.to == range.to; });
  return known != by_range.end() ? *known : by_range.emplace_back(Evidence{range});
}

void merge_evidence(const std::vector<Evidence>& more, std::vector<Evidence>& by_range) {
  for (const Evidence& theirs : more) {
    Evidence& sum = evidence_on(theirs.range, by_range);
    sum.records += theirs.records;
    sum.sum_ms += theirs.sum_ms;
    sum.sum_of_ends_ms += theirs.sum_of_ends_ms;
    const bool agree = sum.half_hours == theirs.half_hours;
    if (theirs.lead > sum.lead) sum.half_hours = theirs.half_hours;
    sum.lead = agree ? sum.lead + theirs.lead : std::max(sum.lead, theirs.lead) - std::min(sum.lead, theirs.lead);
  }
}

void save_evidence(ByteWriter& out, const std::vector<Evidence>& all) {
  out.varint(all.size());
  for (const Evidence& each : all) {
    for (const uint64_t number : {each.range.from, each.range.to, each.records, each.lead}) out.varint(number);
    out.signed_varint(each.half_hours);
    out.fixed(each.sum_ms);
    out.fixed(each.sum_of_ends_ms);
  }
}

int64_t restore_stamp(ByteReader& in) {
  const int64_t ms = in.signed_varint();
  if (ms != kNoStamp && (ms < -kLongestWayMs / 2 || ms > kLongestWayMs / 2)) ByteReader::malformed();
  return ms;
}

void restore_evidence(ByteReader& in, size_t stamp_count, uint64_t most_records, std::vector<Evidence>& all) {
  all.resize(in.count());
  for (Evidence& each : all) {
    for (uint64_t* number : {&each.range.from, &each.range.to, &each.records, &each.lead}) *number = in.varint();
    if (each.range.from >= each.range.to || each.range.to >= stamp_count) ByteReader::malformed();
    each.half_hours = in.signed_within(-kWidestZoneOffset, kWidestZoneOffset);
    each.sum_ms = in.fixed<double>();
    each.sum_of_ends_ms = in.fixed<double>();
    const bool has_mean =
        std::abs(each.sum_ms) < static_cast<double>(kLongestWayMs) * static_cast<double>(each.records);
    if (!has_mean || each.records > most_records) ByteReader::malformed();
  }
}

}  // namespace

WindowTally::WindowTally(size_t stamp_count, Limits limits)
    : min_stamps(stamp_count, kNoStamp), hops(stamp_count - 1), limits_(limits) {}

bool WindowTally::add(StampTimes times, const RecordPlace& place) {
  ++count;
  const StampTime* first = nullptr;
  const StampTime* last = nullptr;
  bool is_whole = true;
  for (size_t i = 0; i < times.size(); ++i) {
    min_stamps[i] = std::min(min_stamps[i], times[i].ms);
    is_whole &= times[i].is_known();
    if (times[i].is_known()) last = &times[i];
    if (first == nullptr) first = last;
  }
  if (!is_whole) ++missing_stamp;
  if (first == nullptr) return true;
  if (first->ms < oldest_stamp_) {
    oldest_stamp_ = first->ms;
    oldest = place;
  }

  bool goes_back = false;
  for_each_stretch(times, [&](HopRange range, int64_t millis) {
    if (millis >= -std::max(limits_.skew_tolerance_ms, times[range.to].doubt_ms())) return;
    goes_back = true;
    note(times, range, millis, skewed_at_);
  });
  if (goes_back) {
    ++skewed;
    return false;
  }

  for_each_stretch(times, [&](HopRange range, int64_t millis) {
    if (range.to == range.from + 1) hops[range.from].add(millis);
  });
  // Without both ends a record's total is only a lower bound, which says something only if it is late already.
  const int64_t whole_way = last->ms - first->ms;
  const bool is_late = whole_way - first->doubt_ms() > limits_.threshold_ms;
  if (is_late || (first == &times.front() && last == &times.back())) total.add(whole_way);
  if (is_late) add_late(times, whole_way, place);
  return true;
}

void WindowTally::merge(const WindowTally& other) {
  count += other.count;
  missing_stamp += other.missing_stamp;
  skewed += other.skewed;
  for (size_t i = 0; i < min_stamps.size(); ++i) min_stamps[i] = std::min(min_stamps[i], other.min_stamps[i]);
  for (size_t i = 0; i < hops.size(); ++i) hops[i].merge(other.hops[i]);
  total.merge(other.total);
  if (other.oldest_stamp_ < oldest_stamp_) {
    oldest_stamp_ = other.oldest_stamp_;
    oldest = other.oldest;
  }
  merge_evidence(other.skewed_at_, skewed_at_);
  if (other.late == 0) return;
  merge_evidence(other.late_at_, late_at_);
  late += other.late - 1;
  add_late(other.slowest_, other.slowest_ms_, other.slowest);
}

void WindowTally::add_late(StampTimes times, int64_t whole_way_ms, const RecordPlace& place) {
  ++late;
  if (whole_way_ms <= slowest_ms_) return add_evidence(times, late_at_);
  add_evidence(slowest_, late_at_);
  slowest_.assign(times.begin(), times.end());
  slowest_ms_ = whole_way_ms;
  slowest = place;
}

void WindowTally::add_evidence(StampTimes times, std::vector<Evidence>& by_range) const {
  for_each_stretch(times, [&](HopRange range, int64_t millis) {
    note(times, range, std::max<int64_t>(0, millis - times[range.from].doubt_ms()), by_range);
  });
}

void WindowTally::note(StampTimes times, HopRange range, int64_t millis, std::vector<Evidence>& by_range) const {
  Evidence& evidence = evidence_on(range, by_range);
  ++evidence.records;
  evidence.sum_ms += static_cast<double>(millis);
  evidence.sum_of_ends_ms += static_cast<double>(times[range.to].ms) * static_cast<double>(millis);

  const int64_t half_hours = zone_offset_near(millis, limits_.threshold_ms);
  if (evidence.lead == 0) evidence.half_hours = half_hours;
  evidence.lead = half_hours == evidence.half_hours ? evidence.lead + 1 : evidence.lead - 1;
}

std::optional<Evidence> WindowTally::skew() const {
  if (skewed <= count / 2) return std::nullopt;
  return *std::ranges::max_element(skewed_at_, {}, &Evidence::records);
}

std::optional<Evidence> WindowTally::lateness() const {
  const uint64_t set_aside = slowest_is_an_outlier() ? 1 : 0;
  // From the exact count, so that the sketch's error cannot tip the verdict.
  const uint64_t judged = total.count() - set_aside;
  if (late - set_aside <= judged - Sketch::rank(judged, 99)) return std::nullopt;
  std::vector<Evidence> by_range = late_at_;
  if (set_aside == 0) add_evidence(slowest_, by_range);
  return *std::ranges::max_element(by_range, {}, &Evidence::sum_ms);
}

/// Below a hundred records the 99th percentile is the maximum, and a sum is at the mercy of one term at any count.
bool WindowTally::slowest_is_an_outlier() const {
  constexpr uint64_t kFewestToCompareWith = 2;
  constexpr int64_t kHowManyTimes = 10;
  double others_ms = 0;
  for (const Evidence& each : late_at_) others_ms += each.sum_ms;
  const auto usual_ms =
      late > 1 ? static_cast<int64_t>(others_ms / static_cast<double>(late - 1)) : limits_.threshold_ms;
  return total.count() > kFewestToCompareWith && slowest_ms_ > kHowManyTimes * std::max(usual_ms, kMinuteMs);
}

void WindowTally::save(ByteWriter& out) const {
  for (const uint64_t number : {count, late, missing_stamp, skewed}) out.varint(number);
  for (const RecordPlace* place : {&oldest, &slowest}) {
    out.varint(place->shard);
    out.varint(place->index);
    out.text(place->sequence);
  }
  out.signed_varint(oldest_stamp_);
  for (const int64_t stamp : min_stamps) out.signed_varint(stamp);
  for (const Sketch& hop : hops) hop.save(out);
  total.save(out);
  save_evidence(out, skewed_at_);
  save_evidence(out, late_at_);
  out.signed_varint(slowest_ms_);
  out.varint(slowest_.size());
  for (const StampTime& stamp_time : slowest_) {
    out.signed_varint(stamp_time.ms);
    out.varint(stamp_time.whole_seconds ? 1 : 0);
  }
}

void WindowTally::restore(ByteReader& in) {
  for (uint64_t* number : {&count, &late, &missing_stamp, &skewed}) *number = in.varint();
  for (RecordPlace* place : {&oldest, &slowest}) {
    *place = {static_cast<uint32_t>(in.varint()), in.varint(), std::string(in.text())};
  }
  oldest_stamp_ = restore_stamp(in);
  for (int64_t& stamp : min_stamps) stamp = restore_stamp(in);
  for (Sketch& hop : hops) hop.restore(in);
  total.restore(in);
  restore_evidence(in, min_stamps.size(), skewed, skewed_at_);
  restore_evidence(in, min_stamps.size(), late, late_at_);
  slowest_ms_ = in.signed_within(-kLongestWayMs, kLongestWayMs);
  slowest_.resize(in.count());
  for (StampTime& stamp_time : slowest_) stamp_time = {restore_stamp(in), in.varint() != 0};

  const bool has_slowest =
      slowest_.size() == min_stamps.size() && std::ranges::count_if(slowest_, &StampTime::is_known) > 1;
  const bool lacks_evidence = (skewed > 0 && skewed_at_.empty()) || (late > 1 && late_at_.empty());
  if (lacks_evidence || late > total.count() || (late > 0 ? !has_slowest : !slowest_.empty() || slowest_ms_ != 0))
    ByteReader::malformed();
}

}  // namespace lagline
