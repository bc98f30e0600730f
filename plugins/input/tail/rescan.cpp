#include "plugins/input/tail/rescan.h"

#include <filesystem>

#include "formats/text.h"
#include "plugins/input/tail/content_locator.h"
#include "plugins/input/tail/new_file_tracker.h"

namespace lagline::tail {
namespace {

/// A finished file that was moved out of the scanned folders is remembered until this many later files have been found.
constexpr Serial kMovedFilesRemembered = 1000;

/// Whether `opened`, which has the file's id, still holds the content that its checkpoint is about.
bool is_same_content(const FollowedFile& file, const OpenFile& opened, const FileStatus& status) {
  const Checkpoint& checkpoint = file.checkpoint;
  const Position& fingerprint = file.fingerprint();
  if (opened.is_compressed() != checkpoint.compressed) return false;
  if (fingerprint.offset() > 0 && !checkpoint.compressed) return fingerprint.fits(opened);
  // Checking all of the fingerprint means decompressing as far as it goes.
  const bool is_intact = !file.lost_its_inode && (file.reader || status.size == checkpoint.finished_size);
  if (fingerprint.offset() == 0) return checkpoint.compressed ? is_intact : !file.lost_its_inode;
  return fingerprint.fits_first_line(opened) && (is_intact || fingerprint.fits(opened));
}

class Rescan : RescanContext {
 public:
  Rescan(const FindResult& findings, const RescanContext& context) : RescanContext(context), findings_(findings) {}

  void run() {
    for (const auto& [folder, cause] : findings_.unreadable) candidates_.report_unreadable(folder, cause);
    for (auto next = files.begin(); next != files.end();) recognise((next++)->second);
    if (must_list_again_) throw FilesMoved();
    for (auto& [id, candidate] : candidates_) check_for_copy(candidate);
    relocation_.run();
    relocation_.give_up_lost_files(NewFileTracker(candidates_, findings_, *this).run());
    for (const Serial serial : std::exchange(state.renamed_unseen, {})) {
      if (files.contains(serial)) report_missed_rotations(files.at(serial).checkpoint);
    }
    state.newly_renamed.clear();
    std::move(candidates_).save_for_next_rescan();
  }

 private:
  /// May erase the file, so that its path is tracked as a new file.
  void recognise(FollowedFile& file) {
    Candidate* candidate = candidates_.with_id(file.checkpoint.id);
    if (candidate == nullptr || candidate->owner != nullptr) return note_absence(file);
    const FoundFile& seen = candidate->found_file;
    Checkpoint& checkpoint = file.checkpoint;
    if (checkpoint.ignored && checkpoint.rotated && seen.is_covered && !checkpoint.compressed) {
      if (state.first_start) state.first_start->newly_covered.insert(checkpoint.id);
      return candidates_.forget(file);
    }
    if (!checkpoint.rotated && !checkpoint.ignored && !seen.is_covered && checkpoint.real_path != seen.real_path &&
        !has_known_scheme(checkpoint.origin, seen.real_path)) {
      // The next listing includes the files that are named like it.
      must_list_again_ |= state.newly_renamed.insert(file.serial).second;
      if (!file.reader) state.renamed_unseen.insert(file.serial);
    }
    const bool untouched = file.status == seen.status && checkpoint.real_path == seen.real_path;
    if (untouched && (file.reader || checkpoint.retired)) return candidates_.bind(file, *candidate, nullptr);
    candidates_.skip_if_unreadable(*candidate, [&] {
      const auto opened = file.reader ? file.reader->file() : candidate->open();
      file.lost_its_inode = !file.reader && checkpoint.birth_time && checkpoint.birth_time != opened->birth_time();
      if (is_same_content(file, *opened, seen.status)) return candidates_.bind(file, *candidate, opened);
      if (!opened->is_compressed() || checkpoint.compressed || file.offset() > 0) return relocation_.mark_missing(file);
      if (checkpoint.retired && !checkpoint.rotated && checkpoint.modified == seen.status.modified) {
        // Format version 1 had such a checkpoint for each compressed file that it left unread.
        checkpoint.ignored = true;
        checkpoint.position = sample_of(*opened);
        candidates_.bind(file, *candidate, opened);
        return candidates_.save(file);
      }
      const bool was_opened_too_early = checkpoint.real_path == seen.real_path && !file.lost_its_inode;
      was_opened_too_early ? candidates_.forget(file) : relocation_.mark_missing(file);
    });
  }

