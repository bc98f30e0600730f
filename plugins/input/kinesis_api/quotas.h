#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "formats/instant.h"

namespace lagline::kinesis_api {

/// So much a second, of which a second's worth can be saved up.
class RateLimiter {
 public:
  explicit RateLimiter(double per_second) : per_second_(per_second), left_(per_second) {}

  /// More than a second's worth needs all that can be saved up.
  bool covers(size_t amount, Instant now) {
    const double seconds = std::max(0.0, to_seconds(now - std::exchange(filled_at_, now)));
    left_ = std::min(per_second_, left_ + seconds * per_second_);
    return left_ >= std::min(static_cast<double>(amount), per_second_);
  }

  /// It may go into debt.
  void spend(size_t amount) { left_ -= static_cast<double>(amount); }

 private:
  double per_second_;
  double left_;
  Instant filled_at_;
};

/// Of a shard: for all who poll it together, and for each consumer that subscribes to it.
constexpr double kReadBytesPerSecond = 2 << 20;

/// Kinesis's rates for one shard.
struct ShardQuota {
  RateLimiter written_records{1000};
  RateLimiter written_bytes{1 << 20};
  RateLimiter reads{5};
  RateLimiter read_bytes{kReadBytesPerSecond};
  RateLimiter iterators{5};

  bool admit_write(size_t bytes, Instant now) {
    if (!written_records.covers(1, now) || !written_bytes.covers(bytes, now)) return false;
    written_records.spend(1);
    written_bytes.spend(bytes);
    return true;
  }
};

}  // namespace lagline::kinesis_api
