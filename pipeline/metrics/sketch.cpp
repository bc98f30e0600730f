#include "pipeline/metrics/sketch.h"

#include <algorithm>
#include <bit>

namespace lagline {
namespace {

constexpr int kPrecisionBits = 6;
constexpr int kBucketsPerOctave = 1 << kPrecisionBits;

[[gnu::always_inline]] inline int index_of_size(int64_t value) {
  const int shift = std::max(0, 64 - std::countl_zero(static_cast<uint64_t>(value)) - kPrecisionBits - 1);
  return shift * kBucketsPerOctave + static_cast<int>(value >> shift);
}

[[gnu::always_inline]] inline int index_of(int64_t value) {
  return value < 0 ? -index_of_size(-std::max(value, -INT64_MAX)) : index_of_size(value);
}

int64_t middle_of(int index) {
  if (index < 0) return -middle_of(-index);
  const int shift = std::max(0, index / kBucketsPerOctave - 1);
  return (int64_t{index - shift * kBucketsPerOctave} << shift) + ((int64_t{1} << shift) - 1) / 2;
}

}  // namespace

void Sketch::add(int64_t value, uint64_t times) {
  const int index = index_of(value);
  const auto offset = static_cast<size_t>(index - first_index_);
  (offset < buckets_.size() ? buckets_[offset] : bucket(index)) += times;
  count_ += times;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
}

void Sketch::merge(const Sketch& other) {
  for (size_t i = 0; i < other.buckets_.size(); ++i)
    bucket(other.first_index_ + static_cast<int>(i)) += other.buckets_[i];
  count_ += other.count_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

int64_t Sketch::percentile(int percent) const {
  const uint64_t wanted = rank(count_, percent);
  uint64_t seen = 0;
  for (size_t i = 0; i < buckets_.size() && wanted < count_; ++i) {
    seen += buckets_[i];
    if (seen >= wanted) return std::clamp(middle_of(first_index_ + static_cast<int>(i)), min_, max_);
  }
  return max_;
}

uint64_t& Sketch::bucket(int index) {
  if (buckets_.empty()) first_index_ = index;
  if (index < first_index_) {
    buckets_.insert(buckets_.begin(), first_index_ - index, 0);
    first_index_ = index;
  }
  const auto offset = static_cast<size_t>(index - first_index_);
  if (offset >= buckets_.size()) buckets_.resize(offset + 1);
  return buckets_[offset];
}

void Sketch::save(ByteWriter& out) const {
  out.signed_varint(min_);
  out.signed_varint(max_);
  out.signed_varint(first_index_);
  out.varint(buckets_.size());
  for (const uint64_t each : buckets_) out.varint(each);
}

void Sketch::restore(ByteReader& in) {
  min_ = in.signed_varint();
  max_ = in.signed_varint();
  const int64_t first_index = in.signed_varint();
  buckets_.resize(in.count());
  const int last_index = index_of(INT64_MAX);
  if (first_index < -last_index || first_index > last_index + 1 - std::ssize(buckets_)) ByteReader::malformed();
  if (!buckets_.empty() && min_ > max_) ByteReader::malformed();
  first_index_ = static_cast<int>(first_index);
  count_ = 0;
  for (uint64_t& each : buckets_) count_ += each = in.varint();
}

}  // namespace lagline
