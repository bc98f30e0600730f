#include "pipeline/os/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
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
