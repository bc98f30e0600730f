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

/// Gives the text of `answer` to each caller who is root or the daemon's user, on a thread of its own.
class StatusSocket {
 public:
  /// If it cannot listen, it logs why and does nothing.
  StatusSocket(const std::string& root_dir, std::function<std::string()> answer);
  ~StatusSocket();

 private:
  void serve() const;

  std::function<std::string()> answer_;
  Descriptor listener_;
  Waker waker_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

/// Nothing if no daemon holds `root_dir`. Throws Error if one does, but gives no answer.
std::optional<std::string> ask_for_status(const std::string& root_dir);

}  // namespace lagline
