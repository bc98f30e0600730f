#pragma once

#include <functional>

#include "pipeline/flow/bounded_queue.h"
#include "pipeline/storage/store.h"

namespace lagline {

/// The disk space that one log may still use under disk_limit.
class LogSpace final : public BoundedQueue {
 public:
  /// `on_full` may start to empty the log, and may throw as make_room() does.
  LogSpace(Store& store, const SegmentedLog& log, std::string owner, std::function<void()> on_full = {})
      : store_(store), log_(log), owner_(std::move(owner)), on_full_(std::move(on_full)) {}

  [[nodiscard]] const std::string& owner() const override { return owner_; }
  [[nodiscard]] int64_t room() const override { return store_.budget().room_for_log(log_.bytes()); }
  [[nodiscard]] bool is_empty() const override { return log_.bytes() <= static_cast<int64_t>(kPreambleSize); }
  void make_room(uint64_t bytes) override;

 private:
  Store& store_;
  const SegmentedLog& log_;
  const std::string owner_;
  const std::function<void()> on_full_;
};

}  // namespace lagline
