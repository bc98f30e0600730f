#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace lagline {

/// The offset before which a reader wants nothing more of a log. It counts for as long as the reader holds it.
using Bookmark = std::shared_ptr<std::atomic<uint64_t>>;

/// How far a log's readers have come. Any thread may call it.
class Bookmarks {
 public:
  Bookmark add(uint64_t offset);
  /// For a reader that keeps its place elsewhere, and may come back to any part.
  void note_unmarked_reader() { has_unmarked_reader_ = true; }

  /// The offset that all readers have passed. It is 0 without any, since the first may be about to come.
  [[nodiscard]] uint64_t passed_by_all() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Bookmark::weak_type> marks_;
  std::atomic<bool> has_unmarked_reader_ = false;
};

}  // namespace lagline