  /// Whether the file is finished and is in a folder that is not listed. `path` may later be changed to that folder.
  [[nodiscard]] bool may_be_followed_later(const FollowedFile& file) const {
    const Checkpoint& checkpoint = file.checkpoint;
    if (!checkpoint.retired || !checkpoint.rotated || checkpoint.ignored || findings_.files.contains(checkpoint.id) ||
        file.serial + kMovedFilesRemembered <= state.last_serial) {
      return false;
    }
    return checkpoint.is_in_place();
  }

  void note_absence(FollowedFile& file) {
    const std::string folder = folder_of(file.checkpoint.real_path);
    if (findings_.unreadable.contains(folder) || may_be_followed_later(file)) return;
    if (!file.reader) return relocation_.mark_missing(file);
    const OpenFile& opened = *file.reader->file();
    try {
      if (!file.checkpoint.compressed && !file.fingerprint().fits(opened)) return relocation_.mark_missing(file);
      if (note_start(file, opened)) candidates_.save(file);
    } catch (const ReadError&) {
      // Its next turn reports it.
    }
    if (!std::exchange(file.unlinked, true)) {
      file.moved_to = opened.folder();
      must_list_again_ |= !file.moved_to.empty() && file.moved_to != folder;
    }
    if (candidates_.note_rotation(file)) candidates_.save(file);
  }

  /// Counts a gap if a file beside this rotation was written between it and the current file, and is not followed.
  void report_missed_rotations(const Checkpoint& checkpoint) {
    const Candidate* rotation = candidates_.with_id(checkpoint.id);
    if (rotation == nullptr || !checkpoint.rotated) return;
    const Candidate* current = candidates_.at(checkpoint.origin);
    const Instant from = rotation->found_file.status.modified;
    const Instant until = current != nullptr ? current->found_file.status.modified : Instant::max();
    const std::string stem = stem_of(checkpoint.origin);
    const auto has_stem = [&](const std::string& path) { return name_of(path).find(stem) != std::string::npos; };
    std::error_code error;
    for (std::filesystem::directory_iterator each(folder_of(checkpoint.real_path), error), end; each != end;
         each.increment(error)) {
      const std::string& path = each->path().native();
      if (candidates_.at(path) != nullptr || has_stem(path) != has_stem(checkpoint.real_path)) continue;
      const std::optional<FileStatus> status = status_of(path);
      if (!status || status->size == 0 || status->modified < from || status->modified > until) continue;
      return reporter.count_event("gap", 1, [&] {
        return fmt::format(
            "{} was rotated to {}; {} may be a later rotation, but its name does not show it, so it is not read",
            printable(checkpoint.path), printable(checkpoint.real_path), printable(path));
      });
    }
  }

  void check_for_copy(Candidate& candidate) {
    const FoundFile& seen = candidate.found_file;
    Candidate* original = candidate.is_free() && seen.rotated ? candidates_.at(seen.rotated->origin) : nullptr;
    if (original == nullptr) return;
    candidates_.skip_if_unreadable(*original, [&] {
      const auto original_file = original->open();
      candidates_.skip_if_unreadable(candidate, [&] {
        const auto opened = candidate.open();
        // A file that is older than the original is not a copy; it only has the same start.
        candidate.is_copy = !opened->is_compressed() && opened->birth_time() >= original_file->birth_time() &&
                            Position::at(*opened, seen.status.size).fits(*original_file);
      });
      // The order matters: if a truncation just made the copy look unrelated, this check sees the truncation too.
      const FollowedFile* owner = original->owner;
      if (owner == nullptr || owner->checkpoint.compressed || owner->fingerprint().fits(*original_file)) return;
      relocation_.mark_missing(*std::exchange(original->owner, nullptr));
    });
  }

  const FindResult& findings_;
  Candidates candidates_{findings_, *this};
  ContentLocator relocation_{candidates_, *this};
  bool must_list_again_ = false;
};

}  // namespace

std::set<ArchiveFolder> archives_of(const FollowedFiles& files) {
  std::set<ArchiveFolder> archives;
  for (const auto& [serial, file] : files) {
    const Checkpoint& checkpoint = file.checkpoint;
    if (checkpoint.rotated) archives.emplace(folder_of(checkpoint.real_path), folder_of(checkpoint.origin));
  }
  return archives;
}

void RescanState::note_rescan_complete(const FollowedFiles& files) {
  last_settled_serial = last_serial;
  for (const auto& [serial, file] : files) generation = std::max(generation, file.checkpoint.generation + 1);
  archives = archives_of(files);
}

bool rescan(const FindResult& findings, const RescanContext& context) {
  try {
    Rescan(findings, context).run();
    return true;
  } catch (const FilesMoved&) {
    return false;
  }
}

}  // namespace lagline::tail
