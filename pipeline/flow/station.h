#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/time/clock.h"
#include "pipeline/flow/backlog.h"
#include "pipeline/flow/rush.h"

namespace lagline {

class Reporter;
class Source;

/// What a source does for the pipeline.
enum class Role {
  Intake,  // brings records in from outside
  Reader,  // reads a stream
  Sender,  // empties an output's buffer
};

/// What one source's lane is doing and has lately done. The lane writes it, and any thread may read it, also while
/// the lane is blocked.
class Station {
 public:
  struct Hold {
    std::string output;  // empty for the memory limit
    Instant since;
  };

  /// Notes a wait for as long as it lives.
  class Holding {
   public:
    Holding(Station& station, std::string_view output);
    Holding(const Holding&) = delete;
    ~Holding();

   private:
    Station& station_;
  };

  Station(Role its_role, const Source& its_source, const Reporter& its_reporter, const Clock& clock)
      : role(its_role), source(its_source), reporter(its_reporter), clock_(clock) {}

  /// The source has found nothing more to do.
  void rest();
  /// As Emitter::complete_round().
  void complete_round();
  /// Records taken up at `since` are on their way to the next commit. Each call is answered by one of left().
  void leaving(uint64_t records, Instant since);
  void left();
  /// Its records have reached this stream, or will.
  void connect_to(std::string_view stream);

  [[nodiscard]] bool feeds(std::string_view stream) const;
  [[nodiscard]] std::optional<Hold> hold() const;
  /// The records that it has taken up and that are not committed yet.
  [[nodiscard]] std::optional<Backlog> in_transit() const;
  /// Those that were held up, with the present one as far as it has come.
  [[nodiscard]] std::vector<Rush> rushes() const;
  /// When it had taken up all that was there at its start; nothing while it has not.
  [[nodiscard]] std::optional<Instant> caught_up() const;
  [[nodiscard]] Instant now() const { return clock_.now(); }

  const Role role;
  const Source& source;
  const Reporter& reporter;
  std::string reads;  // a Reader's stream

 private:
  struct Load {
    uint64_t records;
    Instant since;
  };

  void end_rush(Instant now);
  void log(Rush rush, RushLog& rushes) const;

  const Clock& clock_;
  mutable std::mutex mutex_;
  std::set<std::string, std::less<>> streams_;
  std::deque<Load> loads_;
  Instant last_left_;
  std::optional<Hold> hold_;

  std::optional<Rush> rush_;   // from the first wait since the source last caught up
  std::optional<Rush> round_;  // its part since the last round was completed
  RushLog past_rushes_;
  std::optional<Instant> caught_up_;
  // A source that cannot complete a round has senders, which may hold more back while they wait for its answer.
  bool sees_its_backlog_ = role != Role::Intake;
};

}  // namespace lagline
