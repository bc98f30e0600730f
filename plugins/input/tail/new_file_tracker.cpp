#include "plugins/input/tail/new_file_tracker.h"

#include "formats/text.h"

namespace lagline::tail {
namespace {

/// How long after a copy is complete its original may still be truncated; logrotate syncs the copy in between.
constexpr Duration kMaxCopyWait = std::chrono::seconds(30);

/// Detects binary content, such as a tar file. Leading zeros do not count: they are the hole left by a truncation.
bool is_binary(const OpenFile& file, const Charsets& charsets) {
  std::array<char, Position::kSpan> buffer;
  const std::string_view start = file.read(0, buffer);
  return charsets.of(file).unit_size() == 1 &&
         start.find('\0', start.find_first_not_of('\0')) != std::string_view::npos;
}

/// Two rotations with different stamps are two files, even if they hold the same lines.
bool are_different_rotations(const FoundFile& one, const FoundFile& other) {
  return one.rotated && other.rotated && one.rotated->scheme == other.rotated->scheme &&
         one.rotated->rank != other.rotated->rank;
}

}  // namespace

std::set<std::string> NewFileTracker::run() && {
  // Uncompressed rotated files come first, so that their compressed copies are recognised as copies. Current files come
  // last, because once one has a checkpoint, nothing shows that its path was rotated.
  for (auto& [id, candidate] : candidates_) {
    const FoundFile& seen = candidate.found_file;
    if (!seen.is_covered || seen.rotated || has_compression_ending(seen.real_path)) consider(candidate, true);
  }
  for (Candidate* candidate : deferred_) {
    const FoundFile& seen = candidate->found_file;
    Candidate* plain =
        has_compression_ending(seen.real_path) ? candidates_.at(without_compression_ending(seen.real_path)) : nullptr;
    if (plain != nullptr && plain->found_file.is_covered && !plain->found_file.rotated) consider(*plain, false);
    consider(*candidate, false);
  }
  for (auto& [id, candidate] : candidates_) {
    const FoundFile& seen = candidate.found_file;
    if (seen.is_covered && !seen.rotated && !has_compression_ending(seen.real_path)) consider(candidate, false);
  }

  // A folder is watched only once a rotation has gone there. From then on, every file in it needs a checkpoint.
  const std::set<ArchiveFolder> in_use =
      old_in_new_archives_.empty() ? std::set<ArchiveFolder>() : archives_of(context_.files);
  for (Candidate* old : old_in_new_archives_) {
    if (!in_use.contains({folder_of(old->found_file.real_path), folder_of(old->found_file.origin())})) continue;
    candidates_.skip_if_unreadable(*old, [&] { ignore(*old, old->open(), false); });
  }
  context_.state.copies = std::move(copies_);
  return std::move(origins_);
}

void NewFileTracker::consider(Candidate& candidate, bool may_defer) {
  const FoundFile& seen = candidate.found_file;
  if (!candidate.is_free() || seen.path.empty()) return;
  // It is too early to tell what kind of file this is.
  const uint64_t size = seen.status.size;
  const bool is_too_short =
      has_compression_ending(seen.real_path) ? size < kLongestMagic : size == 0 && !seen.is_covered;
  if (is_too_short && !offset_in_pos_file(seen) && hold_back(seen, size)) return;
  candidates_.skip_if_unreadable(candidate, [&] {
    const Opened opened = candidate.open();
    if (!opened->is_compressed()) return track_plain(candidate, opened);
    if (may_defer) return deferred_.push_back(&candidate);
    track_compressed(candidate, opened);
  });
}

void NewFileTracker::track_plain(Candidate& candidate, const Opened& opened) {
  const FoundFile& seen = candidate.found_file;
  const uint64_t size = seen.status.size;
  if (was_there_first(candidate)) {
    const FirstStart& first_start = *context_.state.first_start;
    if (const std::optional<uint64_t> offset = offset_in_pos_file(seen)) {
      return follow(candidate, opened, *offset <= size ? *offset : 0);
    }
    if (seen.is_covered) {
      const bool from_head = first_start.read_from_head || first_start.pos_file.contains(seen.path);
      return follow(candidate, opened,
                    from_head ? 0 : start_of_unfinished_line(*opened, size, context_.options.charsets));
    }
  } else {
    const bool is_own_file =
        seen.is_covered && seen.rotated && seen.rotated->is_uncertain() && !evidence().uses_scheme(*seen.rotated);
    const bool is_copy = (candidate.is_copy && !is_own_file) || is_being_decompressed(seen, *opened);
    if (is_copy && hold_back(seen, size)) return;
    if (seen.is_covered) return follow(candidate, opened, 0);
    if (is_copy) return ignore(candidate, opened, true);
    if (is_unseen_rotation(seen, false)) return follow(candidate, opened, 0);
  }
  if (is_in_new_archive(seen)) return old_in_new_archives_.push_back(&candidate);
  // Its writer may not have switched to the new file yet.
  const bool may_grow = seen.rotated && seen.rotated->likelihood == RotatedName::Likelihood::Certain;
  may_grow ? follow(candidate, opened, size) : ignore(candidate, opened, false);
}

void NewFileTracker::track_compressed(Candidate& candidate, const Opened& opened) {
  const FoundFile& seen = candidate.found_file;
  const ContentSize extent = opened->measure_until(Position::kSpan);
  if (extent.size < Position::kSpan && !extent.is_complete && extent.damage.empty()) {
    // It is still too short to tell which file it is a copy of.
    const bool has_original =
        has_compression_ending(seen.real_path) && status_of(std::string(without_compression_ending(seen.real_path)));
    if (hold_back(seen, has_original ? 0 : seen.status.size)) return;
  }
  if (is_copy_of_followed_file(seen, *opened)) return ignore(candidate, opened, true);

  const std::optional<FirstStart>& first_start = context_.state.first_start;
  bool is_wanted = seen.is_covered;
  if (was_there_first(candidate)) {
    is_wanted &= first_start->read_from_head;
  } else if (seen.was_covered) {
    is_wanted = !first_start || first_start->knows_all_rotations || seen.status.modified > evidence().newest();
  } else if (!seen.is_covered) {
    is_wanted = is_unseen_rotation(seen, true);
  }
  if (!is_wanted && is_in_new_archive(seen)) return old_in_new_archives_.push_back(&candidate);
  if (!is_wanted || was_read_before(seen, *opened)) return ignore(candidate, opened, false);
  if (!is_binary(*opened, context_.options.charsets)) return follow(candidate, opened, 0);
  context_.reporter.count_event("not_text", 1, [&] {
    return fmt::format("cannot read {}: it is compressed, and what it holds is not text", printable(seen.real_path));
  });
  ignore(candidate, opened, false);
}

/// Whether the file existed before its path was first followed.
bool NewFileTracker::was_there_first(const Candidate& candidate) {
  const FoundFile& seen = candidate.found_file;
  const std::optional<FirstStart>& first_start = context_.state.first_start;
  if (!first_start) return false;
  const std::vector<Coverage>& before = first_start->followed_before;
  const bool is_own_file = seen.is_covered || seen.was_covered;
  const std::string real_path(seen.was_covered ? without_compression_ending(seen.real_path) : seen.real_path);
  if (is_own_file && any_covers(before, seen.path, real_path)) return false;
  if (!seen.rotated || !any_covers(before, seen.origin_path, seen.rotated->origin)) return true;
  // `path` was changed to include the rotations of a file that was followed before.
  return is_own_file && (first_start->newly_covered.contains(seen.status.id) ||
                         !(candidate.is_copy || is_unseen_rotation(seen, has_compression_ending(seen.real_path))));
}

bool NewFileTracker::is_unseen_rotation(const FoundFile& seen, bool is_compressed) {
  if (!seen.rotated) return false;
  // Old files with such a name were not found before the scheme was learned.
  if (seen.rotated->is_learned) return evidence().is_later_rotation(seen);
  const std::optional<FirstStart>& first_start = context_.state.first_start;
  const bool would_be_known =
      !first_start || first_start->knows_all_rotations ||
      (!is_compressed && !seen.is_in_other_folder() && seen.rotated->likelihood == RotatedName::Likelihood::Certain);
  return would_be_known && !is_in_new_archive(seen) ? evidence().is_new_rotation(seen)
                                                    : evidence().is_later_rotation(seen);
}

bool NewFileTracker::is_in_new_archive(const FoundFile& seen) const {
  if (!seen.is_in_other_folder()) return false;
  const ArchiveFolder archive(folder_of(seen.real_path), folder_of(seen.rotated->origin));
  return !is_usual_archive(archive.first, archive.second) && !context_.state.archives.contains(archive);
}

std::optional<uint64_t> NewFileTracker::offset_in_pos_file(const FoundFile& seen) const {
  if (!context_.state.first_start) return std::nullopt;
  std::optional<uint64_t> offset;
  for (const std::string& path : {seen.origin_path, seen.path}) {
    for (auto [line, end] = context_.state.first_start->pos_file.equal_range(path); line != end; ++line) {
      if (line->second.inode == seen.status.id.inode) offset = line->second.offset;
    }
  }
  return offset;
}

/// Whether to skip, for now, a file that may be a copy. If its original is truncated or deleted, reading continues in
/// the copy at the original's offset. With a `size` of 0, the wait has no time limit.
bool NewFileTracker::hold_back(const FoundFile& copy, uint64_t size) {
  const auto& before = context_.state.copies;
  const auto earlier = before.find(copy.status.id);
  const bool unchanged = earlier != before.end() && earlier->second.size == size;
  const Instant since = unchanged ? earlier->second.unchanged_since : context_.now;
  if (size > 0 && (context_.now - since >= kMaxCopyWait || (context_.is_last && copy.is_covered))) return false;
  copies_[copy.status.id] = {size, since};
  return true;
}

/// For example by gunzip, which deletes the compressed file when it has finished.
bool NewFileTracker::is_being_decompressed(const FoundFile& seen, const OpenFile& opened) {
  for (const std::string_view ending : kCompressionEndings) {
    const Candidate* compressed = candidates_.at(std::string(seen.real_path).append(ending));
    if (compressed == nullptr || compressed->owner == nullptr || !compressed->owner->checkpoint.compressed) continue;
    if (seen.status.size == 0 ? seen.rotated.has_value() : sample_of(opened).fits(*compressed->open())) return true;
  }
  return false;
}

bool NewFileTracker::is_copy_of_followed_file(const FoundFile& seen, const OpenFile& opened) {
  if (!relatives_) {
    relatives_.emplace();
    for (const auto& [serial, file] : context_.files) index(file);
  }
  std::set<std::string> paths{std::string(without_compression_ending(seen.real_path))};
  if (seen.rotated) paths.insert(seen.rotated->origin);
  for (const std::string& path : paths) {
    for (auto [each, end] = relatives_->equal_range(path); each != end; ++each) {
      if (is_copy_of(*each->second, seen, opened)) return true;
    }
  }
  return false;
}

bool NewFileTracker::is_copy_of(const FollowedFile& file, const FoundFile& seen, const OpenFile& opened) {
  if (file.missed || file.checkpoint.is_copy || !file.fingerprint().fits_first_line(opened)) return false;
  const Candidate* place = candidates_.with_id(file.checkpoint.id);
  if (place != nullptr && place->owner != &file) place = nullptr;
  if (place == nullptr && !file.reader) return false;
  const ContentSize extent = opened.measure_until(kSampleSize);
  const Position sample = sample_of(opened);
  // A compressed file that is being read must keep its cursors.
  const Opened original =
      file.reader && (place == nullptr || !file.checkpoint.compressed) ? file.reader->file() : place->open();
  if (sample.offset() == 0 || !sample.fits(*original)) return false;
  const bool is_current =
      place != nullptr && file.checkpoint.real_path == file.checkpoint.origin && !file.checkpoint.rotated;
  if (place != nullptr && are_different_rotations(seen, place->found_file)) return false;
  // Only the current file can have grown since it was compressed.
  return !extent.is_complete || is_current || original->measure_until(extent.size).size == extent.size;
}

bool NewFileTracker::was_read_before(const FoundFile& seen, const OpenFile& opened) const {
  const auto [first, last] = context_.state.removed_files.equal_range(seen.origin());
  return std::any_of(first, last, [&](const auto& each) {
    const Position& end = each.second.end;
    return end.fits_first_line(opened) && end.fits(opened) && opened.measure_until(end.offset()).size == end.offset();
  });
}

void NewFileTracker::follow(Candidate& candidate, const Opened& opened, uint64_t offset) {
  const FoundFile& seen = candidate.found_file;
  const bool is_done = !opened->is_compressed() && offset == seen.status.size;
  const FollowedFile& file = add(
      candidate, opened,
      {.position = Position::at(*opened, offset), .retired = seen.is_covered ? candidates_.is_stale(seen) : is_done});
  if (!file.reader) return;
  if (seen.real_path != file.checkpoint.origin) origins_.insert(file.checkpoint.origin);
  context_.reporter.log(LogLevel::Info, "following {} from byte {}", printable(file.checkpoint.current_name()), offset);
}

void NewFileTracker::ignore(Candidate& candidate, const Opened& opened, bool is_copy) {
  const uint64_t size = opened->is_compressed() ? candidate.found_file.status.size : 0;
  add(candidate, opened,
      {.position = sample_of(*opened), .retired = true, .finished_size = size, .ignored = true, .is_copy = is_copy});
  if (is_copy || context_.state.first_start) return;
  context_.reporter.log(LogLevel::Info, "skipping {}, which is no new rotation of {}",
                        printable(candidate.found_file.real_path), printable(candidate.found_file.path));
}

FollowedFile& NewFileTracker::add(Candidate& candidate, const Opened& opened, Checkpoint checkpoint) {
  const FoundFile& seen = candidate.found_file;
  checkpoint.path = seen.path;
  checkpoint.real_path = seen.real_path;
  const bool is_proven = seen.rotated && seen.rotated->is_uncertain() && evidence().uses_scheme(*seen.rotated);
  checkpoint.origin = is_proven ? seen.rotated->origin : seen.origin();
  checkpoint.modified = seen.status.modified;
  checkpoint.rotated = !seen.is_covered;
  const Serial serial = ++context_.state.last_serial;
  // Rotations that are found together are ordered by their names, and so are daily files.
  const std::vector<RotatedName> names = rotated_names(seen.real_path);
  const bool is_current = seen.real_path == checkpoint.origin && (names.empty() || !names.front().is_dated);
  checkpoint.generation = context_.state.generation + (is_current ? 1 : 0);
  FollowedFile& file = context_.files[serial] = {serial, std::move(checkpoint)};
  candidates_.bind(file, candidate, opened);
  if (relatives_) index(file);
  return file;
}

void NewFileTracker::index(const FollowedFile& file) {
  const Checkpoint& checkpoint = file.checkpoint;
  relatives_->emplace(checkpoint.origin, &file);
  if (checkpoint.real_path != checkpoint.origin)
    relatives_->emplace(without_compression_ending(checkpoint.real_path), &file);
}

const RotationEvidence& NewFileTracker::evidence() {
  if (!evidence_) evidence_.emplace(context_.files, context_.state.last_settled_serial, findings_);
  return *evidence_;
}

}  // namespace lagline::tail
