#pragma once

#include "plugins/input/tail/candidates.h"
#include "plugins/input/tail/rotation_evidence.h"

namespace lagline::tail {

/// Creates a checkpoint for each found file that has none. The checkpoint says where to start reading, or that the
/// file is ignored.
class NewFileTracker {
 public:
  NewFileTracker(Candidates& candidates, const FindResult& findings, const RescanContext& context)
      : candidates_(candidates), findings_(findings), context_(context) {}

  /// Returns the original paths of the rotated files that it decided to read. Throws FilesMoved.
  std::set<std::string> run() &&;

 private:
  using Opened = std::shared_ptr<const OpenFile>;

  void consider(Candidate& candidate, bool may_defer);
  void track_plain(Candidate& candidate, const Opened& opened);
  void track_compressed(Candidate& candidate, const Opened& opened);

  [[nodiscard]] bool was_there_first(const Candidate& candidate);
  [[nodiscard]] bool is_unseen_rotation(const FoundFile& seen, bool is_compressed);
  [[nodiscard]] bool is_in_new_archive(const FoundFile& seen) const;
  [[nodiscard]] std::optional<uint64_t> offset_in_pos_file(const FoundFile& seen) const;
  bool hold_back(const FoundFile& copy, uint64_t size);
  bool is_being_decompressed(const FoundFile& seen, const OpenFile& opened);
  bool is_copy_of_followed_file(const FoundFile& seen, const OpenFile& opened);
  bool is_copy_of(const FollowedFile& file, const FoundFile& seen, const OpenFile& opened);
  [[nodiscard]] bool was_read_before(const FoundFile& seen, const OpenFile& opened) const;

  void follow(Candidate& candidate, const Opened& opened, uint64_t offset);
  void ignore(Candidate& candidate, const Opened& opened, bool is_copy);
  FollowedFile& add(Candidate& candidate, const Opened& opened, Checkpoint checkpoint);
  void index(const FollowedFile& file);
  const RotationEvidence& evidence();

  Candidates& candidates_;
  const FindResult& findings_;
  const RescanContext& context_;
  std::optional<RotationEvidence> evidence_;
  std::optional<std::multimap<std::string, const FollowedFile*>> relatives_;  // by origin and by real path
  std::vector<Candidate*> deferred_;
  std::vector<Candidate*> old_in_new_archives_;
  std::map<FileId, RescanState::Copy> copies_;
  std::set<std::string> origins_;
};

}  // namespace lagline::tail
