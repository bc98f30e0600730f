#pragma once

#include <set>
#include <unordered_map>

#include "plugins/input/tail/finder.h"
#include "plugins/input/tail/followed_file.h"

namespace lagline::tail {

/// Decides whether a new file comes from a rotation that tail did not see, or only has a similar name. It uses what
/// happened to the known files: whether the file at the path is still the same, and how earlier files were renamed.
/// File times are the last resort.
class RotationEvidence {
 public:
  /// Ignores files with serials after `last_known`, because the current rescan found them.
  RotationEvidence(const FollowedFiles& files, Serial last_known, const FindResult& findings);

  /// Whether a file of this origin has been rotated to such a name.
  [[nodiscard]] bool uses_scheme(const RotatedName& name) const;
  /// For a file in a folder that the last rescan listed.
  [[nodiscard]] bool is_new_rotation(const FoundFile& seen) const;
  /// For a file in a folder that was not listed before, so the file may be old.
  [[nodiscard]] bool is_later_rotation(const FoundFile& seen) const;
  /// The latest modification time among the files, as of when they were last read.
  [[nodiscard]] Instant newest() const { return newest_; }

 private:
  /// What is known of the files that were written at one path.
  struct RotationHistory {
    bool is_unchanged = false;  // the same file is still there
    Instant newest;
    std::set<std::string> schemes;
    std::set<std::string> folders;
    std::map<std::string, std::vector<int64_t>> latest_ranks;  // by scheme, of the files that have just been rotated
  };

  void add(const FollowedFile& file, const FindResult& findings);
  [[nodiscard]] const RotationHistory* history_of(const RotatedName& name) const;

  std::unordered_map<std::string, RotationHistory> histories_;  // by origin
  Instant newest_;
};

}  // namespace lagline::tail
