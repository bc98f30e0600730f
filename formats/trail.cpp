#include "formats/trail.h"

#include <algorithm>

namespace lagline {

Instant shifted(Instant time, Duration offset) { return std::clamp(time + offset, Instant(), kLatestClockReading); }

Trail Trail::continued(Duration clock_offset, Instant now) const {
  Trail next = *this;
  for (Instant& read : std::span(next.reads_).first(size_)) read = std::min(shifted(read, clock_offset), now);
  if (size_ == reads_.size()) {
    std::shift_left(next.reads_.begin() + 1, next.reads_.end(), 1);
    --next.size_;
  }
  next.reads_[next.size_++] = now;
  next.waiting_since_ = std::min(shifted(waiting_since_, clock_offset), now);
  next.clock_shift_ = std::clamp(clock_shift_ + clock_offset, -kMaxClockOffset, kMaxClockOffset);
  return next;
}

void Trail::write(ByteWriter& out) const {
  out.varint(size_);
  out.signed_varint(epoch_nanos(reads_[0]));
  for (size_t i = 1; i < size_; ++i) out.signed_varint((reads_[i] - reads_[0]).count());
  out.signed_varint(clock_shift_.count());
  out.signed_varint((reads_[0] - waiting_since_).count());
}

Trail Trail::read(ByteReader& in) {
  const size_t size = in.varint();
  Trail trail(in.clock_reading());
  if (size == 0 || size > trail.reads_.size()) ByteReader::malformed();
  const int64_t first = epoch_nanos(trail.first_read());
  for (; trail.size_ < size; ++trail.size_) {
    trail.reads_[trail.size_] =
        instant_from_nanos(first + in.signed_within(-first, epoch_nanos(kLatestClockReading) - first));
  }
  trail.clock_shift_ = Duration(in.signed_within(-kMaxClockOffset.count(), kMaxClockOffset.count()));
  // It is the later one if the first read was by another program, such as an OpenTelemetry SDK.
  trail.waiting_since_ -= Duration(in.signed_within(first - epoch_nanos(kLatestClockReading), first));
  return trail;
}

void TrailWriter::write_table(ByteWriter& out) const {
  out.varint(table_.size());
  for (const Trail* trail : table_) trail->write(out);
}

Instant TrailWriter::earliest_waiting(Instant otherwise) const {
  for (const Trail* trail : table_) otherwise = std::min(otherwise, trail->waiting_since());
  return otherwise;
}

TrailReader::TrailReader(ByteReader& table, Arena& arena) {
  const size_t count = table.count();
  auto* trails = arena.allocate<Trail>(count);
  for (size_t i = 0; i < count; ++i) std::construct_at(trails + i, Trail::read(table));
  table_ = {trails, count};
}

}  // namespace lagline
