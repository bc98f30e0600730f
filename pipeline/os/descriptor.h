#pragma once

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

/// Writes all of `bytes`, waiting if need be. Throws Error, calling the descriptor `name`.
void write_all(int fd, std::string_view bytes, std::string_view name);

/// Throws Error.
std::string read_whole_file(const std::string& path);

}  // namespace lagline
