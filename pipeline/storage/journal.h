#pragma once

// The journal is the file of commits, with one frame per commit. A frame's first index is the commit number. Its
// payload is an empty part, and a part for each change (see parts.h): a key, a has-value byte and the value. The first
// frame holds every entry. The file is rewritten when the later frames grow larger than that.
//
// A last frame that is cut short or gone looks just like a crash in the middle of a commit. So after each commit its
// number goes into the file `committed`: preamble, number (8), the number's XXH3 (8). That file is never synced, so it
// can be behind the journal but never ahead of it, unless the journal is damaged.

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

  /// Call it before any commit(). It changes nothing on disk.
  [[nodiscard]] Replay replay();

  /// Durably records `changes` on top of `entries`. If it throws, it can be called again.
  void commit(const Entries& entries, const Changes& changes, Instant now);
  /// True if a commit has failed since the last successful one, and could still be found on disk after a crash.
  [[nodiscard]] bool may_hold_a_failed_commit() const { return may_hold_a_failed_commit_; }
  /// True if the file that it last read or wrote is no longer the one in the folder.
  [[nodiscard]] bool is_gone() const { return latest_ && !latest_->is_in_place(); }
  /// Makes the next commit write every entry to a new file.
  void request_rewrite();
  [[nodiscard]] uint64_t size() const { return size_; }
  /// Limits how much the file grows before it is rewritten.
  void limit_growth(uint64_t bytes) { most_growth_ = bytes; }

 private:
  void append(const Changes& changes, Instant now);
  void rewrite(const Entries& entries, const Changes& changes, Instant now);
  void write_draft(const std::string& path, Frame& frame, Instant now);
  [[nodiscard]] uint64_t read_commit_marker() const;
  void write_commit_marker();

  Disk& disk_;
  std::string folder_;
  std::string path_;
  std::unique_ptr<File> file_;    // null when the file's end cannot be trusted
  std::unique_ptr<File> latest_;  // the same file, kept only to detect that it was replaced
  std::unique_ptr<File> commit_marker_;
  uint64_t most_growth_ = UINT64_MAX;
  bool may_hold_a_failed_commit_ = false;
  uint64_t last_commit_ = 0;
  uint64_t size_ = 0;
  uint64_t rewritten_size_ = 0;
};

}  // namespace lagline
