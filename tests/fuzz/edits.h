#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <string>

namespace lagline::fuzz {

/// Replaces one byte, or now and then many, by a few others.
inline void edit_bytes(std::string& bytes, FuzzedDataProvider& input) {
  const size_t at = input.ConsumeIntegralInRange<size_t>(0, bytes.size());
  const size_t removed = input.ConsumeIntegral<uint8_t>() % 8 == 0 ? input.ConsumeIntegral<uint16_t>() : 1;
  bytes.replace(at, removed, input.ConsumeRandomLengthString(16));
}

}  // namespace lagline::fuzz
