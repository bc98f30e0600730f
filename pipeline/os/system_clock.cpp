#include "pipeline/os/system_clock.h"

#include <ctime>
#include <fstream>

namespace lagline {

Duration SystemClock::uptime() const {
  // Unlike the monotonic clock, this one runs on while the machine is suspended.
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::string SystemClock::boot_id() const {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace lagline
