#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace lagline {

/// A reader no longer needs the log before this offset. It applies for as long as the reader holds the pointer.
using ReaderOffset = std::shared_ptr<std::atomic<uint64_t>>;

/// The offsets of all readers of a log. Any thread may call it.
class ReaderOffsets {
 public:
  ReaderOffset add(uint64_t offset);
  /// Notes a reader that stores its position elsewhere, and so may return to any part of the log.
  void note_untracked_reader() { has_untracked_reader_ = true; }

  [[nodiscard]] bool has_untracked_reader() const { return has_untracked_reader_; }
  /// The lowest reader offset, or nothing if there are no readers.
  [[nodiscard]] std::optional<uint64_t> minimum() const;

 private:
  mutable std::mutex mutex_;
  std::vector<ReaderOffset::weak_type> marks_;
  std::atomic<bool> has_untracked_reader_ = false;
};

}  // namespace lagline
