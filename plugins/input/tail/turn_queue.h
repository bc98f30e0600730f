#pragma once

#include <deque>

#include "plugins/input/tail/followed_file.h"

namespace lagline::tail {

/// The files that may have something to read. They take turns, except that a file waits for the backlog of the one
/// that was rotated away before it, so that a path's lines stay in order.
class TurnQueue {
 public:
  explicit TurnQueue(FollowedFiles& files) : files_(files) {}

  [[nodiscard]] size_t size() const { return serials_.size(); }

  void add(FollowedFile& file);
  /// Takes out the open file whose turn it is, if there is one.
  FollowedFile* take();

  /// Works out anew which of the queued files succeeds which.
  void order_generations();

 private:
  [[nodiscard]] bool must_wait(const FollowedFile& file) const;

  FollowedFiles& files_;
  std::deque<Serial> serials_;
};

}  // namespace lagline::tail
