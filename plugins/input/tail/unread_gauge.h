#pragma once

#include <map>
#include <mutex>
#include <set>

#include "pipeline/flow/backlog.h"
#include "pipeline/metrics/metrics.h"
#include "plugins/input/tail/checkpoint_store.h"
#include "plugins/input/tail/tail_stats.h"

namespace lagline::tail {

/// Tracks the unread bytes in each file. File sizes are read on demand, so the numbers keep rising while an output
/// blocks the source, which is when they matter most. Any thread may use it.
class UnreadGauge {
 public:
  /// A file that is deleted but still open.
  struct Deleted {
    Serial serial;
    std::string path;
    std::shared_ptr<const OpenFile> file;
    uint64_t offset;
    uint64_t size;

    [[nodiscard]] uint64_t unread() const { return size - std::min(file->stored_offset(offset), size); }
  };

  /// Returns false if the file was given up. Its lines after the last position are then already counted as dropped.
  bool set(Serial serial, const Checkpoint& checkpoint, const std::shared_ptr<const OpenFile>& file);
  /// Lines have been read from some file.
  void note_progress(Instant now);
  /// Nothing more can be read from the file's first `size` bytes: the rest is an incomplete line or record.
  void note_caught_up(Serial serial, uint64_t size);
  /// The rate limit has begun to hold this file back.
  void note_throttled(Serial serial);
  /// The buffer of this file's tag is full.
  void note_no_room(Serial serial);
  /// A rescan has looked at this many files.
  void note_scanned(uint64_t files);
  /// This file cannot be read as lines. It counts as a backlog only if it grows, because an old archive is not a stall.
  void note_not_text(Serial serial, uint64_t size, std::string_view why);
  /// Sets the paths that cannot be opened, each with the cause. These too count as a backlog only if they grow.
  void set_unreadable(const std::map<std::string, std::string>& causes);

  /// Chooses the deleted files to give up so that the rest fit in `most_bytes`. The caller closes them.
  std::vector<Deleted> give_up_deleted_beyond(uint64_t most_bytes);
  /// The files given up since the last call, which the source must forget before it next calls set().
  std::set<Serial> take_given_up();

  void collect(const std::string& plugin_id, MetricWriter& out) const;
  /// Everything except the number of rotations, which the reporter counts.
  [[nodiscard]] TailStats figures() const;
  /// Implements Source::backlog(). A line's age comes from the file's modification time when the line is first seen.
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const;

 private:
  struct Entry {
    std::string path;
    uint64_t offset = 0;
    uint64_t stored_offset = 0;  // differs in a compressed file
    std::weak_ptr<const OpenFile> file;
    uint64_t inode = 0;
    bool is_spooled = false;  // counts as deleted
    bool rotated = false;
    bool throttled = false;
    bool lacks_room = false;
    uint64_t examined = 0;
    std::string read_error;
    mutable std::optional<Instant> waiting_since;
    mutable std::optional<Instant> unfinished_since;
  };

  void forget_closed_files();
  [[nodiscard]] std::optional<Backlog> backlog_of(const Entry& entry, const FileStatus& status, Instant now) const;

  mutable std::mutex mutex_;
  std::map<Serial, Entry> entries_;
  std::map<std::string, Entry> unreadable_;
  std::set<Serial> seen_deleted_;
  std::set<Serial> given_up_;
  uint64_t bytes_given_up_ = 0;
  size_t size_after_forgetting_ = 0;
  uint64_t files_scanned_ = 0;
  uint64_t times_opened_ = 0;
  uint64_t times_throttled_ = 0;
  Instant last_progress_;
  mutable std::optional<Instant> last_look_;
};

}  // namespace lagline::tail
