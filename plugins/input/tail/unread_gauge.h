#pragma once

#include <map>
#include <mutex>
#include <set>

#include "pipeline/flow/backlog.h"
#include "pipeline/metrics/metrics.h"
#include "plugins/input/tail/figures.h"
#include "plugins/input/tail/ledger.h"

namespace lagline::tail {

/// The bytes that wait in each file. Sizes are taken when they are asked for, so the figures keep rising while the
/// source is held up by an output, which is when they matter. Any thread may use it.
class UnreadGauge {
 public:
  /// A file that is open, though it has no name any more.
  struct Deleted {
    Serial serial;
    std::string path;
    std::shared_ptr<const OpenFile> file;
    uint64_t offset;
    uint64_t size;

    [[nodiscard]] uint64_t unread() const { return size - std::min(offset, size); }
  };

  /// False if the file has been given up, so that its lines after the last position are already counted as dropped.
  bool set(Serial serial, const Bookmark& bookmark, const std::shared_ptr<const OpenFile>& file);
  /// Lines have been read from some file.
  void note_progress(Instant now);
  /// The file's first `size` bytes hold nothing to take: what is left of them is a line or a record that may go on.
  void note_caught_up(Serial serial, uint64_t size);
  /// The rate limit has begun to hold this file back.
  void note_throttled(Serial serial);
  /// Lines in this file cannot be read. It counts as waiting only once it grows, for an old archive is no stall.
  void note_not_text(Serial serial, uint64_t size, std::string_view why);
  /// Likewise: all the paths that cannot be opened, each with the cause.
  void set_unreadable(const std::map<std::string, std::string>& causes);

  /// Chooses the deleted files to give up so that the rest fit in `most_bytes`. The caller closes them.
  std::vector<Deleted> give_up_deleted_beyond(uint64_t most_bytes);
  /// The files given up since the last call, which the source must forget before it next calls set().
  std::set<Serial> take_given_up();

  void collect(const std::string& plugin_id, MetricWriter& out) const;
  /// All but the rotations, which the reporter counts.
  [[nodiscard]] TailFigures figures() const;
  /// As Source::backlog(). A line's age is taken from its file's modification time when it is first seen to wait.
  [[nodiscard]] std::optional<Backlog> backlog(Instant now) const;

 private:
  struct Entry {
    std::string path;
    uint64_t offset = 0;
    std::weak_ptr<const OpenFile> file;
    uint64_t inode = 0;
    bool rotated = false;
    bool throttled = false;
    uint64_t examined = 0;
    std::string obstacle;
    mutable std::optional<Instant> waiting_since;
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
  uint64_t times_opened_ = 0;
  uint64_t times_throttled_ = 0;
  Instant last_progress_;
  mutable std::optional<Instant> last_look_;
};

}  // namespace lagline::tail
