#pragma once

#include <string>
#include <vector>

#include "formats/record.h"

namespace lagline {

/// A short copy of one record, with how long it took.
struct SlowRecord {
  static constexpr size_t kMaxBytes = 2048;

  struct Hop {
    std::string name;
    int64_t ms;
  };

  /// Sets `json` to about kMaxBytes of these fields at most.
  void copy_fields(const Value& fields);
  [[nodiscard]] size_t bytes() const {
    return sizeof(SlowRecord) + hops.size() * sizeof(Hop) + tag.size() + json.size();
  }
  /// Sets the fields that docs/api.md lists.
  void write_to(Record& out) const;

  int64_t total_ms = 0;
  Instant arrived;  // at the end of its last hop
  std::string tag;
  std::vector<Hop> hops;
  std::string json;
  bool is_cut = false;
  uint64_t output = 0;  // the Subject::id() of the one that was given it, if it is kept for a source or a sender
  // If it was read from a stream.
  std::string shard;
  std::string sequence_number;
};

/// The slowest few of some records, the slowest first.
///
/// To get into a full list a record must be slower than its last by 1%. So a delay that keeps growing has few records
/// copied, and not every one.
class SlowList {
 public:
  static constexpr size_t kMaxRecords = 10;

  /// A record is worth copying only if its total is above this.
  [[nodiscard]] int64_t floor_ms(size_t most = kMaxRecords) const;
  /// It leaves out a record that it has already from another output, as of a `copy`.
  void add(SlowRecord record, size_t most = kMaxRecords);
  void shorten_to(size_t most);

  [[nodiscard]] const std::vector<SlowRecord>& records() const { return records_; }
  [[nodiscard]] size_t bytes() const;

 private:
  std::vector<SlowRecord> records_;
};

}  // namespace lagline
