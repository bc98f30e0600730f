#include "plugins/input/tail/survey.h"

#include <unordered_map>

#include "formats/text.h"
#include "formats/units.h"

namespace lagline::tail {
namespace {

using namespace std::chrono_literals;

/// How long after a copy is complete its original may still be truncated; logrotate syncs the copy in between.
constexpr Duration kCopyPatience = 30s;
/// A rotation that is this much older than its path's followed files is an old one come back, as from gunzip.
constexpr Duration kOldRotationMargin = 1min;
/// How much later than the last write that it missed a copy may be finished.
constexpr Duration kCopyOverlap = 1s;

constexpr std::string_view kNoDescriptorToSpare =
    "it has to take turns for a file descriptor; raise the limit on open files, or set limit_recently_modified";

/// Thrown where a name no longer leads to the file that was seen under it.
struct FilesMoved {};

struct Candidate {
  const Sighting& sighting;
  FollowedFile* owner = nullptr;
  bool is_copy = false;
  bool is_unreadable = false;

  [[nodiscard]] bool is_free() const { return owner == nullptr && !is_unreadable; }
};

class Survey : SurveyContext {
 public:
  Survey(const Findings& findings, const SurveyContext& context) : SurveyContext(context), findings_(findings) {
    for (const auto& [id, sighting] : findings.files) {
      Candidate& candidate = candidates_.emplace(id, Candidate{sighting}).first->second;
      by_real_path_.emplace(sighting.real_path, &candidate);
      if (sighting.rotated) by_origin_.emplace(sighting.rotated->origin, &candidate);
    }
  }

  void run() {
    for (const auto& [folder, cause] : findings_.unreadable) report_unreadable(folder, cause);
    for (auto& [serial, file] : files) recognise(file);
    for (auto& [id, candidate] : candidates_) check_for_copy(candidate);
    relocate_displaced_files();
    for (auto& [id, candidate] : candidates_) {
      if (candidate.is_free()) guarded(candidate, [this, &each = candidate] { adopt(each); });
    }
    memory.copies = std::move(copies_);
    memory.unreadable = std::move(unreadable_);
    memory.left_closed = left_closed_;
  }

 private:
  void recognise(FollowedFile& file) {
    const auto found = candidates_.find(file.bookmark.id);
    if (found == candidates_.end() || found->second.owner != nullptr) {
      if (findings_.unreadable.contains(folder_of(file.bookmark.real_path))) return;
      if (!file.reader) return displace(file);
      file.unlinked = true;
      if (note_rotation(file)) save(file);
      return;
    }
    Candidate& candidate = found->second;
    const Sighting& seen = candidate.sighting;
    const bool untouched = file.status == seen.status && file.bookmark.real_path == seen.real_path;
    if (untouched && (file.reader || file.bookmark.retired)) return bind(file, candidate, nullptr);
    guarded(candidate, [&] {
      const auto opened = file.reader ? file.reader->file() : open(seen);
      file.fingerprint().fits(*opened) ? bind(file, candidate, opened) : displace(file);
    });
  }

  void displace(FollowedFile& file) {
    file.reader.reset();
    displaced_.push_back(&file);
  }

  void check_for_copy(Candidate& candidate) {
    const Sighting& seen = candidate.sighting;
    const auto found =
        candidate.is_free() && seen.rotated ? by_real_path_.find(seen.rotated->origin) : by_real_path_.end();
    if (found == by_real_path_.end() || !(seen.is_covered || seen.rotated->is_certain || found->second->owner)) return;
    Candidate& original = *found->second;
    guarded(original, [&] {
      const auto original_file = open(original.sighting);
      guarded(candidate, [&] { candidate.is_copy = Position::at(*open(seen), seen.status.size).fits(*original_file); });
      // In this order: if a truncation made the copy look unrelated just now, this sees the truncation too.
      if (original.owner == nullptr || original.owner->fingerprint().fits(*original_file)) return;
      displace(*std::exchange(original.owner, nullptr));
    });
  }

