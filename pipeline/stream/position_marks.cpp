#include "pipeline/stream/position_marks.h"

#include <algorithm>

namespace lagline {
namespace {

constexpr size_t kMaxMarks = 256;
constexpr Duration kLongestFreshMark = std::chrono::seconds(1);

bool any_within(std::span<const Instant> times, Instant after, Instant through) {
  return std::ranges::any_of(times, [&](Instant time) { return time > after && time <= through; });
}

}  // namespace

void PositionMarks::add(Instant time, std::string position, std::span<const Instant> window_starts) {
  if (!marks_.empty() && time - marks_.back().first < kLongestFreshMark &&
      !any_within(window_starts, marks_.back().last, time)) {
    marks_.back().last = time;
    return;
  }
  if (marks_.size() >= kMaxMarks + 2 * window_starts.size()) merge_pairs(window_starts);
  marks_.push_back({time, time, std::move(position)});
}

bool PositionMarks::starts_window(size_t mark, std::span<const Instant> window_starts) const {
  return mark == 0 || any_within(window_starts, marks_[mark - 1].last, marks_[mark].last);
}

void PositionMarks::merge_pairs(std::span<const Instant> window_starts) {
  std::deque<Mark> merged;
  for (size_t i = 0; i < marks_.size(); ++i) {
    if (i % 2 == 0 || starts_window(i, window_starts)) merged.push_back(marks_[i]);
    merged.back().last = marks_[i].last;
  }
  marks_ = std::move(merged);
}

void PositionMarks::forget_before(std::optional<Instant> time) {
  while (!marks_.empty() && (!time || marks_.front().last < *time)) marks_.pop_front();
}

void PositionMarks::rewind(Instant from, Instant to) {
  const Duration by = from - to + std::chrono::milliseconds(1);
  for (Mark& mark : marks_) {
    for (Instant* time : {&mark.first, &mark.last}) *time = std::max(*time - by, Instant());
  }
}

void PositionMarks::save(ByteWriter& out, std::span<const Instant> window_starts) const {
  out.varint(marks_.size());
  for (size_t i = 0; i < marks_.size(); ++i) {
    for (const Instant time : {marks_[i].first, marks_[i].last}) out.signed_varint(epoch_nanos(time));
    out.text(marks_[i].position);
    out.varint(starts_window(i, window_starts) ? 1 : 0);
  }
}

void PositionMarks::restore(ByteReader& in) {
  marks_.resize(in.count());
  for (Mark& mark : marks_) mark = {in.clock_reading(), in.clock_reading(), std::string(in.text()), in.varint() != 0};
}

void PositionMarks::restore_version_1(ByteReader& in, Instant saved_at) {
  marks_.resize(in.count());
  for (Mark& mark : marks_) mark = {in.clock_reading(), saved_at, std::string(in.text())};
  for (size_t i = 1; i < marks_.size(); ++i)
    marks_[i - 1].last = std::max(marks_[i - 1].first, marks_[i].first - Duration(1));
}

}  // namespace lagline
