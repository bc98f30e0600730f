#pragma once

#include <set>

#include "plugins/input/tail/deleted_file_limiter.h"
#include "plugins/input/tail/helper_thread.h"
#include "plugins/input/tail/pos_file_updater.h"
#include "plugins/input/tail/scanner.h"

namespace lagline::tail {

/// The main loop of a tail source. It reads the files in turn, emits the results, and says how long to sleep.
///
/// Emitting can block for as long as an output is down. It runs without the lock, so that the helper thread can keep
/// scanning and open files that would be deleted before the output recovers.
class Follower {
 public:
  Follower(const Options& options, Emitter& emitter, UnreadGauge& gauge, Reporter& reporter, const Clock& clock);

  // As in Source.
  void start(SavedState saved);
  Duration poll();
  [[nodiscard]] int wake_descriptor() const { return resting_ ? -1 : scanner_.descriptor(); }
  bool has_more_in(std::string_view path);
  void drain();
  void stop();

 private:
  using Lock = std::unique_lock<std::mutex>;

  template <class Action>
  void without_lock(Lock& lock, const Action& may_block);
  void send(Lock& lock);
  void complete_start(Lock& lock);
  void update_pos_file(Lock& lock);
  void save_history();
  void spool_deleted_files();

  void requeue_waiting_files();
  FileReader::Outcome take_turn(Lock& lock, FollowedFile& file);
  void end_turn(FollowedFile& file, FileReader::Outcome outcome);
  void count_turn(FileReader::Outcome outcome);
  Duration time_to_sleep();

  const Options& options_;
  Emitter& emitter_;
  UnreadGauge& gauge_;
  const Clock& clock_;

  std::mutex mutex_;  // guards all members below
  Outbox outbox_;
  CheckpointStore checkpoint_store_;
  SourceHistory history_;
  FollowedFiles files_;
  TurnQueue queue_{files_};
  FileReader file_reader_;
  Scanner scanner_;
  std::optional<PosFileUpdater> pos_file_;
  std::set<Serial> waiting_for_timer_;
  int64_t turns_left_in_round_ = 0;

  bool is_started_ = false;
  bool resting_ = false;
  bool had_events_since_sleep_ = false;
  bool has_slept_ = false;

  // Times from monotonic_now().
  Instant now_;
  Instant timer_due_;
  Instant room_due_;
  Instant pos_file_due_;

  // Declared last, because their threads use the other members.
  std::optional<DeletedFileLimiter> deleted_file_limiter_;
  std::optional<HelperThread> helper_thread_;
};

}  // namespace lagline::tail
