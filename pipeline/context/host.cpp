#include "pipeline/context/host.h"

#include <unistd.h>

#include <mutex>

#include "pipeline/context/handover.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/os/system_clock.h"

namespace lagline {

Host Host::system() {
  static const SystemClock clock;
  static Handover handover;
  return {clock, system_disk(),
          [](std::string_view text, const std::function<bool()>& give_up) {
            static std::mutex one_at_a_time;
            const std::lock_guard lock(one_at_a_time);
            return write_lines(STDOUT_FILENO, text, "standard output", give_up);
          },
          handover};
}

}  // namespace lagline
