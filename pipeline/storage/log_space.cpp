#include "pipeline/storage/log_space.h"

#include "formats/units.h"

namespace lagline {

void LogSpace::make_room(uint64_t bytes) {
  constexpr Duration kMaxWaitUnderOnce = std::chrono::seconds(10);
  attempt([&] { store_.commit(); });
  attempt([&] { store_.expire(bytes); });
  if (takes(bytes)) return;
  store_.budget().note_full();
  if (on_full_) return on_full_();
  if (store_.must_finish() && store_.budget().usage().full_for > kMaxWaitUnderOnce) {
    fail("{} has no room under disk_limit {}", owner_, describe_size(store_.budget().limit()));
  }
}

}  // namespace lagline
