#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>

#include "formats/instant.h"
#include "pipeline/os/descriptor.h"
#include "plugins/input/tail/compressed_content.h"

namespace lagline::tail {

/// Unique among the files that exist at one time. The id of a deleted file is soon reused.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  auto operator<=>(const FileId&) const = default;  // NOLINT(modernize-use-nullptr): misreads the 0 in <=>
};

struct FileStatus {
  FileId id;
  uint64_t size = 0;
  Instant modified;
  bool is_deleted = false;

  bool operator==(const FileStatus&) const = default;
};

/// Returns nothing unless `path` points to a regular file.
std::optional<FileStatus> status_of(const std::string& path);

/// An error with one followed file. It must not stop the other files.
struct ReadError : Error {
  using Error::Error;
};

/// The process has no free file descriptors. This affects every file, so a file that was not found may still exist.
struct OutOfDescriptors : Error {
  using Error::Error;
};

/// Throws OutOfDescriptors if errno says so.
void check_for_lack_of_descriptors();

/// A file opened for reading. A compressed file is decompressed as it is read. Any thread may use it. Each call
/// may throw ReadError.
class OpenFile {
 public:
  /// Returns null if `path` no longer points to the file `id`. May also throw OutOfDescriptors.
  static std::shared_ptr<const OpenFile> open(const std::string& path, FileId id);

  explicit OpenFile(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  [[nodiscard]] FileStatus status() const;
  /// The creation time, which distinguishes it from an earlier file with the same inode. Some file systems lack it.
  [[nodiscard]] std::optional<Instant> birth_time() const;
  /// The real folder that it is in now, or was deleted from. Empty if unknown.
  [[nodiscard]] std::string folder() const;
  /// Fills `into` unless the file ends first, and returns the part that it filled.
  [[nodiscard]] std::string_view read(uint64_t offset, std::span<char> into) const;
  /// The same, without decompressing.
  [[nodiscard]] std::string_view read_stored(uint64_t offset, std::span<char> into) const;

  [[nodiscard]] bool is_compressed() const { return content_ != nullptr; }
  /// True if it turns out to be compressed, but was too short to show that when it was opened.
  [[nodiscard]] bool has_become_compressed() const;
  /// What is known about the content's length, given the file's size on disk.
  [[nodiscard]] ContentSize extent(uint64_t stored_size) const;
  /// The same, after decompressing as far as `offset`.
  [[nodiscard]] ContentSize measure_until(uint64_t offset) const;
  /// The approximate offset in the file on disk that corresponds to `offset` in the content.
  [[nodiscard]] uint64_t stored_offset(uint64_t offset) const;
  /// Frees the decompression buffers. The next read decompresses from offset 0 again.
  void free_buffers() const;

  /// Whether it uses one of the last free descriptors, which are reserved for commits, connections and scanning.
  [[nodiscard]] bool uses_reserved_descriptor() const;
  /// Closes the file, also for everyone else who shares this object.
  void close() const;

 private:
  [[nodiscard]] std::optional<Compression> compression() const;

  mutable std::shared_mutex mutex_;
  mutable Descriptor descriptor_;
  mutable std::mutex content_mutex_;
  std::unique_ptr<CompressedContent> content_;
};

}  // namespace lagline::tail
