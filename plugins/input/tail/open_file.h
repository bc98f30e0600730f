#pragma once

#include <memory>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <string_view>

#include "formats/instant.h"
#include "pipeline/os/descriptor.h"

namespace lagline::tail {

/// Unique among the files that exist at one moment. A deleted file's is soon given to another.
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

/// Nothing unless `path` leads to a regular file.
std::optional<FileStatus> status_of(const std::string& path);

/// Trouble with one followed file, which must not stop the others.
struct ReadError : Error {
  using Error::Error;
};

/// Trouble with every file at once, so that nothing can be concluded from what was not found.
struct OutOfDescriptors : Error {
  using Error::Error;
};

/// Throws OutOfDescriptors if errno says so.
void check_for_lack_of_descriptors();

/// A file opened for reading. Any thread may use it. Each call may throw ReadError.
class OpenFile {
 public:
  /// Null if `path` no longer leads to the file `id`. May also throw OutOfDescriptors.
  static std::shared_ptr<const OpenFile> open(const std::string& path, FileId id);

  explicit OpenFile(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  [[nodiscard]] FileStatus status() const;
  /// Fills `into` unless the file ends first, and returns the part that it filled.
  [[nodiscard]] std::string_view read(uint64_t offset, std::span<char> into) const;

  /// Whether it has one of the last descriptors, which are left for commits, connections and looking at files.
  [[nodiscard]] bool draws_on_reserve() const;
  /// Closes it for all who hold it.
  void close() const;

 private:
  mutable std::shared_mutex mutex_;
  mutable Descriptor descriptor_;
};

}  // namespace lagline::tail
