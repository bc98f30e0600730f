#include "pipeline/flow/tap_point.h"

namespace lagline {

void TapPoint::attach(std::shared_ptr<Listener> listener) {
  const std::lock_guard lock(mutex_);
  listeners_.push_back(std::move(listener));
  is_tapped_ = true;
}

void TapPoint::detach(const std::shared_ptr<Listener>& listener) {
  const std::lock_guard lock(mutex_);
  std::erase(listeners_, listener);
  is_tapped_ = !listeners_.empty();
}

void TapPoint::show_to_listeners(const Batch& batch) const {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Listener>> listeners = listeners_;
  lock.unlock();
  for (const std::shared_ptr<Listener>& listener : listeners) listener->take(batch);
}

}  // namespace lagline
