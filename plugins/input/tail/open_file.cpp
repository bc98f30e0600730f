#include "plugins/input/tail/open_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "plugins/input/tail/path_patterns.h"

namespace lagline::tail {
namespace {

constexpr rlim_t kMaxReservedDescriptors = 1024;

/// A file can be given any date, such as one in 2400, which would overflow.
Instant file_time(int64_t seconds, int64_t nanos) {
  seconds = std::clamp<int64_t>(seconds, 0, Moment::of(kLatestClockReading).seconds - 1);
  return instant_from_nanos(seconds * kNanosPerSecond + nanos);
}

FileStatus from_stat(const struct stat& raw) {
  return {{raw.st_dev, raw.st_ino},
          static_cast<uint64_t>(raw.st_size),
          file_time(raw.st_mtim.tv_sec, raw.st_mtim.tv_nsec),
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
  // Without O_NONBLOCK, opening a FIFO that just replaced the file would block the whole source.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor && errno == ENOENT) return nullptr;
  if (!descriptor) check_for_lack_of_descriptors();
  if (!descriptor) throw ReadError(errno_text());
  auto file = std::make_shared<OpenFile>(std::move(descriptor));
  if (file->status().id != id) return nullptr;
  if (const std::optional<Compression> format = file->compression()) {
    file->content_ = std::make_unique<CompressedContent>(
        *format,
        [self = file.get()](uint64_t offset, std::span<char> into) { return self->read_stored(offset, into); });
  }
  return file;
}

FileStatus OpenFile::status() const {
  const std::shared_lock lock(mutex_);
  struct stat raw {};
  if (::fstat(descriptor_.get(), &raw) != 0) throw ReadError(errno_text());
  return from_stat(raw);
}

std::optional<Instant> OpenFile::birth_time() const {
  const std::shared_lock lock(mutex_);
  struct statx raw {};
  if (::statx(descriptor_.get(), "", AT_EMPTY_PATH, STATX_BTIME, &raw) != 0 || (raw.stx_mask & STATX_BTIME) == 0) {
    return std::nullopt;
  }
  return file_time(raw.stx_btime.tv_sec, raw.stx_btime.tv_nsec);
}

std::string OpenFile::folder() const {
  const std::shared_lock lock(mutex_);
  std::error_code unknown;
  return folder_of(std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor_.get()), unknown).native());
}

std::string_view OpenFile::read(uint64_t offset, std::span<char> into) const {
  if (!content_) return read_stored(offset, into);
  const std::lock_guard lock(content_mutex_);
  return content_->read(offset, into);
}

std::optional<Compression> OpenFile::compression() const {
  std::array<char, kLongestMagic> start;
  return compression_of(read_stored(0, start));
}

bool OpenFile::has_become_compressed() const { return !content_ && compression(); }

ContentSize OpenFile::extent(uint64_t stored_size) const {
  if (!content_) return {stored_size};
  const std::lock_guard lock(content_mutex_);
  return content_->extent(stored_size);
}

ContentSize OpenFile::measure_until(uint64_t offset) const {
  const uint64_t stored_size = status().size;
  if (!content_) return {stored_size};
  const std::lock_guard lock(content_mutex_);
  std::array<char, 1> byte;
  return content_->read(offset, byte).empty() ? content_->extent(stored_size) : ContentSize();
}

uint64_t OpenFile::stored_offset(uint64_t offset) const {
  if (!content_) return offset;
  const std::lock_guard lock(content_mutex_);
  return content_->stored_offset(offset);
}

void OpenFile::free_buffers() const {
  const std::lock_guard lock(content_mutex_);
  if (content_) content_->free_buffers();
}

std::string_view OpenFile::read_stored(uint64_t offset, std::span<char> into) const {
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
bool OpenFile::uses_reserved_descriptor() const {
  const std::shared_lock lock(mutex_);
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  const rlim_t reserve = std::min(limit.rlim_cur / 4, kMaxReservedDescriptors);
  return static_cast<rlim_t>(descriptor_.get()) >= limit.rlim_cur - reserve;
}

void OpenFile::close() const {
  const std::unique_lock lock(mutex_);
  descriptor_ = Descriptor();
}

}  // namespace lagline::tail
