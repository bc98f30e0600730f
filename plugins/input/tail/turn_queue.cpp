#include "plugins/input/tail/turn_queue.h"

#include <vector>

#include "plugins/input/tail/rotated_name.h"

namespace lagline::tail {
namespace {

constexpr size_t kMaxDecompressing = 8;
constexpr size_t kMaxTagsPerTry = 256;

/// A file's order among the rotated files of one path. The members are compared in the order of declaration.
struct Generation {
  std::string family;
  bool is_current;
  bool is_unread;
  uint64_t number;
  // These three are set only for an unread file: a late write must not reorder a file that is partly read.
  std::vector<int64_t> sure_rank{};
  Instant modified{};
  std::vector<int64_t> rank{};
  Serial serial = 0;

  static Generation of(const FollowedFile& file) {
    const Checkpoint& checkpoint = file.checkpoint;
    Generation generation{checkpoint.origin, !checkpoint.rotated && checkpoint.real_path == checkpoint.origin,
                          file.offset() == 0, checkpoint.generation};
    generation.serial = file.serial;
    // A logger that starts a new file each day has no fixed path, but its files must still be read in order.
    const std::vector<RotatedName> origins = rotated_names(checkpoint.origin);
    if (!origins.empty() && origins.front().is_dated) generation.family = origins.front().origin;
    if (!generation.is_unread) return generation;
    generation.modified = checkpoint.modified;
    if (const std::vector<RotatedName> names = rotated_names(checkpoint.real_path); !names.empty()) {
      (names.front().is_rank_sure ? generation.sure_rank : generation.rank) = names.front().rank;
    }
    return generation;
  }

  auto operator<=>(const Generation&) const = default;  // NOLINT(modernize-use-nullptr): misreads the 0 in <=>
};

}  // namespace

void TurnQueue::add(FollowedFile& file) {
  if (!file.reader || std::exchange(file.queued, true)) return;
  (file.is_finishing() ? finishing_ : ready_).push_back(file.serial);
}

FollowedFile* TurnQueue::take() {
  while (!ready_.empty() || !finishing_.empty()) {
    is_turn_of_finishing_ = ready_.empty() || (!is_turn_of_finishing_ && !finishing_.empty());
    std::deque<Serial>& serials = is_turn_of_finishing_ ? finishing_ : ready_;
    const auto found = files_.find(serials.front());
    serials.pop_front();
    if (found == files_.end()) continue;
    FollowedFile& file = found->second;
    if (file.reader && must_wait(file)) {
      successors_[*file.waits_for] = file.serial;
      stop_decompressing(file.serial);
    } else if (file.reader && file.checkpoint.compressed && !may_decompress(file.serial)) {
      waiting_to_decompress_.push_back(file.serial);
    } else {
      file.queued = false;
      file.waits_for.reset();
      if (file.reader) return &file;
      end_turn(file);
    }
  }
  return nullptr;
}

void TurnQueue::end_turn(FollowedFile& file) {
  if (const auto successor = successors_.extract(file.serial)) ready_.push_back(successor.mapped());
  if (!file.reader) stop_decompressing(file.serial);
  if (const std::optional<std::string> tag = std::exchange(file.awaited_tag, std::nullopt)) {
    if (const auto waiting = without_room_.find(*tag); waiting != without_room_.end()) release_one(waiting);
  }
}

void TurnQueue::wait_for_room(FollowedFile& file, std::string tag) {
  file.queued = true;
  without_room_[tag].push_back(file.serial);
  file.awaited_tag = std::move(tag);
  if (!file.status) stop_decompressing(file.serial);
}

void TurnQueue::try_for_room() {
  auto next = without_room_.upper_bound(last_tag_tried_);
  for (size_t count = std::min(without_room_.size(), kMaxTagsPerTry); count > 0; --count) {
    if (next == without_room_.end()) next = without_room_.begin();
    last_tag_tried_ = next->first;
    next = release_one(next);
  }
}

/// Returns the next tag.
TurnQueue::Waiting::iterator TurnQueue::release_one(Waiting::iterator tag) {
  std::deque<Serial>& serials = tag->second;
  ready_.push_back(serials.front());
  serials.pop_front();
  return serials.empty() ? without_room_.erase(tag) : std::next(tag);
}

bool TurnQueue::must_wait(const FollowedFile& file) const {
  const auto found = file.waits_for ? files_.find(*file.waits_for) : files_.end();
  if (found == files_.end()) return false;
  const FollowedFile& earlier = found->second;
  return earlier.reader && (earlier.queued || earlier.throttled) &&
         (earlier.waits_for || earlier.offset() < earlier.backlog_end);
}

bool TurnQueue::may_decompress(Serial serial) {
  if (decompressing_.size() < kMaxDecompressing) decompressing_.insert(serial);
  return decompressing_.contains(serial);
}

void TurnQueue::stop_decompressing(Serial serial) {
  if (decompressing_.erase(serial) == 0 || waiting_to_decompress_.empty()) return;
  ready_.push_back(waiting_to_decompress_.front());
  waiting_to_decompress_.pop_front();
}

void TurnQueue::order_generations() {
  // The files that these waited for may have been closed or forgotten.
  for (const auto& [earlier, successor] : std::exchange(successors_, {})) ready_.push_back(successor);
  for (const Serial serial : std::exchange(waiting_to_decompress_, {})) ready_.push_back(serial);
  std::erase_if(decompressing_,
                [this](Serial serial) { return !files_.contains(serial) || !files_.at(serial).reader; });

  std::vector<Generation> generations;
  for (const auto& [serial, file] : files_) {
    if (file.queued) generations.push_back(Generation::of(file));
  }
  std::ranges::sort(generations);
  const Generation* previous = nullptr;
  for (const Generation& generation : generations) {
    const bool succeeds = previous != nullptr && previous->family == generation.family;
    files_.at(generation.serial).waits_for = succeeds ? std::optional(previous->serial) : std::nullopt;
    previous = &generation;
  }
}

}  // namespace lagline::tail
