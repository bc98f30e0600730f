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

  Store(Disk& disk, std::string root, const Clock& clock, Access access = Access::Exclusive);

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] Access access() const { return access_; }
  [[nodiscard]] const std::vector<Damage>& journal_damage() const { return journal_damage_; }
  /// True if an entry that is not there may have been lost. Its owner should then rather repeat than skip.
  [[nodiscard]] bool has_lost_entries() const { return has_lost_entries_; }
  /// Says that every owner has submitted its entries anew. Until that is committed, later runs have lost them too.
  void declare_entries_whole();
  /// True from a failed commit until one succeeds.
  [[nodiscard]] bool is_failing() const { return is_failing_; }

  /// The log in the folder `name`. It lives as long as the store.
  SegmentedLog& open_log(const std::string& name, Retention retention);
  /// Deletes a log that nothing uses any more, and submits `beside` with the note of it. Throws Error.
  void remove_log(SegmentedLog& log, Transaction beside);
  /// The names in the folder `prefix`, which ends with a slash, whether or not the journal knows them as logs.
  [[nodiscard]] std::vector<std::string> list(std::string_view prefix) const;
  /// The ends of the logs that are stored but not open, by name. Only names with `prefix` count, and they lose it.
  [[nodiscard]] std::map<std::string, LogEnd> unopened_logs(std::string_view prefix) const;

  /// The committed value of an entry.
  [[nodiscard]] std::optional<std::string> get(std::string_view key) const;
  /// The committed entries whose keys start with `prefix`, without that prefix.
  [[nodiscard]] Entries get_all(std::string_view prefix) const;

  /// Runs the transaction's outside effects, and queues the rest for the next commit.
  void submit(Transaction transaction);

  /// Makes everything submitted so far durable. If it throws Error, nothing is lost and it can be called again.
  void commit();
  /// Applies each log's retention. Throws Error.
  void expire();

  /// Sleeps until there is something to commit, interrupt_wait() is called, or `timeout` passes.
  void wait_for_work(Duration timeout);
  void interrupt_wait();

 private:
  struct OpenLog {
    std::string key;
    std::unique_ptr<SegmentedLog> log;
    uint64_t next_index = 0;
    std::vector<Frame> uncommitted;
    size_t written = 0;  // of those
  };

  void record_doubt();
  void commit_or_forget(SegmentedLog& log);
  void take_submitted();
  void write_commit();
  void withdraw_frames();

  Disk& disk_;
  const std::string root_;
  const Clock& clock_;
  const Access access_;
  std::unique_ptr<File> lock_;
  std::vector<Damage> journal_damage_;
  bool has_lost_entries_ = false;
  std::atomic<bool> is_failing_ = false;

  std::mutex submitted_mutex_;
  std::condition_variable work_arrived_;
  std::vector<Transaction> submitted_;
  bool interrupted_ = false;

  // Held throughout a commit. What follows it is the commit in progress, which outlives a failed attempt.
  mutable std::mutex commit_mutex_;
  Journal journal_;
  std::map<SegmentedLog*, OpenLog> logs_;
  Changes changes_;
  std::vector<Transaction::Action> after_commit_;

  mutable std::mutex entries_mutex_;
  Entries entries_;  // changed only with both mutexes held
};

}  // namespace lagline
