#pragma once

#include <map>
#include <memory>
#include <random>

#include "pipeline/storage/disk.h"

namespace lagline::test {

/// A disk in memory that can fail and lose power. One thread uses it.
class MemoryDisk final : public Disk {
 public:
  /// After this many more calls that change something, each one throws Error.
  int64_t changes_until_failure = INT64_MAX;
  /// Likewise, but it throws PowerCut, which nothing tries again after.
  int64_t changes_until_power_cut = INT64_MAX;
  struct PowerCut {};
  size_t bytes_written = 0;

  /// Forgets names that were not synced, and keeps a random part of the bytes that were not.
  void cut_power(std::mt19937_64& random);
  /// The bytes of the one file whose path holds `part`, or of the first of several.
  std::string& bytes_of(std::string_view part);

  std::unique_ptr<File> open_to_read(const std::string& path) override;
  std::unique_ptr<File> open_to_write(const std::string& path) override;
  void create_folder(const std::string& /*path*/) override { change(); }
  void sync_folder(const std::string& path) override;
  std::vector<std::string> list(const std::string& folder) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;

 private:
  struct Content {
    std::string bytes;
    std::string synced;
  };
  class OpenFile;
  using Names = std::map<std::string, std::shared_ptr<Content>>;

  void change();

  Names names_;
  Names synced_names_;
};

}  // namespace lagline::test
