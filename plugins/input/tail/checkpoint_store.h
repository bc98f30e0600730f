#pragma once

#include <atomic>
#include <map>
#include <string>

#include "pipeline/storage/transaction.h"
#include "plugins/input/tail/coverage.h"
#include "plugins/input/tail/position.h"

namespace lagline {
class Store;
}

namespace lagline::tail {

/// Identifies the content of a followed file. It stays the same when the file is renamed or copied.
using Serial = uint64_t;

/// The saved state of one file, kept across restarts.
struct Checkpoint {
  FileId id;
  std::string path;  // the covered path that points to it, or last did
  std::string real_path;
  Position position;
  Instant modified;
  bool rotated = false;  // no covered path points to it any more
  bool retired = false;  // closed, and no more data is expected

  std::string origin{};  // its real path before any rotation
  std::optional<Instant> birth_time{};
  /// A fingerprint of the file's start. It identifies the file until something is read, because offset 0
  /// matches any file.
  Position start{};
  /// Orders the files of one origin: a file found later has a higher number. It is 0 in format version 1.
  uint64_t generation = 0;
  bool compressed = false;
  uint64_t finished_size = 0;  // a compressed file's size when it was last read to its end
  /// The file must not be read, because it is an old rotated file, another program's log, or a copy.
  bool ignored = false;
  bool is_copy = false;  // a copy of a followed file; reading may later continue in it

  [[nodiscard]] const std::string& current_name() const { return rotated ? real_path : path; }
  /// Whether `real_path` still points to this file.
  [[nodiscard]] bool is_in_place() const {
    const std::optional<FileStatus> status = status_of(real_path);
    return status && status->id == id;
  }
};

/// The saved state of the source as a whole.
struct SourceHistory {
  /// The paths followed in earlier runs; empty before the first run. A matching file that has no checkpoint was created
  /// since the last run.
  std::vector<Coverage> followed;
  bool wrote_pos_file = false;
  /// False for format version 1, which had checkpoints only for plain rotations named like app.log.1.
  bool knows_all_rotations = true;

  // The source's last configuration, used to find its state again after a config edit.
  PathPatterns patterns;
  std::string tag;
  std::string pos_file;
  uint64_t run = 0;    // counts the starts
  uint64_t index = 0;  // its position among the config's tail sources
};

struct SavedState {
  SourceHistory history;
  std::map<Serial, Checkpoint> checkpoints;
  /// Paths with dates before this time have already been searched.
  std::optional<Instant> dates_seen_until;
};

/// A source's entries in the store.
class CheckpointStore {
 public:
  CheckpointStore(const Store& store, std::string_view state_name);

  // These read the committed state: of every tail source by state name, and of this source.
  static std::map<std::string, SavedState> read_all(const Store& store);
  [[nodiscard]] std::map<Serial, Checkpoint> checkpoints() const;

  // These are used at startup, and do not count as changes.
  void clear(Transaction& transaction) const;
  void put_all(Transaction& transaction, const SavedState& state) const;

  void put(Transaction& transaction, Serial serial, const Checkpoint& checkpoint);
  void erase(Transaction& transaction, Serial serial);
  void put(Transaction& transaction, const SourceHistory& history) const;
  void put_dates_seen_until(Transaction& transaction, Instant time) const;

  /// How many changes to checkpoints have been made, and how many of them are committed.
  [[nodiscard]] uint64_t changes_made() const { return changes_made_; }
  [[nodiscard]] uint64_t changes_committed() const { return changes_committed_; }

 private:
  void count_change(Transaction& transaction);

  const Store& store_;
  const std::string history_key_;
  const std::string checkpoint_prefix_;
  const std::string dates_key_;
  uint64_t changes_made_ = 0;
  std::atomic<uint64_t> changes_committed_ = 0;
};

}  // namespace lagline::tail
