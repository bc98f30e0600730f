#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/latency/sketch.h"

namespace lagline {

/// A record's stamps are milliseconds since 1970, in path order. This one is missing or unreadable.
constexpr int64_t kNoStamp = INT64_MAX;

enum class Status { Ok, Idle, Late, Skewed };
constexpr std::array<std::string_view, 4> kStatusNames{"ok", "idle", "late", "skewed"};

/// The way from one stamp to a later one: a hop, or several where the stamps between are missing.
struct Stretch {
  size_t from = 0;
  size_t to = 0;
};

struct Finding {
  Status status;
  std::optional<Stretch> blame;
};

struct RecordPlace {
  uint32_t shard = 0;
  uint64_t index = 0;
};

/// What one group's records showed in one window.
class WindowTally {
 public:
  struct Limits {
    int64_t threshold_ms;
    int64_t skew_tolerance_ms;
  };

  explicit WindowTally(size_t stamp_count);

  /// The last stamp must be present. Returns false if the record is skewed, and so stays out of the quantiles.
  bool add(std::span<const int64_t> stamps, const Limits& limits, RecordPlace place);

  [[nodiscard]] Finding finding() const;

  void save(ByteWriter& out) const;
  void restore(ByteReader& in);

  uint64_t count = 0;
  uint64_t late = 0;
  uint64_t missing_stamp = 0;
  uint64_t skewed = 0;
  std::vector<int64_t> min_stamps;
  std::vector<Sketch> hops;
  Sketch total;
  RecordPlace oldest;

 private:
  [[nodiscard]] size_t cell(Stretch stretch) const { return stretch.from * min_stamps.size() + stretch.to; }
  [[nodiscard]] Stretch largest(const std::vector<double>& by_stretch) const;

  int64_t oldest_stamp_ = kNoStamp;
  std::vector<double> delay_of_late_;  // by stretch: the late records' milliseconds there
  std::vector<double> skewed_at_;      // by stretch: the records that went back in time there
};

}  // namespace lagline
