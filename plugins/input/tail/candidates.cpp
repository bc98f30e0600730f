#include "plugins/input/tail/candidates.h"

#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr std::string_view kNoDescriptorToSpare =
    "it has to take turns for a file descriptor; raise the limit on open files, or set limit_recently_modified";

}  // namespace

std::shared_ptr<const OpenFile> Candidate::open() const {
  auto file = OpenFile::open(found_file.real_path, found_file.status.id);
  if (!file) throw FilesMoved();
  return file;
}

Position sample_of(const OpenFile& file, uint64_t size) {
  return Position::at(file, std::min(size, file.measure_until(size).size));
}

bool note_start(FollowedFile& file, const OpenFile& opened) {
  Position& start = file.checkpoint.start;
  if (file.offset() > 0 || start.offset() >= Position::kSpan) return false;
  const uint64_t before = start.offset();
  start = sample_of(opened, Position::kSpan);
  return start.offset() != before;
}

Candidates::Candidates(const FindResult& findings, const RescanContext& context) : context_(context) {
  for (const auto& [id, found_file] : findings.files) {
    by_real_path_.emplace(found_file.real_path, &by_id_.emplace(id, Candidate{found_file}).first->second);
  }
}

Candidate* Candidates::with_id(FileId id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &found->second;
}

Candidate* Candidates::at(std::string_view real_path) {
  const auto found = by_real_path_.find(real_path);
  return found == by_real_path_.end() ? nullptr : found->second;
}

void Candidates::bind(FollowedFile& file, Candidate& candidate, const std::shared_ptr<const OpenFile>& opened) {
  const FoundFile& seen = candidate.found_file;
  Checkpoint& checkpoint = file.checkpoint;
  candidate.owner = &file;
  file.missed = file.lost_its_inode = file.unlinked = false;
  file.moved_to.clear();

  bool changed = false;
  if (opened && (checkpoint.id != seen.status.id || !file.status)) {
    const std::optional<Instant> birth_time = opened->birth_time();
    changed |= std::exchange(checkpoint.birth_time, birth_time) != birth_time;
    checkpoint.compressed = opened->is_compressed();
  }
  if (opened) changed |= note_start(file, *opened);
  changed |= take_name(file, seen);
  file.backlog_end = checkpoint.compressed ? ContentSize::kUnknown : seen.status.size;
  const bool has_successor = checkpoint.origin != seen.real_path && at(checkpoint.origin) != nullptr;
  const bool superseded = is_stale(seen) || has_successor;
  if (!std::exchange(file.superseded, superseded) && superseded) file.quiet_since = context_.now;
  changed |= open_or_close(file, seen, opened);
  if (changed) save(file);
}

/// Returns false if the checkpoint did not change.
bool Candidates::take_name(FollowedFile& file, const FoundFile& seen) {
  Checkpoint& checkpoint = file.checkpoint;
  const bool is_renamed = checkpoint.real_path != seen.real_path;
  if (is_renamed && !(seen.rotated && seen.rotated->origin == checkpoint.origin)) {
    if (seen.rotated && seen.rotated->origin == checkpoint.real_path && !checkpoint.rotated) {
      checkpoint.origin = checkpoint.real_path;
    } else if (seen.is_covered) {
      checkpoint.origin = seen.origin();
    }
  }
  bool changed = is_renamed || checkpoint.id != seen.status.id;
  if (seen.is_covered) {
    if (file.reader && checkpoint.path != seen.path) context_.reporter.count_event("rotation", 1);
    changed |= checkpoint.rotated || checkpoint.path != seen.path;
    checkpoint.path = seen.path;
    checkpoint.rotated = false;
  } else {
    changed |= note_rotation(file);
  }
  checkpoint.id = seen.status.id;
  checkpoint.real_path = seen.real_path;
  return changed;
}

/// A stale file is closed only after it is fully read, and a rotated one is reopened only if it has new lines. Returns
/// false if the checkpoint did not change.
bool Candidates::open_or_close(FollowedFile& file, const FoundFile& seen,
                               const std::shared_ptr<const OpenFile>& opened) {
  Checkpoint& checkpoint = file.checkpoint;
  const uint64_t size = seen.status.size;
  const bool has_more =
      !checkpoint.ignored && (checkpoint.compressed ? size != checkpoint.finished_size : size > file.offset());
  const bool retired = checkpoint.retired ? !opened || !has_more || is_stale(seen) : is_stale(seen) && !has_more;
  if (retired) {
    file.reader.reset();
    file.status = seen.status;
  } else if (!file.reader && opened->uses_reserved_descriptor()) {
    ++left_closed_;
    report_unreadable(checkpoint.current_name(), kNoDescriptorToSpare);
  } else if (!file.reader) {
    opened->free_buffers();  // until its turn
    file.reader.emplace(LineReader(opened, context_.options.charsets), context_.options.parser->grouping());
    file.status.reset();
    file.unfinished = {};
    file.quiet_since = context_.now;
  }
  return std::exchange(checkpoint.retired, retired) != retired;
}

bool Candidates::note_rotation(FollowedFile& file) {
  if (std::exchange(file.checkpoint.rotated, true)) return false;
  file.quiet_since = context_.now;
  context_.reporter.count_event("rotation", 1);
  context_.reporter.log(LogLevel::Info, "{} was rotated or removed", printable(file.checkpoint.path));
  return true;
}

void Candidates::forget(const FollowedFile& file) const {
  context_.checkpoint_store.erase(context_.changes, file.serial);
  context_.files.erase(Serial(file.serial));
}

void Candidates::report_unreadable(const std::string& path, std::string_view cause) {
  unreadable_.emplace(path, cause);
  if (!context_.state.unreadable.emplace(path, cause).second) return;
  context_.reporter.count_event("unreadable", 1,
                                [&] { return fmt::format("cannot read {}: {}", printable(path), cause); });
}

void Candidates::save_for_next_rescan() && {
  RescanState& state = context_.state;
  state.unreadable = std::move(unreadable_);
  state.left_closed = left_closed_;
  state.note_rescan_complete(context_.files);
}

}  // namespace lagline::tail
