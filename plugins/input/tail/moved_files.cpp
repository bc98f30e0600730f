#include "plugins/input/tail/moved_files.h"

#include "pipeline/os/glob.h"

namespace lagline::tail {
namespace {

/// With more missing files than this, a file's content is compared only with those that had its name.
constexpr size_t kMaxContentComparisons = 64;

bool is_file_of(const Checkpoint& checkpoint, const FoundFile& seen, const OpenFile& opened) {
  const Position& fingerprint = checkpoint.position.offset() == 0 ? checkpoint.start : checkpoint.position;
  if (fingerprint.offset() > 0) {
    return fingerprint.fits_first_line(opened) && (checkpoint.compressed || fingerprint.fits(opened));
  }
  return checkpoint.id == seen.status.id && (!checkpoint.birth_time || checkpoint.birth_time == opened.birth_time());
}

}  // namespace

void MovedFiles::add_if_moved(Checkpoint& checkpoint, SavedState& state) {
  // If it was moved while lagline ran, it was treated as rotated.
  if (checkpoint.is_in_place() && (!checkpoint.rotated || checkpoint.ignored)) return;
  Missing& missing = by_id_.emplace(checkpoint.id, Missing{&checkpoint, &state})->second;
  if (!checkpoint.rotated && !checkpoint.ignored && !checkpoint.compressed) {
    current_by_name_.emplace(name_of(checkpoint.real_path), &missing);
  }
}

void MovedFiles::find_among(const PathPatterns& patterns) {
  if (by_id_.empty()) return;
  const FindResult findings = find_files(patterns, {});
  // Match by inode first, so that a file is not confused with another that has the same start.
  std::set<FileId> identified;
  for (const bool by_inode : {true, false}) {
    for (const auto& [id, seen] : findings.files) {
      if (identified.contains(id)) continue;
      const std::vector<Missing*> candidates = by_inode ? with_id(id) : with_any_id(seen);
      try {
        const auto opened = candidates.empty() ? nullptr : OpenFile::open(seen.real_path, id);
        for (Missing* missing : candidates) {
          if (!opened || !is_file_of(*missing->checkpoint, seen, *opened)) continue;
          rename(*missing, seen, *opened);
          identified.insert(id);
        }
      } catch (const ReadError&) {
        // The first rescan reports it.
      }
    }
  }
  rename_rotations();
}

/// Rotated files that were not moved, including spooled ones, still belong to the moved log.
void MovedFiles::rename_rotations() {
  for (const auto& [state, by_old_origin] : std::exchange(renamed_, {})) {
    for (auto& [serial, checkpoint] : state->checkpoints) {
      const auto moved = by_old_origin.find(checkpoint.origin);
      if (!checkpoint.rotated || moved == by_old_origin.end()) continue;
      checkpoint.path = moved->second->path;
      checkpoint.origin = moved->second->origin;
    }
  }
}

std::vector<MovedFiles::Missing*> MovedFiles::with_id(FileId id) {
  std::vector<Missing*> found;
  for (auto [each, end] = by_id_.equal_range(id); each != end; ++each) {
    if (!each->second.is_found) found.push_back(&each->second);
  }
  return found;
}

/// A move to another file system changes the inode.
std::vector<MovedFiles::Missing*> MovedFiles::with_any_id(const FoundFile& seen) {
  auto [each, end] = current_by_name_.size() <= kMaxContentComparisons
                         ? std::pair(current_by_name_.begin(), current_by_name_.end())
                         : current_by_name_.equal_range(name_of(seen.origin()));
  std::vector<Missing*> found;
  for (; each != end && found.size() < kMaxContentComparisons; ++each) {
    if (!each->second->is_found) found.push_back(each->second);
  }
  return found;
}

void MovedFiles::rename(Missing& missing, const FoundFile& seen, const OpenFile& opened) {
  Checkpoint& checkpoint = *missing.checkpoint;
  missing.is_found = true;
  const bool was_current = !checkpoint.rotated;
  renamed_[missing.state].emplace(checkpoint.origin, &checkpoint);
  checkpoint.path = seen.path;
  checkpoint.origin = seen.origin();
  // If it has also been rotated, the first rescan finds that out as usual.
  checkpoint.real_path = was_current && !seen.is_covered ? checkpoint.origin : seen.real_path;
  if (opened.is_compressed() == checkpoint.compressed) {
    checkpoint.id = seen.status.id;
    checkpoint.birth_time = opened.birth_time();
  }
  // The files after it were written since the last run, so they are read from their start.
  if (was_current && !seen.is_covered)
    missing.state->history.followed.push_back({PathMatcher({{escape_glob(seen.path)}, {}}), {}});
}

}  // namespace lagline::tail
