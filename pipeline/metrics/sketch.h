#pragma once

#include <cstdint>
#include <vector>

#include "formats/bytes.h"

namespace lagline {

/// The distribution of some whole numbers, in little space. A quantile is exact up to ±127, and within 0.8% beyond;
/// the extremes are exact. Merging two sketches gives just what one would have held.
///
/// Each power of two is cut into 64 buckets, and only the run of buckets in use is kept.
class Sketch {
 public:
  void add(int64_t value, uint64_t times = 1);
  void merge(const Sketch& other);

  [[nodiscard]] uint64_t count() const { return count_; }
  /// These two need a count above 0.
  [[nodiscard]] int64_t max() const { return max_; }
  [[nodiscard]] int64_t percentile(int percent) const;

  /// Which of `count` sorted values, from 1, is that percentile.
  static uint64_t rank(uint64_t count, int percent) { return (count * percent + 99) / 100; }

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);

 private:
  uint64_t& bucket(int index);

  int first_index_ = 0;
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  int64_t min_ = INT64_MAX;
  int64_t max_ = INT64_MIN;
};

}  // namespace lagline
