#pragma once

#include "pipeline/latency/waits.h"
#include "pipeline/senders/sender_table.h"

namespace lagline {

/// Works out each output's complete_until: everything that was read before it, here or by any lagline upstream, has
/// been delivered or counted as dropped. 1970 stands for unknown.
///
/// It looks at the places on a route in the order in which records pass them, so that none can slip past the look.
class Completeness {
 public:
  Completeness(ComponentRegistry& components, SenderTable& senders, const Clock& clock)
      : components_(components), senders_(senders), clock_(clock) {}

  /// One thread calls these two in turn, and finds the waits between them.
  void note_streams(Instant now);
  void note_waits(std::span<const Wait> waits, Instant now);

  /// When a look last found that the wall clock had stepped forward, which makes every wait look longer.
  [[nodiscard]] Instant last_step() const { return last_step_; }

  /// True while records from before the clock was set back have yet to leave.
  [[nodiscard]] bool has_records_from_before_a_step() const;
  /// Says that those which the outputs hold now may be such.
  void distrust_waiting_records();

  /// Any thread may call it.
  [[nodiscard]] Instant of(const Route& route, Instant now) const;

 private:
  struct StreamMark {
    Instant at;
    Instant complete_until;  // all that was read before this was in the stream by then
  };

  /// By how much the wall clock has been set back since the last look, if it has.
  [[nodiscard]] std::optional<Duration> step_back() const;
  void distrust_locked();
  void follow_clock();
  [[nodiscard]] Instant of_source(const TaskStats& source) const;
  [[nodiscard]] Instant of_stream_before(const std::string& stream, Instant arrival) const;

  ComponentRegistry& components_;
  SenderTable& senders_;
  const Clock& clock_;
  std::map<std::string, std::vector<StreamMark>> streams_;
  std::map<const TaskStats*, Instant> last_looks_;  // by consumer
  Instant last_step_;

  mutable std::mutex mutex_;
  std::optional<Instant> booted_;  // by the wall clock at the last look
  // Times from before the clock was set back mean nothing, so an output's is unknown until so many records have left
  // it.
  std::map<const Reporter*, uint64_t> records_before_step_;
};

}  // namespace lagline
