#pragma once

// Reads the frames that format version 1 wrote to streams and buffers. Their payload is a part for the head and a part
// for each record (see parts.h), and their values are packed (see formats/packed.h).
//
//   In a stream:  head   = tag, zigzag varint of a base time (ns)
//                 record = varint place, varint shard, partition key, zigzag varint of its time less the base, data
//   In a buffer:  head   = chunk key, zigzag varint of the time of entry (ns), weight (8), tag without a size
//                 record = time (8, ns), fields

#include <vector>

#include "formats/value.h"

namespace lagline::version_1 {

struct StoredRecord {
  Value data;
  Instant time;
  uint32_t shard = 0;
  std::string_view partition_key;
};

struct StreamFrame {
  std::string_view tag;
  std::vector<StoredRecord> records;
};

struct FragmentHead {
  std::string_view key;
  Instant entered;
  uint64_t weight = 0;
  std::string_view tag;
  uint64_t checksum = 0;
};

// The results view `payload` and `arena`. All throw Error.

StreamFrame read_stream_frame(std::string_view payload, Arena& arena);
/// The records need not follow.
FragmentHead read_fragment_head(std::string_view payload);
/// Their data are objects.
std::vector<StoredRecord> read_fragment_records(std::string_view payload, Arena& arena);

}  // namespace lagline::version_1
