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
  /// Says that the bytes before `end`, which are synced, need not stay in the page cache.
  virtual void uncache(uint64_t end) = 0;
  /// Claims the file for this process until it is closed; false if another has it.
  virtual bool try_lock() = 0;
};

/// The one door to everything stored under root_dir, so that tests can cut the power. Any thread may call it, and
/// each call may throw Error. What it creates is private to the user.
class Disk {
 public:
  virtual ~Disk() = default;

  /// Null if there is no such file.
  virtual std::unique_ptr<File> open_to_read(const std::string& path) = 0;
  /// Creates the file if need be. Its name survives a power cut once its folder is synced.
  virtual std::unique_ptr<File> open_to_write(const std::string& path) = 0;
  /// Creates a folder and its parents, durably.
  virtual void create_folder(const std::string& path) = 0;
  virtual void sync_folder(const std::string& path) = 0;
  /// The names in a folder, sorted; none if there is no such folder.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
  virtual void rename(const std::string& from, const std::string& to) = 0;
  virtual void remove(const std::string& path) = 0;
};

Disk& system_disk();

/// For work on the disk that nothing depends on, and whose failure the next commit will meet and report.
template <class Work>
void attempt(Work work) try {
  work();
} catch (const Error&) {
  return;
}

}  // namespace lagline
