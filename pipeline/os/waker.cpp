#include "pipeline/os/waker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

namespace lagline {

Waker::Waker() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) fail_with_errno("create", "an event descriptor");
}

void Waker::wake() const { ::eventfd_write(event_.get(), 1); }

void Waker::wait(Duration timeout, int also) const {
  const int64_t nanos = std::max<int64_t>(timeout.count(), 0);
  const timespec limit{nanos / kNanosPerSecond, nanos % kNanosPerSecond};
  std::array<pollfd, 2> watched{{{event_.get(), POLLIN, 0}, {also, POLLIN, 0}}};
  ::ppoll(watched.data(), watched.size(), &limit, nullptr);
  eventfd_t ignored = 0;
  if (watched[0].revents != 0) ::eventfd_read(event_.get(), &ignored);
}

}  // namespace lagline
