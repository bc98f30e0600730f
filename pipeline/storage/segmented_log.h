#pragma once

// A log is an append-only sequence of frames, stored as a folder of segment files.
//
// - An offset counts frame bytes from the start of the log, so it stays valid when old segments are removed.
// - A segment is named OFFSET-TIME-AGE.log, after its first offset and the time of the last frame before it, in ms:
//   first by the wall clock, then by the RetentionClock. That is all that retention and the choice of a segment need,
//   so opening a log reads only preambles. Format version 1 has no AGE, and its TIME stands for both.
// - A stream's segment has an index beside it; see segment_index.h.
// - An empty file named expired-OFFSET says that retention has removed all before that offset. Whatever else is not
//   there is missing.
// - Frame times decrease only where the wall clock was set back by more than a second.
// - Readers see only what has been published, which is only what the journal has committed.

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "pipeline/storage/frame_scanner.h"
#include "pipeline/storage/reader_offsets.h"
#include "pipeline/storage/retention_clock.h"

namespace lagline {

/// A position between two frames.
struct LogPosition {
  uint64_t offset = 0;
  uint64_t index = 0;  // records before it

  bool operator==(const LogPosition&) const = default;
};

struct LogEnd {
  LogPosition position;
  Instant newest;
  bool is_in_doubt = false;  // the journal has lost commits, so the log may continue past this
  Instant written;           // `newest` by the RetentionClock

  [[nodiscard]] std::string encode() const;
  static LogEnd decode(std::string_view bytes);
};

struct Retention {
  Duration age = Duration::max();
  uint64_t bytes = UINT64_MAX;
  bool expires_unread = false;  // by age
};

class SegmentedLog {
 public:
  struct Segment {
    std::string path;
    uint64_t start = 0;
    uint64_t end = 0;
    Instant newest_before;
  };

  /// The objects shared by all logs of a store.
  struct Context {
    Disk& disk;
    const std::string& root;
    DiskBudget& budget;
    const RetentionClock& clock;
  };

  /// Opens the log in the folder `name` as it was at `end`, and changes nothing on disk. Throws Error.
  SegmentedLog(Context context, const std::string& name, LogEnd end, Retention retention);

  // Any thread may call these.

  [[nodiscard]] Disk& disk() const { return disk_; }
  [[nodiscard]] const std::string& folder() const { return folder_; }
  /// Calls the set_aside() in damage.h.
  [[nodiscard]] std::string set_aside(const Damage& damage) const {
    return lagline::set_aside(damage, disk_, root_, budget_);
  }
  /// True if its end was found by scanning the files. The journal's other entries for it may then be out of date.
  [[nodiscard]] bool is_end_recovered() const { return is_end_recovered_; }
  /// Retention has removed everything before this offset, possibly in another process. Throws Error.
  [[nodiscard]] uint64_t expired_before() const;
  [[nodiscard]] Duration retention() const { return retention_age_; }
  void set_retention(Duration age) { retention_age_ = age; }
  [[nodiscard]] LogEnd end() const;
  [[nodiscard]] std::vector<Segment> segments() const;
  /// The segment that holds `offset`, else the first one after it; nothing at the log's end.
  [[nodiscard]] std::optional<Segment> segment_from(uint64_t offset) const;
  /// `listener` is called after each publish(), for as long as the log is written to.
  void on_publish(std::function<void()> listener);
  /// How far its readers have read. Used to free the page cache.
  [[nodiscard]] ReaderOffsets& reader_offsets() const { return reader_offsets_; }
  /// Where its consumers would resume after a crash. Neither age nor disk_limit removes data after these offsets.
  [[nodiscard]] ReaderOffsets& consumers() const { return consumers_; }
  /// Its size on disk, with the frames that are submitted and not yet written.
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  /// Adds `bytes` to the size of this log and of the store.
  void charge(int64_t bytes);

  /// From now on, any segment is kept only while `is_needed` returns true for its offsets. Call it before
  /// the committer runs.
  void retain_by(std::function<bool(uint64_t start, uint64_t end)> is_needed) { is_needed_ = std::move(is_needed); }
  [[nodiscard]] bool is_retained_by_need() const { return is_needed_ != nullptr; }

  // Only the committer calls these.

  /// Moves the end past every intact frame on disk. Used when the journal has lost the log's end.
  LogEnd recover_intact_frames();
  /// The bytes on disk after the end, which the next append() discards.
  [[nodiscard]] std::vector<Damage> uncommitted_tail() const;
  /// Writes and syncs `frames`, and returns the new end. If it throws, none of them counts as written.
  LogEnd append(std::span<Frame> frames, Instant now);
  void publish();
  /// In a log that is retained by need, call it once for each published frame, in order: what it takes in the log.
  uint32_t take_frame_size();
  /// Undoes the appends since the last publish(). The caller must be sure that the journal does not refer to them.
  void roll_back_unpublished();
  /// Frees the cached pages that all readers have passed, at most one segment at a time. Reusing recent pages is
  /// cheaper than always allocating new ones, and leaves the cache to the host's applications.
  void uncache_read_frames();
  /// Deletes the segments that retention no longer covers.
  void expire();
  /// The oldest segments that every consumer has read. Empty if the log has no consumers, or has another
  /// kind of reader.
  [[nodiscard]] std::vector<Segment> consumed_segments() const;
  /// Deletes the first segments.
  void remove_front(std::span<const Segment> expired);
  /// Call it after the log's folder was deleted.
  void forget_missing_files();
  void remove_files();

 private:
  struct SegmentFile {
    std::string path;
    Instant newest_before;
    Instant written_before;  // by the RetentionClock
    uint64_t size = 0;
  };
  using SegmentFiles = std::map<uint64_t, SegmentFile>;

  [[nodiscard]] std::vector<Segment> committed_segments() const;
  void remove_expired();
  void remove_unneeded();
  void remove_segment(uint64_t start);
  void resize(SegmentFile& file, uint64_t size);
  void mark_expiry();
  [[nodiscard]] std::string marker_for(uint64_t offset) const;
  [[nodiscard]] uint64_t read_marker() const;
  void cut_back_to(LogEnd end);
  void discard_unsynced();
  void start_segment(const LogEnd& at, Instant now);
  [[nodiscard]] Segment describe(SegmentFiles::const_iterator segment) const;

  Disk& disk_;
  const std::string root_;
  DiskBudget& budget_;
  const RetentionClock& clock_;
  const std::string folder_;
  std::atomic<Duration> retention_age_;
  const uint64_t retention_bytes_;
  const bool expires_unread_;
  std::function<bool(uint64_t, uint64_t)> is_needed_;

  bool is_end_recovered_ = false;
  std::atomic<uint64_t> expired_before_;
  uint64_t marked_;  // the same offset, as stored in the marker file
  LogEnd synced_;
  uint64_t uncached_before_ = 0;
  std::unique_ptr<File> active_;  // null when the last segment may hold bytes past synced_
  FrameRunWriter run_;
  std::deque<uint32_t> frame_sizes_;

  mutable ReaderOffsets reader_offsets_;
  mutable ReaderOffsets consumers_;
  std::atomic<int64_t> bytes_ = 0;

  mutable std::mutex mutex_;
  SegmentFiles segments_;  // changed only by the committer, which reads it without the lock
  LogEnd published_;
  std::vector<std::function<void()>> listeners_;
};

}  // namespace lagline
