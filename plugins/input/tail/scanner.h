#pragma once

#include <unordered_map>

#include "plugins/input/tail/file_reader.h"
#include "plugins/input/tail/folder_poller.h"
#include "plugins/input/tail/rescan.h"
#include "plugins/input/tail/turn_queue.h"
#include "plugins/input/tail/unopened_writes.h"
#include "plugins/input/tail/watcher.h"

namespace lagline::tail {

/// Keeps the followed files up to date with the file system: it receives change events, rescans when names change, and
/// queues the files that were written to. It never blocks, and its state changes go to the outbox.
///
/// A write costs a lookup, however many files there are. Only a change of names costs a rescan.
class Scanner : FollowerContext {
 public:
  static constexpr Instant kNever = Instant::max();
  static constexpr Duration kPollingInterval = std::chrono::milliseconds(800);

  Scanner(const FollowerContext& parts, FollowedFiles& files, TurnQueue& queue, FileReader& file_reader);

  /// Restores the saved files, and rescans.
  void start(FirstStart first_start, std::optional<Instant> dates_seen_until);
  /// True until the first complete rescan, which decides which files existed before the start.
  [[nodiscard]] bool is_starting() const { return state_.first_start.has_value(); }

  /// Does the work that is due. Returns whether there were inotify events.
  bool scan();
  /// When scan() next has work to do, if no inotify event arrives.
  [[nodiscard]] Instant due() const { return std::min({rescan_due_, sweep_due_, dates_due_}); }
  /// A descriptor that is readable when there are inotify events, or -1.
  [[nodiscard]] int descriptor() const { return watcher_ ? watcher_->descriptor() : -1; }

  void request_rescan(Duration within = {});
  void rescan_now();
  /// For --once: rescans now, and sets the offset at which reading each file ends.
  void rescan_for_drain();
  /// Closes one finished file for each file that waits for a descriptor. Returns false if it closed none.
  bool free_descriptors();
  /// Forgets the files that were closed to keep within max_deleted_size.
  void forget_given_up_files();

 private:
  void read_clock();
  void check_dates();
  [[nodiscard]] Instant earliest_date() const;

  bool take_changes();
  void on_change(const Watcher::Change& change);
  void notice_unopened_writes(const Watcher::Change& change);
  [[nodiscard]] bool is_of_interest(const std::string& real_path, bool is_folder) const;
  void sweep();

  void run_rescan();
  bool try_rescan(FindResult& findings, Transaction& changes);
  FindResult find_files_at_rest();
  [[nodiscard]] KnownFiles known_files() const;
  bool watch_folders(const FindResult& findings);
  void index_files(const FindResult& findings);

  FollowedFiles& files_;
  TurnQueue& queue_;
  FileReader& file_reader_;

  std::optional<Watcher> watcher_;
  FolderPoller folder_poller_;
  UnopenedWrites unopened_;

  PathPatterns patterns_;     // as of the last rescan
  Instant dates_seen_until_;  // wall-clock time; paths with earlier dates have been searched
  RescanState state_;
  uint64_t names_digest_ = 0;
  /// The real paths at which a change matters, each with the followed file that is there, if any.
  std::unordered_map<std::string, std::optional<Serial>> known_paths_;
  Serial last_swept_ = 0;

  bool polling_ = false;
  bool out_of_descriptors_ = false;
  bool draining_ = false;

  Instant wall_time_;
  // Times from monotonic_now().
  Instant now_;
  Instant rescan_due_;
  Instant rescan_allowed_;
  Instant sweep_due_;
  Instant dates_due_;
};

}  // namespace lagline::tail
