#pragma once

#include <map>
#include <optional>
#include <string>

#include "pipeline/storage/frame.h"

namespace lagline {

using Entries = std::map<std::string, std::string, std::less<>>;
/// New values by key; no value erases the key.
using Changes = std::map<std::string, std::optional<std::string>>;

void apply_changes(Changes&& changes, Entries& entries);

/// The file of commits. Each frame is one commit's changes: varint count, then key, has-value byte and value for each.
/// The first frame holds every entry, and the file is written anew when later ones outgrow it.
class Journal {
 public:
  struct Replay {
    Entries entries;
    /// Damage that a crash cannot explain, because a commit follows it or none precedes it.
    std::vector<Damage> damage;
  };

  Journal(Disk& disk, const std::string& folder) : disk_(disk), folder_(folder), path_(folder + "/journal") {}

  [[nodiscard]] Replay replay() const;
  /// Keeps the present file under another name, which it returns.
  std::string set_aside(Instant now);

  /// Durably records `changes` on top of `entries`. If it throws they may or may not have been recorded, and it can
  /// be called again.
  void commit(const Entries& entries, const Changes& changes, Instant now);

 private:
  void rewrite(const Entries& entries, const Changes& changes, Instant now);

  Disk& disk_;
  std::string folder_;
  std::string path_;
  std::unique_ptr<File> file_;  // null when the file's end cannot be trusted
  uint64_t size_ = 0;
  uint64_t rewritten_size_ = 0;
};

}  // namespace lagline
