#pragma once

#include <set>
#include <unordered_map>

#include "plugins/input/tail/collector.h"
#include "plugins/input/tail/folder_poller.h"
#include "plugins/input/tail/pos_file_keeper.h"
#include "plugins/input/tail/space_guard.h"
#include "plugins/input/tail/survey.h"
#include "plugins/input/tail/turn_queue.h"
#include "plugins/input/tail/unopened_writes.h"
#include "plugins/input/tail/watcher.h"

namespace lagline::tail {

/// A running tail. It decides when to survey, whose turn it is, and how long to sleep.
///
/// A write costs a lookup and a turn, however many files there are. Only a change of names costs a survey.
class Follower {
 public:
  Follower(const Options& options, Emitter& emitter, UnreadGauge& gauge, Reporter& reporter, const Clock& clock);

  // As in Source.
  void start();
  Duration poll();
  [[nodiscard]] int wake_descriptor() const;
  void drain();
  void stop();

 private:
  static constexpr Instant kNever = Instant::max();

  void restore();
  void complete_start(Transaction changes);
  void keep_pos_file();
  void advance_clock();
  void check_dates();
  [[nodiscard]] Instant earliest_date() const;

  bool take_changes();
  void hear(const Watcher::Change& change);
  void notice_unopened_writes(const Watcher::Change& change);
  [[nodiscard]] bool is_of_interest(const std::string& real_path, bool is_folder) const;
  void request_survey(Duration within = {});
  void run_survey();
  bool try_survey(Findings& findings, Transaction& changes);
  bool make_room();
  void forget_given_up_files();
  Findings find_files_at_rest();
  bool watch_folders(const Findings& findings);
  void index_files(const Findings& findings);
  void sweep();
  void requeue_lingering_files();
  Collector::Outcome take_turn(FollowedFile& file);
  void count_turn(Collector::Outcome outcome);

  const Options& options_;
  Emitter& emitter_;
  UnreadGauge& gauge_;
  Reporter& reporter_;
  const Clock& clock_;

  Ledger ledger_;
  Collector collector_;
  std::optional<PosFileKeeper> pos_file_;
  std::optional<Watcher> watcher_;
  FolderPoller folder_poller_;
  UnopenedWrites unopened_;
  std::optional<SpaceGuard> space_guard_;

  PathPatterns patterns_;     // as of the last survey
  Instant dates_seen_until_;  // by the clock: files whose dates lie before this have been looked for
  FollowedFiles files_;
  TurnQueue queue_{files_};
  SurveyMemory memory_;
  uint64_t names_digest_ = 0;
  /// The real paths at which a change matters, each with the followed file that is there, if any.
  std::unordered_map<std::string, std::optional<Serial>> known_paths_;
  std::set<Serial> lingering_;
  Serial last_swept_ = 0;
  int64_t turns_left_in_round_ = 0;

  bool wrote_pos_file_ = false;  // in an earlier run
  bool polling_ = false;
  bool out_of_descriptors_ = false;
  bool draining_ = false;
  bool resting_ = false;
  bool heard_since_sleep_ = false;

  // Unlike the clock, `now_` never goes back, so a step of the clock delays none of these.
  Instant clock_reading_;
  Instant now_;
  Instant survey_due_;
  Instant survey_allowed_;
  Instant sweep_due_;
  Instant dates_due_;
  Instant lingering_due_;
  Instant pos_file_due_;
};

}  // namespace lagline::tail
