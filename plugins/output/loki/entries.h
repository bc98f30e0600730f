#pragma once

#include <unordered_map>
#include <vector>

#include "pipeline/buffer/record_id.h"
#include "pipeline/context/reporter.h"

namespace lagline {

/// A chunk's records as Loki's entries, of which any run can be made into a request.
class LokiEntries {
 public:
  /// `labels` is a JSON object.
  void add(const std::string& labels, Instant time, const RecordId& id, std::string_view line, Reporter& reporter);

  /// Puts them in the order of their times, since Loki refuses an entry that is an hour behind its stream. Returns
  /// their places in the chunk.
  std::vector<uint64_t> sort();
  /// Divides them into runs which Loki would take again. A request has about `limit` bytes at most.
  [[nodiscard]] std::vector<uint64_t> counts_within(size_t limit) const;
  [[nodiscard]] std::string request(uint64_t first, uint64_t count) const;

 private:
  using Stream = std::pair<const std::string, size_t>;  // its labels and its number
  struct Entry {
    const Stream* stream;
    uint64_t place;
    int64_t nanos;  // as it is sent
    size_t start;   // in text_
    size_t size;
  };

  std::unordered_map<std::string, size_t> streams_;
  std::vector<Entry> entries_;
  std::string text_;
};

}  // namespace lagline
