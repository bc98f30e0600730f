#include "pipeline/sql/operators/operator.h"

#include "formats/packed.h"
#include "formats/units.h"
#include "pipeline/stream/state_limit.h"

namespace lagline::sql {

void Operator::attach(Runtime& runtime, std::string pump) {
  runtime_ = &runtime;
  pump_ = std::move(pump);
}

void Operator::read_from(Operator& input) {
  input.outputs_.emplace_back(this, inputs_.size());
  inputs_.push_back(&input);
}

void Operator::save(ByteWriter& out) const {
  out.signed_varint(reach_);
  save_state(out);
}

void Operator::restore(ByteReader& in) {
  reach_ = in.signed_within(0, 2 * kFarthestTime);
  restore_state(in);
}

void Operator::rewind_future_times(int64_t reached, int64_t time) {
  constexpr int64_t kFar = 60'000;
  const int64_t horizon = context().now + kFar;
  if (!is_time(reached) || reached <= horizon || time > horizon || reached - time <= kFar) return;
  if (rewind(reached - time)) runtime_->rewind_readers_of(*this, reached - time);
}

void Operator::hold(size_t bytes) {
  held_ += bytes;
  runtime_->state_bytes += bytes;
  if (runtime_->state_bytes <= runtime_->state_limit) return;
  throw StateLimitReached(fmt::format(
      "the pump {} takes the query's state past state_limit {}, holding {} of it; raise the limit, or use a shorter "
      "window or fewer keys",
      spell(pump_), describe_size(runtime_->state_limit), describe_size(held_)));
}

void Operator::release(size_t bytes) {
  held_ -= bytes;
  runtime_->state_bytes -= bytes;
}

HeldRow::HeldRow(const Row& row) : time(row.time) {
  thread_local ByteWriter out;
  out.clear();
  pack(out, Value::array(row.values));
  bytes = out.view();
}

Row HeldRow::view(Arena& arena) const {
  ByteReader in(bytes);
  const Value values = unpack(in, arena);
  if (!values.is_array()) ByteReader::malformed();
  return {time, values.items()};
}

void HeldRow::save(ByteWriter& out) const {
  out.signed_varint(time);
  out.text(bytes);
}

HeldRow HeldRow::restore(ByteReader& in, std::span<const Type> types) {
  HeldRow row;
  row.time = restore_time(in);
  row.bytes = in.text();
  thread_local Arena scratch;
  scratch.clear();
  if (!are_of_types(row.view(scratch).values, types)) ByteReader::malformed();
  return row;
}

std::string_view KeyMaker::of(std::span<const Value> values) {
  bytes_.clear();
  for (const Value& value : values) pack(bytes_, value);
  return bytes_.view();
}

std::string_view KeyMaker::of(const Row& row, std::span<const size_t> columns) {
  bytes_.clear();
  for (const size_t column : columns) pack(bytes_, row.values[column]);
  return bytes_.view();
}

}  // namespace lagline::sql
