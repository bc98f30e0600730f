#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/bytes.h"
#include "formats/field_path.h"
#include "formats/time/zone.h"

namespace lagline {

/// What the records of one chunk have in common. A part that is no chunk key is empty.
struct ChunkKey {
  std::string tag;
  std::optional<int64_t> slot;      // the start of the time slot, in seconds since 1970
  std::vector<std::string> fields;  // in the order of ChunkKeys::fields
};

/// What divides records into chunks: the argument of <buffer>, with its timekey.
struct ChunkKeys {
  bool tag = false;
  std::optional<int64_t> timekey;  // in seconds; set just when time is a key
  TimeZone zone;
  std::vector<FieldPath> fields;

  [[nodiscard]] bool look_at_records() const { return timekey || !fields.empty(); }
  /// Differs between any two that would divide records differently.
  [[nodiscard]] std::string fingerprint() const;

  /// Appends bytes that are equal just for records of equal keys.
  void encode(ByteWriter& out, std::string_view record_tag, const Record& record) const;
  [[nodiscard]] ChunkKey decode(std::string_view bytes) const;
};

}  // namespace lagline
