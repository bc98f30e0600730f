#include "pipeline/storage/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "formats/error.h"
#include "pipeline/os/descriptor.h"

namespace lagline {
namespace {

class SystemFile final : public File {
 public:
  SystemFile(Descriptor fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}

  size_t read(uint64_t offset, std::span<char> into) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t size =
          ::pread(fd_.get(), into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
      if (size == 0) break;
      if (size < 0 && errno != EINTR) fail_with_errno("read", path_);
      done += std::max<ssize_t>(size, 0);
    }
    return done;
  }

  void write(uint64_t offset, std::string_view bytes) override {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t size =
          ::pwrite(fd_.get(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
      if (size < 0 && errno != EINTR) fail_with_errno("write to", path_);
      done += std::max<ssize_t>(size, 0);
    }
  }

  void truncate(uint64_t size) override {
    if (::ftruncate(fd_.get(), static_cast<off_t>(size)) != 0) fail_with_errno("truncate", path_);
  }

  void sync() override {
    if (::fdatasync(fd_.get()) != 0) fail_with_errno("sync", path_);
  }

  uint64_t size() override {
    struct stat status {};
    if (::fstat(fd_.get(), &status) != 0) fail_with_errno("examine", path_);
    return status.st_size;
  }

  void uncache(uint64_t end) override { ::posix_fadvise(fd_.get(), 0, static_cast<off_t>(end), POSIX_FADV_DONTNEED); }

  bool try_lock() override {
    if (::flock(fd_.get(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail_with_errno("lock", path_);
    return false;
  }

  bool is_in_place() override {
    struct stat opened {};
    struct stat named {};
    if (::fstat(fd_.get(), &opened) == 0 && ::stat(path_.c_str(), &named) == 0) {
      return opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
    }
    if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE) fail_with_errno("examine", path_);
    return false;
  }

 private:
  Descriptor fd_;
  std::string path_;
};

class SystemDisk final : public Disk {
 public:
  std::unique_ptr<File> open_to_read(const std::string& path) override {
    Descriptor fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd && errno == ENOENT) return nullptr;
    if (!fd) fail_with_errno("open", path);
    return std::make_unique<SystemFile>(std::move(fd), path);
  }

  std::unique_ptr<File> open_to_write(const std::string& path) override {
    Descriptor fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!fd) fail_with_errno("create", path);
    return std::make_unique<SystemFile>(std::move(fd), path);
  }

  void create_folder(const std::string& path) override {
    std::error_code unreadable;
    std::filesystem::path folder = std::filesystem::absolute(path).lexically_normal();
    if (!folder.has_filename()) folder = folder.parent_path();
    const std::filesystem::path parent = folder.parent_path();
    if (!std::filesystem::is_directory(folder, unreadable)) {
      create_folder(parent);
      if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail_with_errno("create the folder", folder.native());
    }
    // Sync even if the folder existed, because an earlier call may have created it and then failed to sync.
    if (::access(parent.c_str(), R_OK | W_OK) == 0) sync_folder(parent);
  }

  void sync_folder(const std::string& path) override {
    const Descriptor fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!fd || ::fsync(fd.get()) != 0) fail_with_errno("sync the folder", path);
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error))
      names.push_back(entry.path().filename());
    if (error && error != std::errc::no_such_file_or_directory) fail("cannot list {}: {}", folder, error.message());
    std::ranges::sort(names);
    return names;
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) fail_with_errno("rename", from);
  }

  void remove(const std::string& path) override {
    if (std::remove(path.c_str()) != 0 && errno != ENOENT && errno != ENOTEMPTY) fail_with_errno("remove", path);
  }

  uint64_t size_under(const std::string& folder) override {
    uint64_t total = 0;
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator each(folder, error), end; each != end; each.increment(error)) {
      std::error_code no_file;
      if (const uint64_t size = each->file_size(no_file); !no_file) total += size;
    }
    return total;
  }

  Space space(const std::string& folder) override {
    std::error_code error;
    const std::filesystem::space_info found = std::filesystem::space(folder, error);
    if (error) fail("cannot examine the file system of {}: {}", folder, error.message());
    // Some file systems that have no fixed size report none.
    return found.capacity > 0 ? Space{found.capacity, found.available} : Space{INT64_MAX / 2, INT64_MAX / 2};
  }
};

}  // namespace

Disk& system_disk() {
  static SystemDisk disk;
  return disk;
}

void sync_in_place(File& file, std::string_view path) {
  file.sync();
  if (!file.is_in_place()) fail("{} was deleted or replaced", path);
}

}  // namespace lagline