  void relocate_displaced_files() {
    if (displaced_.empty()) return;
    note_newest_files();
    std::vector<FollowedFile*> lost;
    bool look_again = false;
    for (FollowedFile* file : displaced_) {
      if (relocate(*file)) continue;
      lost.push_back(file);
      // Its new place may have come about after the folders were listed.
      look_again |= !std::exchange(file->missed, true);
    }
    if (look_again) throw FilesMoved();
    for (FollowedFile* file : lost) {
      report_loss(*file);
      ledger.erase(changes, file->serial);
      files.erase(Serial(file->serial));
    }
  }

  bool relocate(FollowedFile& file) {
    Bookmark& bookmark = file.bookmark;
    const bool was_truncated = is_truncated(file);
    const std::vector<Candidate*> places = places_to_look_for(file);
    const auto move_to_first = [&](const auto& fits) {
      for (Candidate* candidate : places) {
        guarded(*candidate, [&] {
          const auto opened = open(candidate->sighting);
          if (!fits(*opened)) return;
          if (was_truncated) report_truncation(file, candidate->sighting.real_path);
          bookmark.rotated |= was_truncated && !candidate->sighting.is_covered;
          file.status.reset();
          bind(file, *candidate, opened);
          save(file);
        });
        if (candidate->owner == &file) return true;
      }
      return false;
    };
    return move_to_first([&](const OpenFile& other) { return file.fingerprint().fits(other); }) ||
           (was_truncated && move_to_first([&](const OpenFile& other) { return rewind_to_end_of(other, bookmark); }));
  }

  /// Lines written between a copy and the truncation are in no file any more, but some may have been read in time.
  static bool rewind_to_end_of(const OpenFile& copy, Bookmark& bookmark) {
    const FileStatus status = copy.status();
    if (status.size >= bookmark.position.offset() || status.modified > bookmark.modified + kCopyOverlap ||
        !bookmark.position.fits_first_line(copy)) {
      return false;
    }
    bookmark.position = Position::at(copy, status.size);
    return true;
  }

  /// Oldest first.
  std::vector<Candidate*> places_to_look_for(const FollowedFile& file) {
    const Bookmark& bookmark = file.bookmark;
    const bool may_be_copied = file.fingerprint().offset() > 0 && !(bookmark.rotated && bookmark.retired);
    std::vector<Candidate*> places;
    const auto consider = [&](Candidate* candidate, bool is_rotation) {
      const FileId id = candidate->sighting.status.id;
      // Device numbers can change with a reboot.
      const bool same_inode = id.inode == bookmark.id.inode;
      if (candidate->is_free() && id != bookmark.id && (same_inode || (is_rotation && may_be_copied))) {
        places.push_back(candidate);
      }
    };
    const std::string origin = origin_of(bookmark.real_path);
    if (const auto same = by_real_path_.find(bookmark.real_path); same != by_real_path_.end()) {
      consider(same->second, false);
    }
    for (auto [each, end] = by_origin_.equal_range(origin); each != end; ++each) consider(each->second, true);
    std::ranges::sort(places, {}, [](const Candidate* candidate) {
      const Sighting& seen = candidate->sighting;
      return std::pair(seen.status.modified, seen.rotated ? seen.rotated->rank : 0);
    });
    return places;
  }

