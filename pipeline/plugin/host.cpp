#include "pipeline/plugin/host.h"

#include <unistd.h>

#include <mutex>

#include "pipeline/os/descriptor.h"
#include "pipeline/plugin/handover.h"

namespace lagline {

Host Host::system() {
  static const SystemClock clock;
  static Handover handover;
  return {clock, system_disk(),
          [](std::string_view text) {
            static std::mutex one_at_a_time;
            const std::lock_guard lock(one_at_a_time);
            write_all(STDOUT_FILENO, text, "standard output");
          },
          handover};
}

}  // namespace lagline
