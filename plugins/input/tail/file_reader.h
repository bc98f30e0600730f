#pragma once

#include "plugins/input/tail/followed_file.h"
#include "plugins/input/tail/follower_context.h"
#include "plugins/input/tail/line_decoder.h"

namespace lagline::tail {

/// Reads one file for one turn: puts its next lines in the outbox, together with the checkpoint after those lines.
class FileReader : FollowerContext {
 public:
  enum class Outcome {
    MayHaveMore,
    CaughtUp,
    WaitsForTimer,  // caught up or throttled, but will have work when a timeout expires
    NeedsRoom,      // paused until its tag's buffer has room for `room_needed`
    Retired,        // closed, because it is rotated and fully read
    Replaced,       // closed, because it has other content now
    Unreadable,     // closed
  };

  explicit FileReader(const FollowerContext& parts)
      : FollowerContext(parts),
        decoder_{*options.parser, reporter, clock, options.path_key, options.emit_unmatched_lines} {}

  /// If `has_room` is false, it reads no new data.
  Outcome take_turn(FollowedFile& file, Instant now, bool has_room);
  /// Closes a file that is not rotated until it grows again. Does nothing if the file has unread data.
  bool retire_if_read(FollowedFile& file);
  /// Emits the saved copy of a file's last record, after the file is gone.
  void emit_unfinished(const FollowedFile& file);
  /// At shutdown, saves the unread part of an open file that the next run could not find. See spool.h.
  void spool(FollowedFile& file, const std::string& root_dir);

 private:
  /// What this turn may treat as finished, although the writer could still add to it.
  struct FlushDecision {
    bool closes_file = false;
    bool takes_last_line = false;
    bool takes_last_record = false;
  };

  bool is_throttled(FollowedFile& file, uint64_t end, Instant now);
  [[nodiscard]] std::optional<Duration> record_flush_timeout(const FollowedFile& file) const;
  [[nodiscard]] FlushDecision decide_flush(const FollowedFile& file, const ContentSize& extent, Duration quiet) const;
  [[nodiscard]] bool waits_for_timer(const FollowedFile& file, uint64_t end) const;
  Outcome read_and_emit(FollowedFile& file, Instant now, bool has_room);
  Outcome note_not_text(FollowedFile& file, std::string_view why, bool gives_up);
  Outcome note_caught_up(FollowedFile& file, const ReadResult& reading, const ContentSize& extent, bool gives_up);
  Outcome emit(FollowedFile& file, const ReadResult& reading, Batch batch, bool is_final);
  void emit_lines(Batch batch, Transaction progress, const LineBlock& block);
  Outcome retire(FollowedFile& file);
  void save(const FollowedFile& file);

  const LineDecoder decoder_;
};

}  // namespace lagline::tail