  void adopt(Candidate& candidate) {
    const Sighting& seen = candidate.sighting;
    const std::optional<FirstStart>& first_start = memory.first_start;
    const bool was_there_first = first_start && !first_start->followed_before.covers(seen.path);
    const std::optional<uint64_t> inherited = was_there_first ? offset_in_pos_file(seen) : std::nullopt;
    if (!seen.is_covered && !inherited && (seen.path.empty() || !seen.rotated->is_certain)) return;
    if (!was_there_first && candidate.is_copy && hold_back(seen)) return;

    const auto opened = open(seen);
    uint64_t offset = 0;
    if (inherited) {
      offset = *inherited <= seen.status.size ? *inherited : 0;
    } else if (!seen.is_covered) {
      if (was_there_first || candidate.is_copy || is_old_rotation(seen)) offset = seen.status.size;
    } else if (was_there_first && !first_start->read_from_head && !first_start->pos_file.contains(seen.path)) {
      offset = start_of_unfinished_line(*opened, seen.status.size, options.charsets);
    }
    const Bookmark bookmark{.path = seen.path,
                            .position = Position::at(*opened, offset),
                            .modified = seen.status.modified,
                            .rotated = !seen.is_covered,
                            .retired = seen.is_covered ? is_stale(seen) : offset == seen.status.size};
    const Serial serial = ++memory.last_serial;
    FollowedFile& file = files[serial] = {serial, bookmark};
    bind(file, candidate, opened);
    if (file.reader) {
      reporter.log(LogLevel::Info, "following {} from byte {}", printable(file.bookmark.current_name()), offset);
    }
  }

  [[nodiscard]] std::optional<uint64_t> offset_in_pos_file(const Sighting& seen) const {
    std::optional<uint64_t> offset;
    for (const std::string& path : {origin_of(seen.path), seen.path}) {
      for (auto [line, end] = memory.first_start->pos_file.equal_range(path); line != end; ++line) {
        if (line->second.inode == seen.status.id.inode) offset = line->second.offset;
      }
    }
    return offset;
  }

  /// Whether to leave a copy alone for now. If its original is truncated, it is read from where that had got to.
  bool hold_back(const Sighting& copy) {
    const auto earlier = memory.copies.find(copy.status.id);
    const bool unchanged = earlier != memory.copies.end() && earlier->second.size == copy.status.size;
    const Instant since = unchanged ? earlier->second.unchanged_since : now;
    if (copy.status.size > 0 && (now - since >= kCopyPatience || (is_last && copy.is_covered))) return false;
    copies_[copy.status.id] = {copy.status.size, since};
    return true;
  }

  bool is_old_rotation(const Sighting& seen) {
    note_newest_files();
    const auto newest = newest_->find(seen.rotated->origin);
    if (newest == newest_->end() || seen.status.modified + kOldRotationMargin >= newest->second) return false;
    reporter.log(LogLevel::Info, "skipping {}, which is older than what was already read", printable(seen.real_path));
    return true;
  }

  /// Must first run before this survey adds or erases a bookmark. Only reading moves a bookmark's time on.
  void note_newest_files() {
    if (newest_) return;
    newest_.emplace();
    for (const auto& [serial, file] : files) {
      if (serial > last_serial_before_) break;
      Instant& newest = (*newest_)[origin_of(file.bookmark.real_path)];
      newest = std::max(newest, file.bookmark.modified);
    }
  }

  /// Makes `candidate` the place of `file`, and opens or closes the file to suit. `opened` may be null if the file is
  /// untouched, and open or retired.
  void bind(FollowedFile& file, Candidate& candidate, const std::shared_ptr<const OpenFile>& opened) {
    const Sighting& seen = candidate.sighting;
    Bookmark& bookmark = file.bookmark;
    candidate.owner = &file;
    file.missed = file.unlinked = false;
    file.backlog_end = seen.status.size;

    bool changed = bookmark.id != seen.status.id || bookmark.real_path != seen.real_path;
    if (seen.is_covered) {
      if (file.reader && bookmark.path != seen.path) reporter.count_event("rotation", 1);
      changed |= bookmark.rotated || bookmark.path != seen.path;
      bookmark.path = seen.path;
      bookmark.rotated = false;
    } else {
      changed |= note_rotation(file);
    }
    bookmark.id = seen.status.id;
    bookmark.real_path = seen.real_path;
    const bool left_behind = is_stale(seen) || (seen.rotated && by_real_path_.contains(seen.rotated->origin));
    if (!std::exchange(file.left_behind, left_behind) && left_behind) file.quiet_since = now;

    // A stale file is closed only once it is read, and a rotated one opened again only for more lines.
    const bool has_more = seen.status.size > file.offset();
    const bool retired = bookmark.retired ? !opened || !has_more || is_stale(seen) : is_stale(seen) && !has_more;
    changed |= std::exchange(bookmark.retired, retired) != retired;
    if (retired) {
      file.reader.reset();
      file.status = seen.status;
    } else if (!file.reader && opened->draws_on_reserve()) {
      ++left_closed_;
      report_unreadable(bookmark.current_name(), kNoDescriptorToSpare);
    } else if (!file.reader) {
      file.reader.emplace(LineReader(opened, options.charsets), options.parser->grouping());
      file.status.reset();
      file.quiet_since = now;
    }
    if (changed) save(file);
  }

