#include "pipeline/latency/window_tally.h"

#include <algorithm>

namespace lagline {
namespace {

/// Calls `visit` with each stretch between two stamps that the record has, and the time that it took.
template <class Visit>
void for_each_stretch(std::span<const int64_t> stamps, Visit visit) {
  std::optional<size_t> from;
  for (size_t to = 0; to < stamps.size(); ++to) {
    if (stamps[to] == kNoStamp) continue;
    if (from) visit(Stretch{*from, to}, stamps[to] - stamps[*from]);
    from = to;
  }
}

}  // namespace

WindowTally::WindowTally(size_t stamp_count)
    : min_stamps(stamp_count, kNoStamp),
      hops(stamp_count - 1),
      delay_of_late_(stamp_count * stamp_count),
      skewed_at_(stamp_count * stamp_count) {}

bool WindowTally::add(std::span<const int64_t> stamps, const Limits& limits, RecordPlace place) {
  ++count;
  if (std::ranges::find(stamps, kNoStamp) != stamps.end()) ++missing_stamp;
  for (size_t i = 0; i < stamps.size(); ++i) min_stamps[i] = std::min(min_stamps[i], stamps[i]);
  const int64_t first = *std::ranges::find_if(stamps, [](int64_t stamp) { return stamp != kNoStamp; });
  if (first < oldest_stamp_) {
    oldest_stamp_ = first;
    oldest = place;
  }

  bool goes_back = false;
  for_each_stretch(stamps, [&](Stretch stretch, int64_t millis) {
    if (millis >= -limits.skew_tolerance_ms) return;
    goes_back = true;
    ++skewed_at_[cell(stretch)];
  });
  if (goes_back) {
    ++skewed;
    return false;
  }

  // Without its first stamp a record's total is only a lower bound, which says something only if it is late already.
  const int64_t whole_way = stamps.back() - first;
  const bool is_late = whole_way > limits.threshold_ms;
  if (is_late || stamps.front() != kNoStamp) total.add(whole_way);
  if (is_late) ++late;
  for_each_stretch(stamps, [&](Stretch stretch, int64_t millis) {
    if (stretch.to == stretch.from + 1) hops[stretch.from].add(millis);
    if (is_late) delay_of_late_[cell(stretch)] += static_cast<double>(millis);
  });
  return true;
}

Finding WindowTally::finding() const {
  if (count == 0) return {Status::Idle};
  if (skewed > count / 2) return {Status::Skewed, largest(skewed_at_)};
  // From the exact count, so that the sketch's error cannot tip the verdict.
  if (late > total.count() - Sketch::rank(total.count(), 99)) return {Status::Late, largest(delay_of_late_)};
  return {Status::Ok};
}

Stretch WindowTally::largest(const std::vector<double>& by_stretch) const {
  const auto index = static_cast<size_t>(std::ranges::max_element(by_stretch) - by_stretch.begin());
  return {index / min_stamps.size(), index % min_stamps.size()};
}

void WindowTally::save(ByteWriter& out) const {
  for (const uint64_t number : {count, late, missing_stamp, skewed, uint64_t{oldest.shard}, oldest.index})
    out.varint(number);
  out.signed_varint(oldest_stamp_);
  for (const int64_t stamp : min_stamps) out.signed_varint(stamp);
  for (const Sketch& hop : hops) hop.save(out);
  total.save(out);
  for (const double millis : delay_of_late_) out.fixed(millis);
  for (const double records : skewed_at_) out.fixed(records);
}

void WindowTally::restore(ByteReader& in) {
  for (uint64_t* number : {&count, &late, &missing_stamp, &skewed}) *number = in.varint();
  oldest = {static_cast<uint32_t>(in.varint()), in.varint()};
  oldest_stamp_ = in.signed_varint();
  for (int64_t& stamp : min_stamps) stamp = in.signed_varint();
  for (Sketch& hop : hops) hop.restore(in);
  total.restore(in);
  for (double& millis : delay_of_late_) millis = in.fixed<double>();
  for (double& records : skewed_at_) records = in.fixed<double>();
}

}  // namespace lagline
