#pragma once

#include <memory>
#include <string>

#include "formats/record.h"
#include "pipeline/os/descriptor.h"
#include "plugins/input/systemd/matches.h"

struct sd_journal;

namespace lagline::systemd {

/// The journal files of one folder, read in order through libsystemd. Its methods throw Error.
class JournalReader {
 public:
  /// What became of the entry that a cursor names.
  enum class Seek {
    Found,
    Deleted,  // reading goes on with the entries after it
    Foreign,  // it has no place among these entries, so reading starts at the first
  };

  explicit JournalReader(std::string folder);

  /// The cursor of the newest entry; empty if there is none.
  std::string last_cursor();
  /// Has next() give the matching entries after `cursor`, or all of them if it is empty. Call it once.
  Seek start_after(const std::string& cursor, const Matches& matches);

  /// Takes note of new and rotated files.
  void refresh();
  /// Readable when there is a reason to refresh(); or -1 if the system cannot watch the folder.
  [[nodiscard]] int descriptor() const { return changes_; }
  /// True if it would miss new files, because it cannot watch the folder or that has been replaced.
  [[nodiscard]] bool is_stale() const;

  /// Moves to the next entry, if there is one.
  bool next();
  [[nodiscard]] std::string cursor() const;
  /// When journald received the entry.
  [[nodiscard]] Instant time() const;
  /// Adds the entry's fields, and returns how many it left out for their size.
  size_t read_fields(Record& record) const;

 private:
  Seek look_for(const std::string& cursor);

  std::string folder_;
  Descriptor opened_folder_;  // held, so that a new folder cannot get its inode
  std::unique_ptr<sd_journal, void (*)(sd_journal*)> journal_;
  int changes_ = -1;
  std::string already_read_;  // the cursor that was sought, until next() has passed it
};

/// Why the files that are being written in `folder` cannot be read, a sentence each. libsystemd skips them in silence.
std::vector<std::string> faults_of_journal_files(const std::string& folder);

}  // namespace lagline::systemd
