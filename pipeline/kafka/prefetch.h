#pragma once

#include "pipeline/kafka/offsets.h"

namespace lagline::kafka {

/// Keeps librdkafka's queue of fetched messages small, and yet filled.
class Prefetch {
 public:
  /// Adds the limits that `properties` does not set.
  static void limit(Properties& properties);

  void note_taken(size_t bytes);
  [[nodiscard]] bool is_due() const;
  /// A librdkafka thread that finds the queue full sleeps for a second, unless it is given a request to send. This
  /// sends one to the leader of each partition, and does not wait for the answers.
  void wake(const Client& client, const Offsets& partitions);

 private:
  size_t taken_ = 0;
};

}  // namespace lagline::kafka
