#pragma once

#include "pipeline/plugin/source.h"
#include "plugins/input/tail/followed_file.h"
#include "plugins/input/tail/line_decoder.h"
#include "plugins/input/tail/options.h"
#include "plugins/input/tail/unread_gauge.h"

namespace lagline::tail {

/// Gives one file one turn: emits its next lines, together with the bookmark that follows them.
class Collector {
 public:
  enum class Outcome {
    MayHaveMore,
    CaughtUp,
    Lingering,   // caught up or throttled, but the passing of time alone will give it something to do
    Retired,     // closed, being rotated and finished
    Replaced,    // closed, because it has other content now
    Unreadable,  // closed
  };

  Collector(const Options& options, Emitter& emitter, Ledger& ledger, UnreadGauge& gauge, Reporter& reporter,
            const Clock& clock)
      : options_(options),
        emitter_(emitter),
        ledger_(ledger),
        gauge_(gauge),
        reporter_(reporter),
        clock_(clock),
        decoder_{*options.parser, reporter, clock, options.path_key, options.emit_unmatched_lines} {}

  Outcome take_turn(FollowedFile& file, Instant now);
  /// Closes a current file until it grows, unless some of it is unread.
  bool retire_if_read(FollowedFile& file);

 private:
  bool is_throttled(FollowedFile& file, uint64_t end, Instant now);
  [[nodiscard]] std::optional<Duration> patience_for_record(const FollowedFile& file) const;
  Outcome read_and_emit(FollowedFile& file, Instant now);
  Outcome emit(FollowedFile& file, const Reading& reading, Batch batch);
  void retire(FollowedFile& file);

  const Options& options_;
  Emitter& emitter_;
  Ledger& ledger_;
  UnreadGauge& gauge_;
  Reporter& reporter_;
  const Clock& clock_;
  const LineDecoder decoder_;
};

}  // namespace lagline::tail
