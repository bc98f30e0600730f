#pragma once

// A log is an endless run of frames, kept as a folder of segment files.
//
// - An offset counts frame bytes from the log's very beginning, so it stays valid when old segments go.
// - A segment is named OFFSET-TIME.log, after its first offset and the newest frame time before it, in ms. That is
//   all that retention and seeking by time need, so opening a log reads none of it.
// - Frame times never decrease.
// - Readers see only what has been published, which is only what the journal has committed.

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "pipeline/storage/frame.h"

namespace lagline {

/// A place between two frames.
struct LogPosition {
  uint64_t offset = 0;
  uint64_t index = 0;  // records before it

  bool operator==(const LogPosition&) const = default;
};

struct LogEnd {
  LogPosition position;
  Instant newest;

  [[nodiscard]] std::string encode() const;
  static LogEnd decode(std::string_view bytes);
};

struct Retention {
  Duration age = Duration::max();
  uint64_t bytes = UINT64_MAX;
};

class SegmentedLog {
 public:
  struct Segment {
    std::string path;
    uint64_t start = 0;
    uint64_t end = 0;
    Instant newest_before;
  };

  /// Opens the log as it was at `end`, and changes nothing on disk.
  SegmentedLog(Disk& disk, std::string folder, LogEnd end, Retention retention);

  // Any thread may call these.

  [[nodiscard]] Disk& disk() const { return disk_; }
  [[nodiscard]] Duration retention() const { return retention_age_; }
  void set_retention(Duration age) { retention_age_ = age; }
  [[nodiscard]] LogEnd end() const;
  [[nodiscard]] std::vector<Segment> segments() const;
  /// The segment that holds `offset`, else the first one after it; nothing at the log's end.
  [[nodiscard]] std::optional<Segment> segment_from(uint64_t offset) const;
  /// `listener` is called after each publish(), for as long as the log is written to.
  void on_publish(std::function<void()> listener);

  /// From now on a segment stays just while `is_needed` says so of its offsets, wherever in the log it lies. Call it
  /// before the committer runs.
  void retain_by(std::function<bool(uint64_t start, uint64_t end)> is_needed) { is_needed_ = std::move(is_needed); }

  // Only the committer calls these.

  /// Moves the end past every intact frame on disk, for when the journal cannot say where it is.
  LogEnd adopt_intact_frames();
  /// Writes and syncs `frames`, and returns the new end. If it throws, none of them counts as written.
  LogEnd append(std::span<Frame> frames, Instant now);
  void publish();
  /// Deletes the segments that retention no longer covers.
  void expire(Instant now);
  void remove_files();

 private:
  void remove_unneeded(Instant now);
  void discard_unsynced();
  void start_segment(const LogEnd& at, Instant now);
  [[nodiscard]] Segment describe(std::map<uint64_t, Instant>::const_iterator segment) const;
  [[nodiscard]] std::string path_of(uint64_t start, Instant newest_before) const;

  Disk& disk_;
  const std::string folder_;
  std::atomic<Duration> retention_age_;
  const uint64_t retention_bytes_;
  std::function<bool(uint64_t, uint64_t)> is_needed_;

  LogEnd synced_;
  std::unique_ptr<File> active_;  // null when the last segment may hold bytes past synced_

  mutable std::mutex mutex_;
  std::map<uint64_t, Instant> segments_;  // changed only by the committer, which reads it without the lock
  LogEnd published_;
  std::vector<std::function<void()>> listeners_;
};

}  // namespace lagline
