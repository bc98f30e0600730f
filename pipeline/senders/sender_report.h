#pragma once

// What one lagline tells the next, as the bytes of the option "lagline" of a forward message. Numbers are varints, and
// times and durations zigzag varints of nanoseconds on the sender's clock.
//
//   report  = version, name, daemon, link, run, serial, time sent, flags, clock offset, heartbeat interval,
//             complete_until, count of waits (0 or 1), waits, count of all troubles, count of those listed, troubles,
//             count of runs, runs, each trouble's extent (a float of 4 bytes)
//   wait    = place, since, records, why
//   trouble = incident id, whether it is about this link, Finding::write()
//   run     = count of records, whether their event times are estimated, trail (see formats/trail.h)
//
// A later version may add to the end.

#include "formats/trail.h"
#include "pipeline/batch.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/incidents/finding.h"

namespace lagline {

struct SenderReport {
  static constexpr size_t kMaxTroubles = 8;

  struct Trouble {
    uint64_t id = 0;
    bool is_about_link = false;  // it is that of the very output which reports it
    Finding finding;
  };
  /// Records of the message that follow one another and were read together.
  struct Run {
    uint64_t records = 0;
    bool time_is_estimated = false;
    Trail trail;
  };

  std::string name;
  uint64_t daemon = 0;  // tells one root_dir of a node from another,
  uint64_t link = 0;    // one output,
  uint64_t run = 0;     // and one start
  uint64_t serial = 0;  // rises within a run, since reports may overtake one another
  Instant sent;
  /// The receiver's clock is ahead of the sender's by at least this much.
  std::optional<Duration> clock_offset;
  Duration heartbeat_interval{0};  // 0 if it sends none
  Instant complete_until;          // 1970 if it is unknown
  bool is_goodbye = false;         // it stops, with nothing waiting
  std::optional<Backlog> waiting;  // what has waited longest behind it
  uint64_t trouble_count = 0;      // of its open incidents
  std::vector<Trouble> troubles;   // the worst of them
  std::vector<Run> runs;           // if there are too many to send, neighbours get the trail that starts earliest

  [[nodiscard]] std::string encode() const;
  /// Throws Error.
  static SenderReport decode(std::string_view bytes);
};

/// A record without a trail counts as read `now`.
void add_runs(std::vector<SenderReport::Run>& runs, const Batch& batch, Instant now);

/// Gives the entries of a received message their trails, a run at a time.
class RunReader {
 public:
  RunReader(std::vector<SenderReport::Run> runs, Duration clock_offset, Instant now)
      : runs_(std::move(runs)), clock_offset_(clock_offset), now_(now) {}

  /// The next run, continued to this daemon, and cut to `most` records. Entries past the runs count as read now.
  SenderReport::Run take(size_t most);

 private:
  std::vector<SenderReport::Run> runs_;
  size_t next_ = 0;
  Duration clock_offset_;
  Instant now_;
};

}  // namespace lagline
