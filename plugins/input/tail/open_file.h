#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/time/instant.h"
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

  bool operator==(const FileStatus&) const = default;
};

/// Nothing unless `path` leads to a regular file.
std::optional<FileStatus> status_of(const std::string& path);

/// Trouble with one followed file, which must not stop the others.
struct ReadError : Error {
  using Error::Error;
};

/// A file opened for reading. Any thread may use it. Each call may throw ReadError.
class OpenFile {
 public:
  /// Null if `path` no longer leads to the file `id`.
  static std::shared_ptr<const OpenFile> open(const std::string& path, FileId id);

  explicit OpenFile(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  [[nodiscard]] FileStatus status() const;
  /// Fills `into` unless the file ends first, and returns the part that it filled.
  [[nodiscard]] std::string_view read(uint64_t offset, std::span<char> into) const;

 private:
  Descriptor descriptor_;
};

}  // namespace lagline::tail
