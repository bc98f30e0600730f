#include "pipeline/os/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <mutex>
#include <system_error>

#include "formats/error.h"

namespace lagline {

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

std::string errno_text() { return std::generic_category().message(errno); }

void fail_with_errno(std::string_view action, std::string_view what) {
  fail("cannot {} {}: {}", action, what, errno_text());
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      fail_with_errno("write to", name);
    }
  }
}

size_t write_lines(int fd, std::string_view lines, std::string_view name, const std::function<bool()>& give_up) {
  constexpr int kMillisBetweenLooks = 50;
  if (struct stat status{}; ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
    write_all(fd, lines, name);
    return lines.size();
  }
  // Other processes share the descriptor, so it cannot be made non-blocking. But one that polls as writable takes
  // PIPE_BUF bytes, if no other thread gets in between: standard output and standard error are often one pipe.
  static std::mutex between_poll_and_write;
  size_t done = 0;
  for (pollfd writable{fd, POLLOUT, 0}; done < lines.size();) {
    if (const std::lock_guard lock(between_poll_and_write); ::poll(&writable, 1, 0) > 0) {
      std::string_view part = lines.substr(done, PIPE_BUF);
      if (const size_t end = part.rfind('\n'); end != std::string_view::npos) part = part.substr(0, end + 1);
      write_all(fd, part, name);
      done += part.size();
      continue;
    }
    if (give_up()) break;
    ::poll(&writable, 1, kMillisBetweenLooks);
  }
  return done;
}

std::string read_whole_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_with_errno("read", path);
  std::string text;
  std::array<char, 16384> chunk;
  for (ssize_t size = 0; (size = ::read(file.get(), chunk.data(), chunk.size())) != 0;) {
    if (size < 0 && errno != EINTR) fail_with_errno("read", path);
    if (size > 0) text.append(chunk.data(), size);
  }
  return text;
}

}  // namespace lagline
