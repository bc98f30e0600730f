#pragma once

// A log is an endless run of frames, kept as a folder of segment files.
//
// - An offset counts frame bytes from the log's very beginning, so it stays valid when old segments go.
// - A segment is named OFFSET-TIME.log, after its first offset and the newest frame time before it, in ms. That is
//   all that retention and seeking by time need, so opening a log reads only preambles.
// - An empty file named expired-OFFSET says that retention has removed all before that offset. Whatever else is not
//   there is missing.
// - Frame times never decrease.
// - Readers see only what has been published, which is only what the journal has committed.

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "pipeline/storage/bookmarks.h"
#include "pipeline/storage/frame_scanner.h"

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
  bool is_in_doubt = false;  // the journal has lost commits, so the log may go on past this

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

  /// Opens the log in the folder `name` as it was at `end`, and changes nothing on disk. Throws Error.
  SegmentedLog(Disk& disk, std::string root, const std::string& name, LogEnd end, Retention retention);

  // Any thread may call these.

  [[nodiscard]] Disk& disk() const { return disk_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  /// As the free function.
  [[nodiscard]] std::string set_aside(const Damage& damage) const { return lagline::set_aside(damage, disk_, root_); }
  /// True if its end was found by looking, so that what else the journal says of it may be out of date.
  [[nodiscard]] bool is_adopted() const { return is_adopted_; }
  /// The offset before which retention has removed all, also as another process. Throws Error.
  [[nodiscard]] uint64_t expired_before() const;
  [[nodiscard]] Duration retention() const { return retention_age_; }
  void set_retention(Duration age) { retention_age_ = age; }
  [[nodiscard]] LogEnd end() const;
  [[nodiscard]] std::vector<Segment> segments() const;
  /// The segment that holds `offset`, else the first one after it; nothing at the log's end.
  [[nodiscard]] std::optional<Segment> segment_from(uint64_t offset) const;
  /// `listener` is called after each publish(), for as long as the log is written to.
  void on_publish(std::function<void()> listener);
  [[nodiscard]] Bookmarks& bookmarks() const { return bookmarks_; }

  /// From now on a segment stays just while `is_needed` says so of its offsets, wherever in the log it lies. Call it
  /// before the committer runs.
  void retain_by(std::function<bool(uint64_t start, uint64_t end)> is_needed) { is_needed_ = std::move(is_needed); }

  // Only the committer calls these.

  /// Moves the end past every intact frame on disk, for when the journal cannot say where it is.
  LogEnd adopt_intact_frames();
  /// What the files hold past the end, which the next append() discards.
  [[nodiscard]] std::vector<Damage> leftovers() const;
  /// Writes and syncs `frames`, and returns the new end. If it throws, none of them counts as written.
  LogEnd append(std::span<Frame> frames, Instant now);
  void publish();
  /// Undoes the appends since the last publish(), which the journal must be sure not to name.
  void withdraw_unpublished();
  /// Gives back the page cache that all readers have passed, at most one segment's at a time. Writing into pages that
  /// were just in use is cheaper than into ever new ones, and leaves the cache to the host's applications.
  void uncache_read_frames();
  /// Deletes the segments that retention no longer covers.
  void expire(Instant now);
  void remove_files();

 private:
  void remove_expired(Instant now);
  void remove_unneeded(Instant now);
  void remove_segment(uint64_t start);
  void mark_expiry();
  [[nodiscard]] std::string marker_for(uint64_t offset) const;
  [[nodiscard]] uint64_t read_marker() const;
  void cut_back_to(LogEnd end);
  void discard_unsynced();
  void start_segment(const LogEnd& at, Instant now);
  [[nodiscard]] Segment describe(std::map<uint64_t, Instant>::const_iterator segment) const;
  [[nodiscard]] std::string path_of(uint64_t start, Instant newest_before) const;

  Disk& disk_;
  const std::string root_;
  const std::string folder_;
  std::atomic<Duration> retention_age_;
  const uint64_t retention_bytes_;
  std::function<bool(uint64_t, uint64_t)> is_needed_;

  bool is_adopted_ = false;
  std::atomic<uint64_t> expired_before_;
  uint64_t marked_;  // what the disk says of that
  LogEnd synced_;
  uint64_t uncached_before_ = 0;
  std::unique_ptr<File> active_;  // null when the last segment may hold bytes past synced_

  mutable Bookmarks bookmarks_;

  mutable std::mutex mutex_;
  std::map<uint64_t, Instant> segments_;  // changed only by the committer, which reads it without the lock
  LogEnd published_;
  std::vector<std::function<void()>> listeners_;
};

}  // namespace lagline
