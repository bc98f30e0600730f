#pragma once

// How `lagline status` reaches the daemon that holds a root_dir, with no port to configure. The socket is an abstract
// one, named after the folder's inode, so it needs no room on disk and leaves nothing behind. Anyone could connect to
// such a socket, or take its name, so each side checks who the other is.

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "pipeline/os/waker.h"

namespace lagline {

/// Answers each caller who is root or the daemon's user, on a thread of its own.
class StatusSocket {
 public:
  /// A request is all that the caller sends before it shuts its side of the connection.
  using Answer = std::function<std::string(std::string_view request)>;

  /// If it cannot listen, it logs why.
  StatusSocket(std::string root_dir, Answer answer);
  ~StatusSocket();

 private:
  void listen();
  void serve();

  const std::string root_dir_;
  std::string name_;
  Answer answer_;
  Descriptor lock_file_;  // held, so that no other daemon's gets its inode while the listener is named after that
  Descriptor listener_;
  Waker waker_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

/// Nothing if no daemon holds `root_dir`. Throws Error if one does, but gives no answer.
std::optional<std::string> ask_daemon(const std::string& root_dir, std::string_view request);

// The requests. That for the status is empty, and the answer to the other is true or false.
constexpr std::string_view kForgetRequest = "forget ";

}  // namespace lagline
