#pragma once

// Everything under root_dir is a log, or an entry in the journal. A log's length is itself an entry, so one journal
// frame commits every log and every cursor at once:
//
//   1. take the transactions submitted so far
//   2. append their frames to the logs, and sync those
//   3. append their entries and the logs' new ends to the journal, and sync it
//   4. show the frames to readers, and run what was waiting for the commit
//
// Opening the store returns to the last whole journal frame; log bytes past the ends that it names are discarded.

#include <condition_variable>
#include <map>
#include <mutex>

#include "formats/time/clock.h"
#include "pipeline/storage/journal.h"
#include "pipeline/storage/segmented_log.h"
#include "pipeline/storage/transaction.h"

namespace lagline {

/// Any thread may call any method.
class Store {
 public:
  enum class Access {
    Exclusive,  // locks the folder
    Snapshot,   // reads the last commit, whether or not a daemon is running, and changes nothing
  };

  Store(Disk& disk, std::string root, const Clock& clock, Access access = Access::Exclusive,
        std::optional<uint64_t> disk_limit = std::nullopt);

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] Access access() const { return access_; }
  [[nodiscard]] const std::vector<Damage>& journal_damage() const { return journal_damage_; }
  /// True if a missing entry may have been lost. Its owner should then prefer repeating records to skipping them.
  [[nodiscard]] bool has_lost_entries() const { return has_lost_entries_; }
  /// Call it when every owner has submitted its entries again. Until that is committed, later runs also
  /// report lost entries.
  void mark_entries_restored();
  /// True from a failed commit until one succeeds.
  [[nodiscard]] bool is_failing() const { return is_failing_; }
  [[nodiscard]] DiskBudget& budget() { return budget_; }
  /// True under --once, where nothing may wait forever.
  [[nodiscard]] bool must_finish() const { return must_finish_; }
  void require_finishing() { must_finish_ = true; }

  /// The log in the folder `name`. It lives as long as the store.
  SegmentedLog& open_log(const std::string& name, Retention retention);
  /// Deletes a log that nothing uses any more, and submits `beside` together with the deletion. Throws Error.
  void remove_log(SegmentedLog& log, Transaction beside);
  /// The names in the folder `name`.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
  /// The logs in the folder `prefix`, which ends with a slash, that are not open. For a log that is not in the journal,
  /// `is_in_doubt` is set.
  [[nodiscard]] std::map<std::string, LogEnd> unopened_logs(std::string_view prefix) const;

  /// The committed value of an entry.
  [[nodiscard]] std::optional<std::string> get(std::string_view key) const;
  /// The committed entries whose keys start with `prefix`, without that prefix.
  [[nodiscard]] Entries get_all(std::string_view prefix) const;

  enum class Urgency {
    Now,
    Soon,  // more is about to follow, which can share its commit
  };
  /// Runs the transaction's outside effects, and queues the rest for the next commit.
  void submit(Transaction transaction, Urgency urgency = Urgency::Now);
  /// Makes what has been submitted urgent.
  void request_commit();

  /// Makes everything submitted so far durable. If it throws Error, nothing is lost and it can be called again.
  void commit();
  /// Applies each log's retention. Near disk_limit it also removes what every consumer has read, oldest first, until
  /// `wanted` bytes fit. Throws Error.
  void expire(uint64_t wanted = 0);
  /// While true, expire() removes nothing from streams. Used until their consumers have reported their positions.
  void keep_streams(bool keep) { keeps_streams_ = keep; }

  /// Sleeps until a commit is due, interrupt_wait() is called, or `timeout` passes.
  void wait_for_work(Duration timeout);
  void interrupt_wait();

 private:
  struct OpenLog {
    std::string key;
    std::unique_ptr<SegmentedLog> log;
    uint64_t next_index = 0;
    std::vector<Frame> uncommitted;
    size_t written = 0;   // how many of the uncommitted frames are written
    int64_t charged = 0;  // the bytes charged for them when they were submitted
  };

  void record_doubt();
  void commit_or_forget(SegmentedLog& log);
  void take_submitted();
  void check_root();
  void write_commit();
  void update_budget();
  void measure_other_files();
  void remove_consumed(uint64_t wanted);
  void roll_back_frames();

  Disk& disk_;
  const std::string root_;
  const Clock& clock_;
  const Access access_;
  std::unique_ptr<File> lock_;
  std::vector<Damage> journal_damage_;
  bool has_lost_entries_ = false;
  std::atomic<bool> is_failing_ = false;
  std::atomic<bool> must_finish_ = false;
  std::atomic<bool> keeps_streams_ = false;
  DiskBudget budget_;
  std::optional<RetentionClock> retention_clock_;

  std::mutex measuring_mutex_;
  std::optional<Duration> measured_at_;

  std::mutex submitted_mutex_;
  std::condition_variable work_arrived_;
  std::vector<Transaction> submitted_;
  bool is_urgent_ = false;
  bool interrupted_ = false;

  // Held during a commit. The members below hold the commit in progress, which is kept after a failed attempt.
  mutable std::mutex commit_mutex_;
  Journal journal_;
  int64_t journal_bytes_ = 0;
  std::map<SegmentedLog*, OpenLog> logs_;
  Changes changes_;
  std::vector<Transaction::Action> after_commit_;

  mutable std::mutex entries_mutex_;
  Entries entries_;  // changed only with both mutexes held
};

}  // namespace lagline
