#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/error.h"

namespace lagline {

/// An open file, used by one thread at a time. Each call may throw Error.
class File {
 public:
  virtual ~File() = default;

  /// Fills `into` unless the file ends first, and returns how much it read.
  virtual size_t read(uint64_t offset, std::span<char> into) = 0;
  virtual void write(uint64_t offset, std::string_view bytes) = 0;
  virtual void truncate(uint64_t size) = 0;
  /// Makes what was written survive a power cut. After a failure, that data may be gone and must be written again.
  virtual void sync() = 0;
  virtual uint64_t size() = 0;
  /// Lets the kernel drop the bytes before `end` from the page cache. They must already be synced.
  virtual void uncache(uint64_t end) = 0;
  /// Locks the file for this process until it is closed. Returns false if another process holds the lock.
  virtual bool try_lock() = 0;
  /// Returns false if the file was deleted or replaced since it was opened.
  virtual bool is_in_place() = 0;
};

/// All access to root_dir goes through this, so that tests can simulate a power cut. Any thread may call it, and each
/// call may throw Error. What it creates is private to the user.
class Disk {
 public:
  struct Space {
    uint64_t size = 0;
    uint64_t available = 0;
  };

  virtual ~Disk() = default;

  /// Null if there is no such file.
  virtual std::unique_ptr<File> open_to_read(const std::string& path) = 0;
  /// Creates the file if needed. Its name survives a power cut once its folder is synced.
  virtual std::unique_ptr<File> open_to_write(const std::string& path) = 0;
  /// Creates a folder and its parents, durably.
  virtual void create_folder(const std::string& path) = 0;
  virtual void sync_folder(const std::string& path) = 0;
  /// The names in a folder, sorted; none if there is no such folder.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  /// Removes a file or an empty folder, if it is there.
  virtual void remove(const std::string& path) = 0;
  /// The bytes of all the files in a folder and its subfolders.
  virtual uint64_t size_under(const std::string& folder) = 0;
  /// The size and free space of the file system that holds `folder`.
  virtual Space space(const std::string& folder) = 0;
};

Disk& system_disk();

/// Syncs a file before a commit relies on it. Also throws Error if the file was deleted or replaced, because writes to
/// it would still succeed.
void sync_in_place(File& file, std::string_view path);

/// Runs optional disk work and ignores any Error. If the problem lasts, the next commit reports it.
template <class Work>
void attempt(Work work) try {
  work();
} catch (const Error&) {
  return;
}

}  // namespace lagline
