#pragma once

#include <map>
#include <memory>
#include <random>
#include <set>

#include "pipeline/storage/disk.h"

namespace lagline::test {

/// A disk in memory that fails and loses power in the worst ways that Linux allows. One thread uses it.
///
/// - Until a sync, any of the written sectors may or may not last, and so may each change to a folder.
/// - A failed write may have written a part.
/// - A failed sync forgets which sectors were dirty: they read back well, and no later sync makes them last.
class MemoryDisk final : public Disk {
 public:
  enum class Failure {
    InputOutput,      // every change fails
    InputOutputOnce,  // just one does
    NoSpace,          // all that needs room fails
  };
  struct PowerCut {};

  /// After this many more calls that change something, `failure` sets in and they throw Error.
  int64_t changes_until_failure = INT64_MAX;
  Failure failure = Failure::InputOutput;
  /// Likewise, but it throws PowerCut, which nothing tries again after.
  int64_t changes_until_power_cut = INT64_MAX;
  /// The most bytes that all files together may hold.
  uint64_t capacity = UINT64_MAX;
  /// What it says of itself, which may be far more.
  Space reported_space{1ULL << 40, 1ULL << 40};
  bool is_out_of_descriptors = false;

  int64_t changes = 0;
  int64_t reads = 0;
  size_t bytes_written = 0;

  void cut_power(std::mt19937_64& random);
  /// The bytes of the one file whose path holds `part`, or of the first of several.
  std::string& bytes_of(std::string_view part);
  /// Every file's bytes, by path.
  [[nodiscard]] std::map<std::string, std::string> files() const;
  [[nodiscard]] uint64_t used() const;
  /// What is used, less what was given back with File::uncache().
  [[nodiscard]] uint64_t cached() const;
  /// Makes it a disk that durably holds just these.
  void restore(const std::map<std::string, std::string>& files);

  std::unique_ptr<File> open_to_read(const std::string& path) override;
  std::unique_ptr<File> open_to_write(const std::string& path) override;
  void create_folder(const std::string& /*path*/) override { change(Room::NotNeeded); }
  void sync_folder(const std::string& path) override;
  std::vector<std::string> list(const std::string& folder) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  uint64_t size_under(const std::string& folder) override;
  Space space(const std::string& /*folder*/) override { return reported_space; }

 private:
  enum class Room { Needed, NotNeeded };
  struct Content {
    std::string bytes;
    std::string lasting;
    std::set<size_t> dirty_sectors;
    uint64_t uncached = 0;

    void save_sector(size_t sector);
  };
  using Names = std::map<std::string, std::shared_ptr<Content>>;
  /// One atomic change to a folder: it takes a name away, gives one, or both.
  struct Naming {
    std::string removed;
    std::string added;
    std::shared_ptr<Content> content;

    void apply_to(Names& names) const;
  };
  class OpenFile;

  void change(Room room);
  void apply(Naming naming);

  Names names_;
  Names lasting_names_;
  std::vector<Naming> unsynced_namings_;
};

}  // namespace lagline::test
