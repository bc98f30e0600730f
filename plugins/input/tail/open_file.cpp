#include "plugins/input/tail/open_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

namespace lagline::tail {
namespace {

constexpr rlim_t kMostReservedDescriptors = 1024;

FileStatus from_stat(const struct stat& raw) {
  // A file can be given any date, such as one in 2400, which would overflow.
  const int64_t seconds = std::clamp<int64_t>(raw.st_mtim.tv_sec, 0, Moment::of(kLatestClockReading).seconds - 1);
  return {{raw.st_dev, raw.st_ino},
          static_cast<uint64_t>(raw.st_size),
          instant_from_nanos(seconds * kNanosPerSecond + raw.st_mtim.tv_nsec),
          raw.st_nlink == 0};
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat raw {};
  if (::stat(path.c_str(), &raw) != 0 || !S_ISREG(raw.st_mode)) return std::nullopt;
  return from_stat(raw);
}

void check_for_lack_of_descriptors() {
  if (errno == EMFILE || errno == ENFILE) throw OutOfDescriptors(errno_text());
}

std::shared_ptr<const OpenFile> OpenFile::open(const std::string& path, FileId id) {
  // Without O_NONBLOCK, a FIFO that has just taken the name would hold up every file.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor && errno == ENOENT) return nullptr;
  if (!descriptor) check_for_lack_of_descriptors();
  if (!descriptor) throw ReadError(errno_text());
  auto file = std::make_shared<const OpenFile>(std::move(descriptor));
  return file->status().id == id ? file : nullptr;
}

FileStatus OpenFile::status() const {
  const std::shared_lock lock(mutex_);
  struct stat raw {};
  if (::fstat(descriptor_.get(), &raw) != 0) throw ReadError(errno_text());
  return from_stat(raw);
}

std::string_view OpenFile::read(uint64_t offset, std::span<char> into) const {
  const std::shared_lock lock(mutex_);
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t size =
        ::pread(descriptor_.get(), into.data() + filled, into.size() - filled, static_cast<off_t>(offset + filled));
    if (size == 0) break;
    if (size < 0 && errno != EINTR) throw ReadError(errno_text());
    if (size > 0) filled += size;
  }
  return {into.data(), filled};
}

/// The kernel hands out the lowest free number, so a high one means that all below it are taken.
bool OpenFile::draws_on_reserve() const {
  const std::shared_lock lock(mutex_);
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  const rlim_t reserve = std::min(limit.rlim_cur / 4, kMostReservedDescriptors);
  return static_cast<rlim_t>(descriptor_.get()) >= limit.rlim_cur - reserve;
}

void OpenFile::close() const {
  const std::unique_lock lock(mutex_);
  descriptor_ = Descriptor();
}

}  // namespace lagline::tail
