#pragma once

#include "plugins/input/tail/candidates.h"

namespace lagline::tail {

/// Finds content that is no longer where its checkpoint says: in a copy, in a compressed file, or on another device.
class ContentLocator {
 public:
  ContentLocator(Candidates& candidates, const RescanContext& context) : candidates_(candidates), context_(context) {}

  void mark_missing(FollowedFile& file);
  /// Points each missing file at its new location. Throws FilesMoved the first time that a file is not found.
  void run();
  /// Reports and forgets the files that were not found. The argument lists the origins for which this rescan found new
  /// rotated files to read.
  void give_up_lost_files(const std::set<std::string>& origins_with_new_rotations);

 private:
  void index_places();
  std::vector<Candidate*> places_to_look_for(const FollowedFile& file);
  bool relocate(FollowedFile& file);
  bool move_to_finished_copy(FollowedFile& file, const std::vector<Candidate*>& places);
  void move(FollowedFile& file, Candidate& place, const std::shared_ptr<const OpenFile>& opened);
  bool is_truncated(const FollowedFile& file);
  void report_truncation(const FollowedFile& file, std::string_view copy) const;
  void report_loss(const FollowedFile& file, bool may_be_in_new_rotation);

  Candidates& candidates_;
  const RescanContext& context_;
  std::vector<FollowedFile*> missing_;
  std::vector<FollowedFile*> lost_;
  std::multimap<std::string_view, Candidate*> places_;  // by each real path that their content may have had
};

}  // namespace lagline::tail
