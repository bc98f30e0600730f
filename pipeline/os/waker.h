#pragma once

#include "formats/instant.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

/// Lets one thread sleep until any other wakes it. A wake that comes first is not lost.
class Waker {
 public:
  Waker();

  void wake() const;
  /// Returns on a wake, when `also` (if not -1) is readable, or after `timeout`.
  void wait(Duration timeout, int also = -1) const;

 private:
  Descriptor event_;
};

}  // namespace lagline
