#pragma once

#include <unordered_map>

#include "plugins/input/tail/rescan.h"

namespace lagline::tail {

/// Thrown when a path no longer points to the file that was listed under it.
struct FilesMoved {};

/// A file that the rescan found. It may hold the content of a followed file.
struct Candidate {
  const FoundFile& found_file;
  FollowedFile* owner = nullptr;
  bool is_copy = false;  // so far, it is a copy of the file at its original path
  bool is_unreadable = false;

  [[nodiscard]] bool is_free() const { return owner == nullptr && !is_unreadable; }
  /// Throws FilesMoved, ReadError and OutOfDescriptors.
  [[nodiscard]] std::shared_ptr<const OpenFile> open() const;
};

/// The files that one rescan found, each matched to its followed file if it has one.
class Candidates {
 public:
  Candidates(const FindResult& findings, const RescanContext& context);

  auto begin() { return by_id_.begin(); }
  auto end() { return by_id_.end(); }
  // These return null if there is none.
  Candidate* with_id(FileId id);
  Candidate* at(std::string_view real_path);

  /// Records that `file` is now at `candidate`, and opens or closes it as needed. `opened` may be null if the file is
  /// unchanged and is already open or retired.
  void bind(FollowedFile& file, Candidate& candidate, const std::shared_ptr<const OpenFile>& opened);
  /// Marks the file as rotated: no covered path points to it. Returns false if it was already marked.
  bool note_rotation(FollowedFile& file);
  void save(const FollowedFile& file) const {
    context_.checkpoint_store.put(context_.changes, file.serial, file.checkpoint);
  }
  void forget(const FollowedFile& file) const;

  /// Runs `step`. If the candidate cannot be read, it is skipped until the next rescan.
  template <class Step>
  void skip_if_unreadable(Candidate& candidate, const Step& step) {
    try {
      step();
    } catch (const ReadError& error) {
      candidate.is_unreadable = true;
      const FoundFile& seen = candidate.found_file;
      if (seen.is_covered || !seen.rotated || !seen.rotated->is_uncertain()) {
        report_unreadable(seen.is_covered ? seen.path : seen.real_path, error.cause());
      }
    }
  }
  void report_unreadable(const std::string& path, std::string_view cause);
  [[nodiscard]] bool is_stale(const FoundFile& seen) const {
    return seen.is_covered && seen.status.modified < context_.stale_before;
  }

  /// Saves what the next rescan needs to know. Call it only when this rescan is complete.
  void save_for_next_rescan() &&;

 private:
  bool take_name(FollowedFile& file, const FoundFile& seen);
  bool open_or_close(FollowedFile& file, const FoundFile& seen, const std::shared_ptr<const OpenFile>& opened);

  const RescanContext& context_;
  std::map<FileId, Candidate> by_id_;
  std::unordered_map<std::string_view, Candidate*> by_real_path_;
  std::map<std::string, std::string> unreadable_;
  size_t left_closed_ = 0;
};

/// A file that is not being read is identified by this many bytes at its start.
constexpr uint64_t kSampleSize = 64 * 1024;

/// The position after the first `size` bytes of the content, or after all of it if there is less. Throws ReadError.
Position sample_of(const OpenFile& file, uint64_t size = kSampleSize);
/// Fingerprints the start of a file that has not been read yet. Returns false if the checkpoint did not change.
bool note_start(FollowedFile& file, const OpenFile& opened);

}  // namespace lagline::tail
