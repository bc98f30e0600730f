#pragma once

#include <optional>
#include <string_view>

namespace lagline {

enum class Compression { Gzip, Zstd, Xz, Bzip2, Zip, Lz4 };

/// How many bytes of a file's start compression_of() needs.
constexpr size_t kLongestMagic = 10;

/// The format that a file with this start is in, if it is compressed.
inline std::optional<Compression> compression_of(std::string_view start) {
  if (start.starts_with("\x1F\x8B")) return Compression::Gzip;
  // pzstd starts with a frame to be skipped.
  if (start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\x50\x2A\x4D\x18")) return Compression::Zstd;
  if (start.starts_with("\xFD\x37zXZ")) return Compression::Xz;
  if (start.starts_with("PK\x03\x04")) return Compression::Zip;
  if (start.starts_with("\x04\x22\x4D\x18")) return Compression::Lz4;
  const std::string_view block = start.starts_with("BZh") && start.size() > 4 ? start.substr(4) : "";
  if (block.starts_with("1AY&SY") || block.starts_with("\x17rE8P\x90")) return Compression::Bzip2;
  return std::nullopt;
}

inline bool starts_as_compressed(std::string_view start) { return compression_of(start).has_value(); }

}  // namespace lagline
