#pragma once

#include <deque>
#include <set>

#include "plugins/input/tail/followed_file.h"

namespace lagline::tail {

/// The files that may have data to read. They are read in turn, but a file waits, without delaying the others,
/// - until the file that was rotated before it has been read, so that a path's lines stay in order;
/// - while its tag's buffer is full;
/// - if it is compressed and enough others are being decompressed, which bounds the memory for that.
class TurnQueue {
 public:
  explicit TurnQueue(FollowedFiles& files) : files_(files) {}

  [[nodiscard]] size_t size() const { return ready_.size() + finishing_.size() + successors_.size(); }

  void add(FollowedFile& file);
  /// Removes and returns the next open file to read, or null if there is none.
  FollowedFile* take();
  /// Releases the files that waited for this one. If it has more to read, call add() first.
  void end_turn(FollowedFile& file);

  /// Ends a turn in which there was no room for the file's tag.
  void wait_for_room(FollowedFile& file, std::string tag);
  [[nodiscard]] bool any_waits_for_room() const { return !without_room_.empty(); }
  /// Retries one waiting file for each of several tags. When a file finds room, the next file of its tag follows.
  void try_for_room();

  /// Recomputes which queued files must wait for which older ones.
  void order_generations();

 private:
  using Waiting = std::map<std::string, std::deque<Serial>>;  // by tag

  [[nodiscard]] bool must_wait(const FollowedFile& file) const;
  bool may_decompress(Serial serial);
  void stop_decompressing(Serial serial);
  Waiting::iterator release_one(Waiting::iterator tag);

  FollowedFiles& files_;
  std::deque<Serial> ready_;
  /// Rotated files that had been read to their end. Closing thousands of deleted ones takes the file system a while,
  /// so together they get only every other turn.
  std::deque<Serial> finishing_;
  bool is_turn_of_finishing_ = false;
  std::map<Serial, Serial> successors_;  // by the file that each waits for
  Waiting without_room_;
  std::string last_tag_tried_;
  std::set<Serial> decompressing_;
  std::deque<Serial> waiting_to_decompress_;
};

}  // namespace lagline::tail
