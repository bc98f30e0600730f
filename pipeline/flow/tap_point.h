#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace lagline {

class Batch;

/// Where `lagline tap` sees the records that leave a plugin. Any thread may use it.
class TapPoint {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// The pipeline's threads call it, several at once, so it must not wait.
    virtual void take(const Batch& batch) = 0;
  };

  [[nodiscard]] bool is_tapped() const { return is_tapped_.load(std::memory_order_relaxed); }
  void show(const Batch& batch) const {
    if (is_tapped()) show_to_listeners(batch);
  }

  void attach(std::shared_ptr<Listener> listener);
  /// A call of take() that is under way may still follow.
  void detach(const std::shared_ptr<Listener>& listener);

 private:
  void show_to_listeners(const Batch& batch) const;

  std::atomic<bool> is_tapped_ = false;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Listener>> listeners_;
};

}  // namespace lagline
