#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

namespace lagline {

/// Tells a buffered record from all others, on any machine. It stays the same through retries, restarts and config
/// edits, so a destination that refuses a repeated id gets each record once.
struct RecordId {
  uint64_t origin = 0;  // random for each buffer and run
  uint64_t serial = 0;

  /// 32 hex digits.
  [[nodiscard]] std::string to_string() const;
};

/// Makes new ids. Any thread may use it.
class RecordIdSequence {
 public:
  RecordIdSequence();

  std::vector<RecordId> next(size_t count);

 private:
  uint64_t origin_;
  std::atomic<uint64_t> next_serial_ = 0;
};

}  // namespace lagline
