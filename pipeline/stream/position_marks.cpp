#include "pipeline/stream/position_marks.h"

namespace lagline {
namespace {

constexpr size_t kMostMarks = 256;

}  // namespace

void PositionMarks::add(Instant time, std::string position) {
  // Windows start on whole seconds, so the first read of each second is the one worth marking.
  const Instant second = std::chrono::floor<std::chrono::seconds>(time);
  if (!marks_.empty() && marks_.back().time == second) return;
  if (marks_.size() >= kMostMarks) {
    for (size_t kept = 1; kept < kMostMarks / 2; ++kept) marks_[kept] = std::move(marks_[2 * kept]);
    marks_.resize(kMostMarks / 2);
  }
  marks_.push_back({second, std::move(position)});
}

void PositionMarks::forget_before(std::optional<Instant> oldest_open) {
  if (!oldest_open) return marks_.clear();
  while (marks_.size() > 1 && marks_[1].time <= *oldest_open) marks_.pop_front();
}

std::optional<std::string> PositionMarks::oldest() const {
  return marks_.empty() ? std::nullopt : std::optional(marks_.front().position);
}

void PositionMarks::save(ByteWriter& out) const {
  out.varint(marks_.size());
  for (const Mark& mark : marks_) {
    out.signed_varint(epoch_nanos(mark.time));
    out.text(mark.position);
  }
}

void PositionMarks::restore(ByteReader& in) {
  marks_.resize(in.count());
  for (Mark& mark : marks_) mark = {in.clock_reading(), std::string(in.text())};
}

}  // namespace lagline
