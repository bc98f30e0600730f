#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/time/clock.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/flow/backpressure_span.h"
#include "pipeline/flow/lateness.h"

namespace lagline {

class Reporter;
class Task;

/// What a task does for the pipeline.
enum class Role {
  Input,     // brings records in from outside
  Consumer,  // reads a stream
  Service,   // emits nothing, as a buffer's flusher does
};

/// What one task is doing and has lately done. Its own thread writes it, and any thread may read it, also while the
/// task is blocked.
class TaskStats {
 public:
  struct Hold {
    std::string output;  // empty for the memory limit
    Instant since;
  };

  /// Notes a wait for as long as it lives.
  class BlockedScope {
   public:
    BlockedScope(TaskStats& stats, std::string_view output);
    BlockedScope(const BlockedScope&) = delete;
    ~BlockedScope();

   private:
    TaskStats& stats_;
    const Duration began_;
  };

  TaskStats(Role its_role, const Task& its_task, const Reporter& its_reporter, const Clock& clock)
      : role(its_role), task(its_task), reporter(its_reporter), clock_(clock) {}

  /// Between these, some of the source's records wait for room in `output`, while its thread does other work.
  void pause(std::string_view output);
  void resume();
  /// The source has found nothing more to do.
  void rest();
  /// As Emitter::complete_round().
  void complete_round();
  /// Records taken up at `since` are on their way to the next commit. Each call is answered by one of left().
  void leaving(uint64_t records, Instant since);
  void left();
  /// Its records have reached this stream, or will.
  void connect_to(std::string_view stream, std::optional<size_t> tag_hash = std::nullopt);
  /// A transaction is under way with records that have waited `since`. Each call is answered by end_transaction().
  void begin_transaction(Instant since, bool may_have_records = false);
  /// It is committed, and what filters now hold back has waited since `earliest_held`.
  void end_transaction(Instant earliest_held);
  /// From its records' events to its reading them.
  void add_lateness(const Lateness& lateness);
  Lateness take_lateness();

  [[nodiscard]] bool feeds(std::string_view stream) const;
  [[nodiscard]] std::optional<Hold> hold() const;
  /// The records that it has taken up and that are not committed yet.
  [[nodiscard]] std::optional<Backlog> in_transit() const;
  /// Those that were held up, with the present one as far as it has come.
  [[nodiscard]] std::vector<BackpressureSpan> spans() const;
  /// When it had taken up all that was there at its start; nothing while it has not.
  [[nodiscard]] std::optional<Instant> caught_up() const;
  /// True if at that time it was still taking up records that were there at its start.
  [[nodiscard]] bool was_catching_up_at(Instant time) const;
  /// Since when its records that are uncommitted or held back have been waiting. Instant::max() without any.
  [[nodiscard]] Instant earliest_unfinished() const;
  /// Going by its rounds, it has read all that was there at this time. Instant::min() if there is no telling.
  [[nodiscard]] Instant read_until() const;
  [[nodiscard]] TagSet stream_tags() const;
  [[nodiscard]] Instant now() const { return clock_.now(); }
  /// A clock that stands still while the task is blocked. Only its own thread may read it.
  [[nodiscard]] Duration time_not_blocked() const { return clock_.uptime() - time_blocked_; }

  const Role role;
  const Task& task;
  const Reporter& reporter;
  std::string reads;  // a Consumer's stream
  /// A source has emitted all that was there for it before this time; 1970 if that is not known. PathMonitor sets it.
  std::atomic<Instant> emitted_until;

 private:
  struct Load {
    uint64_t records;
    Instant since;
  };

  void end_hold(std::optional<Hold>& hold);
  [[nodiscard]] const std::optional<Hold>& present_hold() const { return hold_ ? hold_ : pause_; }
  void end_span(Instant now);
  void log(BackpressureSpan span, BackpressureHistory& spans) const;

  const Clock& clock_;
  Duration time_blocked_{0};
  mutable std::mutex mutex_;
  std::set<std::string, std::less<>> streams_;
  TagSet stream_tags_;
  std::deque<Instant> transactions_since_;
  Instant earliest_held_ = Instant::max();
  Instant round_began_ = Instant::min();
  Instant read_until_ = Instant::min();
  Lateness lateness_;
  std::deque<Load> loads_;
  Instant last_left_;
  std::optional<Hold> hold_;
  std::optional<Hold> pause_;

  std::optional<BackpressureSpan> span_;   // from the first wait since the source last caught up
  std::optional<BackpressureSpan> round_;  // its part since the last round was completed
  BackpressureHistory past_spans_;
  std::optional<Instant> caught_up_;
  bool started_behind_ = false;
  // A source that cannot complete a round has senders, which may hold more back while they wait for its answer.
  bool sees_its_backlog_ = role != Role::Input;
};

}  // namespace lagline
