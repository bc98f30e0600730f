#pragma once

#include "pipeline/buffer/chunk_index.h"

namespace lagline {

/// What has become of the records that `lagline replay` has put into a buffer. All but `waiting` count from the start.
struct ReplayFigures {
  uint64_t waiting = 0;
  uint64_t delivered = 0;
  std::map<std::string, uint64_t> dropped;  // by reason
  uint64_t refusals = 0;                    // chunks with records that the destination gave a reason against
  std::string last_refusal;

  /// Counts a chunk that leaves the buffer.
  void add(const IndexedChunk& chunk, uint64_t undelivered, std::string_view reason, uint64_t discarded) {
    delivered += chunk.records - undelivered - discarded;
    if (discarded > 0) dropped["rejected_by_destination"] += discarded;
    if (undelivered == 0) return;
    dropped[std::string(reason)] += undelivered;
    if (!chunk.progress || chunk.progress->refusal.empty()) return;
    ++refusals;
    last_refusal = chunk.progress->refusal;
  }
};

}  // namespace lagline
