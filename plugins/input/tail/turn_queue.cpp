#include "plugins/input/tail/turn_queue.h"

#include <vector>

#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {
namespace {

/// A file's place among the rotations of one path. The members are in the order in which they decide.
struct Generation {
  std::string origin;
  bool is_current;
  bool is_unread;
  Instant modified;  // only for an unread one: a late write must not move a file that was begun
  int64_t rank;
  Serial serial;

  static Generation of(const FollowedFile& file) {
    const Bookmark& bookmark = file.bookmark;
    const auto rotated = parse_rotated_name(bookmark.real_path);
    const bool is_unread = file.offset() == 0;
    return {origin_of(bookmark.path),
            !rotated && !bookmark.rotated,
            is_unread,
            is_unread ? bookmark.modified : Instant(),
            is_unread && rotated ? rotated->rank : 0,
            file.serial};
  }

  auto operator<=>(const Generation&) const = default;  // NOLINT(modernize-use-nullptr): misreads the 0 in <=>
};

}  // namespace

void TurnQueue::add(FollowedFile& file) {
  if (file.reader && !std::exchange(file.queued, true)) serials_.push_back(file.serial);
}

FollowedFile* TurnQueue::take() {
  while (!serials_.empty()) {
    const auto found = files_.find(serials_.front());
    serials_.pop_front();
    if (found == files_.end()) continue;
    FollowedFile& file = found->second;
    if (must_wait(file)) {
      serials_.push_back(file.serial);
      continue;
    }
    file.queued = false;
    file.waits_for.reset();
    if (file.reader) return &file;
  }
  return nullptr;
}

bool TurnQueue::must_wait(const FollowedFile& file) const {
  const auto found = file.waits_for ? files_.find(*file.waits_for) : files_.end();
  if (found == files_.end()) return false;
  const FollowedFile& earlier = found->second;
  return earlier.queued && (earlier.waits_for || earlier.offset() < earlier.backlog_end);
}

void TurnQueue::order_generations() {
  std::vector<Generation> generations;
  for (const Serial serial : serials_) {
    if (const auto found = files_.find(serial); found != files_.end()) {
      generations.push_back(Generation::of(found->second));
    }
  }
  std::ranges::sort(generations);
  const Generation* previous = nullptr;
  for (const Generation& generation : generations) {
    const bool succeeds = previous != nullptr && previous->origin == generation.origin;
    files_.at(generation.serial).waits_for = succeeds ? std::optional(previous->serial) : std::nullopt;
    previous = &generation;
  }
}

}  // namespace lagline::tail
