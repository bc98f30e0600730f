#pragma once

// These owe nothing to a chunk's id, most of which hosts with the same config and input have in common.

#include <fmt/core.h>

#include <random>
#include <string>

namespace lagline::s3 {

inline std::string random_hex(int64_t digits) {
  std::random_device random;
  std::string text;
  while (std::ssize(text) < digits) text += fmt::format("{:08x}", random());
  text.resize(static_cast<size_t>(digits));
  return text;
}

/// Of version 4.
inline std::string random_uuid() {
  const unsigned variant = 8 + std::random_device()() % 4;
  return fmt::format("{}-{}-4{}-{:x}{}-{}", random_hex(8), random_hex(4), random_hex(3), variant, random_hex(3),
                     random_hex(12));
}

}  // namespace lagline::s3