  /// False if it was known.
  bool note_rotation(FollowedFile& file) {
    if (std::exchange(file.bookmark.rotated, true)) return false;
    file.quiet_since = now;
    reporter.count_event("rotation", 1);
    reporter.log(LogLevel::Info, "{} was rotated or removed", printable(file.bookmark.path));
    return true;
  }

  /// Whether the file is still there, with other content.
  [[nodiscard]] bool is_truncated(const FollowedFile& file) const {
    const auto found = candidates_.find(file.bookmark.id);
    return found != candidates_.end() &&
           origin_of(found->second.sighting.real_path) == origin_of(file.bookmark.real_path);
  }

  void report_truncation(const FollowedFile& file, std::string_view copy) {
    reporter.count_event("truncation", 1);
    reporter.log(LogLevel::Info, "{} was truncated{}", printable(file.bookmark.path),
                 copy.empty() ? "" : "; finishing its copy " + printable(copy));
  }

  void report_loss(const FollowedFile& file) {
    if (file.bookmark.retired) return;
    const bool truncated = is_truncated(file);
    if (truncated) report_truncation(file, {});
    if (file.status && file.status->size <= file.offset()) return;
    reporter.count_event("gap", 1, [&] {
      return fmt::format(
          "{} {}, and no copy of it was found; {} after byte {} is lost", printable(file.bookmark.current_name()),
          truncated ? "has new content" : "is gone",
          file.status ? "at least " + describe_size(file.status->size - file.offset()) : "anything written",
          file.offset());
    });
  }

  void report_unreadable(const std::string& path, std::string_view cause) {
    unreadable_.emplace(path, cause);
    if (!memory.unreadable.emplace(path, cause).second) return;
    reporter.count_event("unreadable", 1, [&] { return fmt::format("cannot read {}: {}", printable(path), cause); });
  }

  /// Runs `step`; if the candidate cannot be read, it is left alone until the next survey.
  template <class Step>
  void guarded(Candidate& candidate, const Step& step) {
    try {
      step();
    } catch (const ReadError& error) {
      candidate.is_unreadable = true;
      const Sighting& seen = candidate.sighting;
      report_unreadable(seen.is_covered ? seen.path : seen.real_path, error.cause());
    }
  }

  static std::shared_ptr<const OpenFile> open(const Sighting& seen) {
    auto file = OpenFile::open(seen.real_path, seen.status.id);
    if (!file) throw FilesMoved();
    return file;
  }

  [[nodiscard]] bool is_stale(const Sighting& seen) const {
    return seen.is_covered && seen.status.modified < stale_before;
  }
  void save(const FollowedFile& file) { ledger.put(changes, file.serial, file.bookmark); }

  const Findings& findings_;
  const Serial last_serial_before_ = memory.last_serial;
  std::map<FileId, Candidate> candidates_;
  std::unordered_map<std::string_view, Candidate*> by_real_path_;
  std::multimap<std::string_view, Candidate*> by_origin_;
  std::vector<FollowedFile*> displaced_;
  std::optional<std::unordered_map<std::string, Instant>> newest_;  // by origin
  std::map<FileId, SurveyMemory::Copy> copies_;
  std::map<std::string, std::string> unreadable_;
  size_t left_closed_ = 0;
};

}  // namespace

bool survey(const Findings& findings, const SurveyContext& context) {
  try {
    Survey(findings, context).run();
    return true;
  } catch (const FilesMoved&) {
    return false;
  }
}

}  // namespace lagline::tail
