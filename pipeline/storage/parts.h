#pragma once

// A payload of parts has a checksum for each, so that they can be read alone, and damage costs only those that it
// touches.
//
//   part = size (4), low half of the XXH3 of the bytes (4), bytes

#include <vector>

#include "formats/bytes.h"

namespace lagline {

constexpr size_t kPartHeaderSize = 8;

/// Its bytes are `start` and then `rest`.
void write_part(ByteWriter& out, std::string_view start, std::string_view rest = {});
/// Takes the next part without checking it. Throws Error.
inline ByteReader read_part(ByteReader& in) { return ByteReader(in.raw(static_cast<uint32_t>(in.fixed<uint64_t>()))); }

/// The size of the first part in `bytes`, including its header, or 0 if that part is not intact.
size_t size_of_intact_part(std::string_view bytes);

/// A damaged payload, cut into its intact parts and the gaps between them.
struct SalvagedParts {
  explicit SalvagedParts(std::string_view payload);

  std::string parts;
  std::vector<std::string_view> gaps;
};

}  // namespace lagline
