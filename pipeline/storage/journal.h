#pragma once

// The journal is the file of commits. Each frame is one: its first index is the commit's number, its head is empty,
// and each record is a key, a has-value byte and the value. The first frame holds every entry, and the file is written
// anew when later ones outgrow it.
//
// A last frame that is cut short or gone looks just like a crash in the middle of a commit. So after each commit its
// number goes into the file `committed`: preamble, number (8), the number's XXH3 (8). That is never synced, and so can
// be behind the journal but never ahead of it, unless the journal is damaged.

#include <map>
#include <optional>
#include <string>

#include "pipeline/storage/frame_scanner.h"

namespace lagline {

using Entries = std::map<std::string, std::string, std::less<>>;
/// New values by key; no value erases the key.
using Changes = std::map<std::string, std::optional<std::string>>;

void apply_changes(Changes&& changes, Entries& entries);

class Journal {
 public:
  struct Replay {
    Entries entries;
    /// Damage that a crash cannot explain.
    std::vector<Damage> damage;
  };

  Journal(Disk& disk, const std::string& folder) : disk_(disk), folder_(folder), path_(folder + "/journal") {}

  /// Comes before any commit(), and changes nothing on disk.
  [[nodiscard]] Replay replay();

  /// Durably records `changes` on top of `entries`. If it throws, it can be called again.
  void commit(const Entries& entries, const Changes& changes, Instant now);
  /// True if a commit that failed, since the last that did not, may be found after a crash all the same.
  [[nodiscard]] bool may_hold_a_failed_commit() const { return may_hold_a_failed_commit_; }

 private:
  void append(const Changes& changes, Instant now);
  void rewrite(const Entries& entries, const Changes& changes, Instant now);
  void write_draft(const std::string& path, Frame& frame, Instant now);
  [[nodiscard]] uint64_t read_witness() const;
  void write_witness();

  Disk& disk_;
  std::string folder_;
  std::string path_;
  std::unique_ptr<File> file_;  // null when the file's end cannot be trusted
  std::unique_ptr<File> witness_;
  bool may_hold_a_failed_commit_ = false;
  uint64_t last_commit_ = 0;
  uint64_t size_ = 0;
  uint64_t rewritten_size_ = 0;
};

}  // namespace lagline
