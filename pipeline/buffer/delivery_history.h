#pragma once

#include <map>

#include "pipeline/buffer/chunk_index.h"

namespace lagline {

/// Tells whether a destination that refuses a chunk works for other records, so that the chunk itself is at fault.
class DeliveryHistory {
 public:
  void note_delivery(const std::string& destination, Instant now) {
    if (const auto found = deliveries_.find(destination); found != deliveries_.end()) ++found->second;
    last_ = {destination, now};
  }

  void note_postponed(IndexedChunk& chunk, const std::string& destination) {
    if (!chunk.progress) chunk.progress = std::make_unique<SendProgress>();
    chunk.progress->postponed_after = deliveries_[destination];
  }

  /// Call it before each try.
  bool is_destination_working(const IndexedChunk& chunk, const std::string& destination, Instant now) {
    const auto last = std::exchange(last_, std::nullopt);
    if (chunk.progress && chunk.progress->postponed_after) {
      return deliveries_[destination] > *chunk.progress->postponed_after;
    }
    return chunk.records == 1 && last && last->first == destination && now - last->second < std::chrono::seconds(1);
  }

  /// When no chunk is left.
  void forget_postponed() { deliveries_.clear(); }

 private:
  std::map<std::string, uint64_t> deliveries_;  // by destination, since a chunk for it was first postponed
  std::optional<std::pair<std::string, Instant>> last_;
};

}  // namespace lagline
