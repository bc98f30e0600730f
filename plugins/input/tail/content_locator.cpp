#include "plugins/input/tail/content_locator.h"

#include "formats/text.h"
#include "formats/units.h"

namespace lagline::tail {
namespace {

/// How much later a copy may be finished than the last write that it missed.
constexpr Duration kCopyOverlap = std::chrono::seconds(1);
constexpr Duration kTimeToRememberRemoved = std::chrono::minutes(1);

bool is_vacant(const Candidate& candidate) {
  return !candidate.is_unreadable && (candidate.owner == nullptr || candidate.owner->checkpoint.is_copy);
}

bool holds_content_of(const FollowedFile& file, const OpenFile& other) {
  const Checkpoint& checkpoint = file.checkpoint;
  const Position& fingerprint = file.fingerprint();
  // For these files the whole content is known, so a longer file with the same start is a different file.
  const bool is_whole = checkpoint.ignored ? file.offset() < kSampleSize
                                           : checkpoint.rotated && checkpoint.retired && !other.is_compressed();
  return fingerprint.fits_first_line(other) && fingerprint.fits(other) &&
         (!is_whole || other.measure_until(file.offset()).size == file.offset());
}

/// Lines written between the copy and the truncation are in neither file, but some may already have been read.
bool rewind_to_end_of(const OpenFile& copy, Checkpoint& checkpoint) {
  if (!checkpoint.position.fits_first_line(copy)) return false;
  const ContentSize extent = copy.measure_until(checkpoint.position.offset());
  const bool is_that_copy =
      copy.is_compressed() ? extent.is_complete : copy.status().modified <= checkpoint.modified + kCopyOverlap;
  if (extent.size >= checkpoint.position.offset() || !is_that_copy) return false;
  checkpoint.position = Position::at(copy, extent.size);
  return true;
}

}  // namespace

void ContentLocator::mark_missing(FollowedFile& file) {
  file.reader.reset();
  missing_.push_back(&file);
}

void ContentLocator::run() {
  if (missing_.empty()) return;
  index_places();
  std::stable_partition(missing_.begin(), missing_.end(),
                        [](const FollowedFile* file) { return !file->checkpoint.ignored; });
  bool look_again = false;
  for (FollowedFile* file : missing_) {
    if (relocate(*file)) continue;
    lost_.push_back(file);
    // The new file may have been created after the folders were listed, or be in a folder that was not listed.
    look_again |= !std::exchange(file->missed, true);
  }
  if (look_again) throw FilesMoved();
}

void ContentLocator::index_places() {
  for (auto& [id, candidate] : candidates_) {
    if (!is_vacant(candidate)) continue;
    const FoundFile& seen = candidate.found_file;
    places_.emplace(without_compression_ending(seen.real_path), &candidate);
    if (seen.rotated) places_.emplace(seen.rotated->origin, &candidate);
  }
}

std::vector<Candidate*> ContentLocator::places_to_look_for(const FollowedFile& file) {
  const Checkpoint& checkpoint = file.checkpoint;
  const std::string_view plain_path = without_compression_ending(checkpoint.real_path);
  const bool was_truncated = is_truncated(file);
  const auto may_hold_it = [&](const FoundFile& seen) {
    const bool is_same_path = seen.real_path == checkpoint.real_path;
    // Device numbers can change with a reboot.
    if (seen.status.id.inode == checkpoint.id.inode && seen.status.id != checkpoint.id) return true;
    if (file.fingerprint().offset() == 0 || (is_same_path && (!checkpoint.compressed || was_truncated))) return false;
    const bool is_plain_log = seen.is_covered && !has_compression_ending(seen.real_path);
    if (!is_plain_log || (checkpoint.compressed && seen.real_path == plain_path)) return true;
    return seen.rotated && (was_truncated || !seen.rotated->is_uncertain());
  };
  std::vector<Candidate*> places;
  for (const std::string_view path : std::set<std::string_view>{plain_path, checkpoint.origin}) {
    for (auto [each, end] = places_.equal_range(path); each != end; ++each) {
      if (is_vacant(*each->second) && may_hold_it(each->second->found_file)) places.push_back(each->second);
    }
  }
  // A compressed file whose original still exists is only a copy, and may be incomplete.
  const auto has_original = [&](const FoundFile& seen) {
    const std::string_view plain = without_compression_ending(seen.real_path);
    return plain != seen.real_path && candidates_.at(plain) != nullptr;
  };
  // A known copy may be an old backup, so it is tried first only if the fingerprint is weak. The rest go oldest first.
  const bool copies_first = file.fingerprint().offset() < Position::kSpan;
  std::ranges::sort(places, {}, [&](const Candidate* place) {
    const FoundFile& seen = place->found_file;
    const RotatedName name = seen.rotated.value_or(RotatedName());
    return std::tuple(has_original(seen), (place->owner != nullptr) != copies_first,
                      name.is_rank_sure ? name.rank : decltype(name.rank)(), seen.status.modified, name.rank,
                      seen.status.id);
  });
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

bool ContentLocator::relocate(FollowedFile& file) {
  const std::vector<Candidate*> places = places_to_look_for(file);
  const auto move_to_first = [&](const auto& fits) {
    for (Candidate* place : places) {
      candidates_.skip_if_unreadable(*place, [&] {
        const auto opened = place->open();
        if (!fits(*opened)) return;
        const bool is_finished =
            opened->is_compressed() && file.offset() > 0 && opened->measure_until(file.offset()).is_complete;
        file.checkpoint.finished_size = is_finished ? place->found_file.status.size : 0;
        move(file, *place, opened);
      });
      if (place->owner == &file) return true;
    }
    return false;
  };
  if (move_to_finished_copy(file, places)) return true;
  if (move_to_first([&](const OpenFile& other) { return holds_content_of(file, other); })) return true;
  return is_truncated(file) && !file.checkpoint.ignored && !file.checkpoint.compressed &&
         move_to_first([&](const OpenFile& other) {
           return other.status().id != file.checkpoint.id && rewind_to_end_of(other, file.checkpoint);
         });
}

/// Large files are often compressed and deleted after they were fully read. This avoids decompressing them again.
bool ContentLocator::move_to_finished_copy(FollowedFile& file, const std::vector<Candidate*>& places) {
  const Checkpoint& checkpoint = file.checkpoint;
  const bool was_read = !checkpoint.compressed && file.status && file.status->size == file.offset();
  const auto found = std::ranges::find_if(places, [&](const Candidate* place) {
    return place->owner != nullptr && without_compression_ending(place->found_file.real_path) == checkpoint.real_path;
  });
  if (!was_read || !checkpoint.retired || found == places.end()) return false;
  Candidate* copy = *found;
  candidates_.skip_if_unreadable(*copy, [&] {
    const auto opened = copy->open();
    if (!opened->is_compressed() || !checkpoint.position.fits_first_line(*opened)) return;
    file.checkpoint.finished_size = copy->found_file.status.size;
    move(file, *copy, opened);
  });
  return copy->owner == &file;
}

void ContentLocator::move(FollowedFile& file, Candidate& place, const std::shared_ptr<const OpenFile>& opened) {
  Checkpoint& checkpoint = file.checkpoint;
  const FoundFile& seen = place.found_file;
  if (is_truncated(file) && !checkpoint.rotated && !checkpoint.compressed) {
    report_truncation(file, seen.real_path);
    checkpoint.rotated = !seen.is_covered;
  }
  // An unfinished record that was written after the copy was made is no longer in any file.
  if (!file.unfinished.text.empty() && opened->measure_until(file.offset()).size <= file.offset()) {
    context_.emit_unfinished(file);
    file.unfinished = {};
  }
  if (checkpoint.ignored && seen.is_covered && !opened->is_compressed()) {
    // Its existing content is old, but anything appended from now on must be read.
    checkpoint.ignored = checkpoint.is_copy = false;
    checkpoint.position = Position::at(*opened, seen.status.size);
  }
  if (place.owner != nullptr) candidates_.forget(*std::exchange(place.owner, nullptr));
  file.status.reset();
  candidates_.bind(file, place, opened);
  candidates_.save(file);
}

void ContentLocator::give_up_lost_files(const std::set<std::string>& origins_with_new_rotations) {
  auto& removed_files = context_.state.removed_files;
  std::erase_if(removed_files,
                [&](const auto& each) { return context_.now - each.second.when > kTimeToRememberRemoved; });
  for (const FollowedFile* file : lost_) {
    const Checkpoint& checkpoint = file->checkpoint;
    if (!checkpoint.retired) {
      report_loss(*file, origins_with_new_rotations.contains(checkpoint.origin));
    } else if (!checkpoint.ignored && file->offset() > 0) {
      removed_files.emplace(checkpoint.origin, RescanState::RemovedFile{checkpoint.position, context_.now});
    }
    candidates_.forget(*file);
  }
}

/// Whether the file is still there, with other content.
bool ContentLocator::is_truncated(const FollowedFile& file) {
  const Candidate* same = candidates_.with_id(file.checkpoint.id);
  if (same == nullptr || file.lost_its_inode) return false;
  const FoundFile& seen = same->found_file;
  return seen.real_path == file.checkpoint.real_path ||
         (!has_compression_ending(seen.real_path) && seen.origin() == file.checkpoint.origin);
}

void ContentLocator::report_truncation(const FollowedFile& file, std::string_view copy) const {
  context_.reporter.count_event("truncation", 1);
  context_.reporter.log(LogLevel::Info, "{} was truncated{}", printable(file.checkpoint.path),
                        copy.empty() ? "" : "; finishing its copy " + printable(copy));
}

void ContentLocator::report_loss(const FollowedFile& file, bool may_be_in_new_rotation) {
  // An empty file cannot be recognised, so if it still exists it is now tracked as a new file. A file that was still
  // empty after its rotation has lost nothing either.
  const bool was_rotated = file.checkpoint.rotated || file.checkpoint.real_path != file.checkpoint.origin;
  if (file.fingerprint().offset() == 0 && (may_be_in_new_rotation || was_rotated)) return;
  const bool truncated = is_truncated(file);
  if (truncated) report_truncation(file, {});
  context_.emit_unfinished(file);
  const uint64_t delivered = file.offset() + file.unfinished.text.size();
  const bool knows_size = file.status && !file.checkpoint.compressed;
  if (knows_size && file.status->size <= delivered) return;
  context_.reporter.count_event("gap", 1, [&] {
    return fmt::format("{} {}, and no copy of it was found; {} after byte {} is lost",
                       printable(file.checkpoint.current_name()), truncated ? "has new content" : "is gone",
                       knows_size ? "at least " + describe_size(file.status->size - delivered) : "anything written",
                       delivered);
  });
}

}  // namespace lagline::tail
