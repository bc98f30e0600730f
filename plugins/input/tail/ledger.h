#pragma once

#include <atomic>
#include <map>
#include <string>

#include "pipeline/storage/transaction.h"
#include "plugins/input/tail/path_patterns.h"
#include "plugins/input/tail/position.h"

namespace lagline {
class Store;
}

namespace lagline::tail {

/// Numbers the contents that a source follows. It stays with the lines when they are renamed or copied.
using Serial = uint64_t;

/// What is remembered of one file between runs.
struct Bookmark {
  FileId id;
  std::string path;  // the covered path that leads to it, or last did
  std::string real_path;
  Position position;
  Instant modified;
  bool rotated = false;  // no covered path leads to it any more
  bool retired = false;  // closed, with nothing more expected of it

  [[nodiscard]] const std::string& current_name() const { return rotated ? real_path : path; }
};

/// What is remembered of the source as a whole.
struct History {
  /// A file that these cover and that has no bookmark is new since the last run. Before the first, they are empty.
  PathPatterns patterns;
  bool wrote_pos_file = false;
};

/// A source's entries in the store.
class Ledger {
 public:
  Ledger(const Store& store, std::string_view state_name);

  // What is committed.
  [[nodiscard]] std::map<Serial, Bookmark> bookmarks() const;
  [[nodiscard]] History history() const;
  /// Files whose dates lie before this have been looked for.
  [[nodiscard]] std::optional<Instant> dates_seen_until() const;

  void put(Transaction& transaction, Serial serial, const Bookmark& bookmark);
  void erase(Transaction& transaction, Serial serial);
  void put(Transaction& transaction, const History& history) const;
  void put_dates_seen_until(Transaction& transaction, Instant time) const;

  /// How many changes to bookmarks have been made, and how many of them are committed.
  [[nodiscard]] uint64_t changes_made() const { return changes_made_; }
  [[nodiscard]] uint64_t changes_committed() const { return changes_committed_; }

 private:
  void count_change(Transaction& transaction);

  const Store& store_;
  const std::string history_key_;
  const std::string bookmark_prefix_;
  const std::string dates_key_;
  uint64_t changes_made_ = 0;
  std::atomic<uint64_t> changes_committed_ = 0;
};

}  // namespace lagline::tail
