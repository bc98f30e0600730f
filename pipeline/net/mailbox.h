#pragma once

#include <sys/eventfd.h>

#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/os/descriptor.h"

namespace lagline {

/// Carries kept promises from any thread to a TcpServer's. A letter without a function keeps no promise.
class Mailbox {
 public:
  using Letters = std::vector<std::pair<uint64_t, std::function<std::string()>>>;

  void post(uint64_t connection, std::function<std::string()> make_bytes) {
    const std::lock_guard lock(mutex_);
    if (letters_.empty()) ::eventfd_write(bell.get(), 1);
    letters_.emplace_back(connection, std::move(make_bytes));
  }

  Letters take() {
    const std::lock_guard lock(mutex_);
    eventfd_t rings = 0;
    if (!letters_.empty()) ::eventfd_read(bell.get(), &rings);
    return std::exchange(letters_, {});
  }

  const Descriptor bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

 private:
  std::mutex mutex_;
  Letters letters_;
};

}  // namespace lagline
