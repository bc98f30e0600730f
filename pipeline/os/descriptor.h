#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace lagline {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_ = -1;
};

/// The text for the current errno.
std::string errno_text();

/// Throws the Error "cannot <action> <what>: <errno's text>".
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view what);

/// Writes all of `bytes`, waiting if needed. Throws Error, with `name` in the message.
void write_all(int fd, std::string_view bytes, std::string_view name);

/// Writes until all is written, or the descriptor is blocked and `give_up` says so, and returns how much it wrote. It
/// stops within a line only if that is longer than a pipe takes at once. Throws Error.
size_t write_lines(int fd, std::string_view lines, std::string_view name, const std::function<bool()>& give_up);

/// Throws Error.
std::string read_whole_file(const std::string& path);

}  // namespace lagline
