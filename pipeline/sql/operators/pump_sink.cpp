#include "pipeline/sql/operators/pump_sink.h"

namespace lagline::sql {
namespace {

constexpr size_t kMaxRecordedBytes = 8 << 20;

}  // namespace

HeldRows restore_rows(ByteReader in, std::span<const Type> types) {
  HeldRows rows;
  while (!in.at_end()) rows.push_back(HeldRow::restore(in, types));
  return rows;
}

void PumpSink::push(const Row& row, size_t /*port*/) {
  if (runtime().rows_are_owed) return hold(owed.emplace_back(row).size());
  if (!playback_) pass(row);
}

void PumpSink::advance(int64_t bound, size_t /*port*/) {
  play_through(bound);
  if (is_time(bound)) latest_ = bound;
  if (is_recording_ && recorded_since_ == kEndOfTime && is_time(bound)) recorded_since_ = bound;
  pass_on(bound);
}

bool PumpSink::rewind(int64_t /*millis*/) {
  while (!recorded_.empty()) forget_oldest();
  recorded_since_ = kEndOfTime;
  latest_ = INT64_MIN;
  return true;
}

void PumpSink::pass(const Row& row) {
  if (is_recording_) {
    record(HeldRow(row));
    recorded_.back().save(new_rows_);
    while (recorded_bytes_ > kMaxRecordedBytes) forget_oldest();
  }
  emit(row);
}

void PumpSink::record(HeldRow row) { recorded_bytes_ += recorded_.emplace_back(std::move(row)).size(); }

void PumpSink::forget_oldest() {
  recorded_since_ = std::max(recorded_since_, recorded_.front().time + 1);
  recorded_bytes_ -= recorded_.front().size();
  recorded_.pop_front();
}

void PumpSink::forget_before(int64_t time) {
  needed_since_ = time;
  while (!recorded_.empty() && recorded_.front().time < time) forget_oldest();
}

void PumpSink::save_recording(ByteWriter& out) {
  new_rows_.clear();
  if (recorded_since_ == kEndOfTime || recorded_since_ > needed_since_) return;
  out.signed_varint(recorded_since_);
  for (const HeldRow& row : recorded_) row.save(out);
}

void PumpSink::save_new_rows(ByteWriter& out) {
  out.raw(new_rows_.view());
  new_rows_.clear();
}

HeldRows PumpSink::recorded_rows(ByteReader in, std::span<const Type> types) {
  restore_time(in);
  return restore_rows(in, types);
}

void PumpSink::restore_recording(ByteReader in, std::span<const Type> types) {
  if (!is_recording_ || in.at_end()) return;
  recorded_since_ = needed_since_ = restore_time(in);
  for (HeldRow& row : restore_rows(in, types)) record(std::move(row));
}

void PumpSink::play_through(int64_t time) {
  for (; playback_ && !playback_->empty() && playback_->front().time <= time; playback_->pop_front()) {
    scratch_.clear();
    pass_on(playback_->front().time);
    pass(playback_->front().view(scratch_));
  }
}

void PumpSink::end_playback() {
  play_through(kEndOfTime);
  playback_.reset();
}

void PumpSink::emit_waiting() {
  for (const HeldRow& row : std::exchange(waiting, {})) {
    scratch_.clear();
    emit(row.view(scratch_));
  }
  if (waiting_bound != INT64_MIN) pass_on(std::exchange(waiting_bound, INT64_MIN));
}

/// Their own times have passed, and the pumps downstream need rows in time order.
void PumpSink::emit_owed() {
  release_all();
  for (const HeldRow& row : std::exchange(owed, {})) {
    scratch_.clear();
    pass({std::max(row.time, latest_), row.view(scratch_).values});
  }
}

}  // namespace lagline::sql
