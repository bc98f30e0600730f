#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/instant.h"

namespace lagline {

struct ByteSize {
  uint64_t bytes = 0;

  bool operator<(const ByteSize& other) const { return bytes < other.bytes; }
};

/// Reads 500ms, 0.5s, 1.5m, 1h30m, 7d, or a bare number of seconds. Throws Error.
Duration parse_duration(std::string_view text);

/// Reads 512, 16k, 1.5m, 4GiB and the like, in powers of 1024. Throws Error.
ByteSize parse_size(std::string_view text);

/// For messages: 3 ms, 6.9 s, 4.2 min, 9.0 h, 31.0 d.
std::string describe_duration(Duration span);

/// For messages: 512 B, 1.5 MiB.
std::string describe_size(uint64_t bytes);

/// For messages: 1 record, 12 records.
std::string describe_records(uint64_t count);

}  // namespace lagline
