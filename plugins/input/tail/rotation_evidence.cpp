#include "plugins/input/tail/rotation_evidence.h"

namespace lagline::tail {
namespace {

/// A file that appears without a rotation, and is this much older than what was read, is a restored old file.
constexpr Duration kOldRotationMargin = std::chrono::minutes(1);

}  // namespace

RotationEvidence::RotationEvidence(const FollowedFiles& files, Serial last_known, const FindResult& findings) {
  for (const auto& [id, seen] : findings.files) {
    if (seen.is_covered) histories_[seen.real_path];
  }
  for (const auto& [serial, file] : files) {
    if (serial <= last_known && !file.checkpoint.ignored) add(file, findings);
  }
}

void RotationEvidence::add(const FollowedFile& file, const FindResult& findings) {
  const Checkpoint& checkpoint = file.checkpoint;
  RotationHistory& history = histories_[checkpoint.origin];
  history.newest = std::max(history.newest, checkpoint.modified);
  newest_ = std::max(newest_, checkpoint.modified);
  const auto seen = file.missed ? findings.files.end() : findings.files.find(checkpoint.id);
  const bool is_in_sight = seen != findings.files.end();
  if (checkpoint.real_path == checkpoint.origin) {
    // A file of which nothing was read may have been filled and truncated meanwhile.
    history.is_unchanged |= is_in_sight && (file.offset() > 0 || seen->second.status.modified == checkpoint.modified);
    return;
  }
  history.folders.insert(folder_of(checkpoint.real_path));
  const std::string name_at_home = folder_of(checkpoint.origin) + name_of(checkpoint.real_path);
  if (without_compression_ending(name_at_home) == checkpoint.origin) history.schemes.emplace();
  if (is_in_sight && seen->second.rotated && seen->second.rotated->is_learned) {
    history.schemes.insert(seen->second.rotated->scheme);
  }
  for (const RotatedName& name : rotated_names(name_at_home)) {
    if (name.origin != checkpoint.origin) continue;
    history.schemes.insert(name.scheme);
    // Format version 1 identified an empty file only by its inode, which a later rotated file may have reused.
    if (!is_in_sight || checkpoint.retired || (file.offset() == 0 && checkpoint.generation == 0)) continue;
    std::vector<int64_t>& latest = history.latest_ranks[name.scheme];
    latest = std::max(latest, name.rank);
  }
}

const RotationEvidence::RotationHistory* RotationEvidence::history_of(const RotatedName& name) const {
  const auto found = histories_.find(name.origin);
  return found == histories_.end() ? nullptr : &found->second;
}

bool RotationEvidence::uses_scheme(const RotatedName& name) const {
  const RotationHistory* history = history_of(name);
  return history != nullptr && history->schemes.contains(name.scheme);
}

bool RotationEvidence::is_new_rotation(const FoundFile& seen) const {
  const RotatedName& name = *seen.rotated;
  const bool is_certain = name.likelihood == RotatedName::Likelihood::Certain;
  const RotationHistory* history = history_of(name);
  if (history == nullptr) return is_certain;
  if (name.is_uncertain()) return uses_scheme(name) && !history->is_unchanged;
  if (!is_certain && !uses_scheme(name)) return !history->is_unchanged && history->latest_ranks.empty();
  return !history->is_unchanged || seen.status.modified + kOldRotationMargin >= history->newest;
}

bool RotationEvidence::is_later_rotation(const FoundFile& seen) const {
  const RotatedName& name = *seen.rotated;
  const RotationHistory* history = history_of(name);
  if (history == nullptr || history->is_unchanged || history->newest == Instant() || !is_new_rotation(seen)) {
    return false;
  }
  const std::string folder = folder_of(seen.real_path);
  if (seen.is_in_other_folder() && !history->folders.contains(folder) && !is_named_like_archive(folder)) return false;
  const auto latest = history->latest_ranks.find(name.scheme);
  if (latest != history->latest_ranks.end() && name.is_rank_sure) return name.rank > latest->second;
  return seen.status.modified > history->newest;
}

}  // namespace lagline::tail
