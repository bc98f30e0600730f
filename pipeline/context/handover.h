#pragma once

#include <any>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace lagline {

/// Carries what must outlive a reload, such as open sockets, from a plugin's stop() to its successor's start().
/// Whatever no successor takes is destroyed once the new config runs. Any thread may use it.
class Handover {
 public:
  /// True while plugins stop and start for a reload, and false when they stop for good.
  [[nodiscard]] bool is_under_way() const { return under_way_; }

  template <class T>
  void leave(const std::string& key, std::shared_ptr<T> thing) {
    const std::lock_guard lock(mutex_);
    things_[key] = std::move(thing);
  }

  /// Null if no T was left under `key`.
  template <class T>
  std::shared_ptr<T> take(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto entry = things_.extract(key);
    const auto* thing = entry ? std::any_cast<std::shared_ptr<T>>(&entry.mapped()) : nullptr;
    return thing != nullptr ? *thing : nullptr;
  }

  /// Says, while a config loads, that one of its plugins will take what `description` names.
  void announce_successor(std::string description) {
    const std::lock_guard lock(mutex_);
    successors_.insert(std::move(description));
  }
  [[nodiscard]] bool has_successor(const std::string& description) {
    const std::lock_guard lock(mutex_);
    return under_way_ && successors_.contains(description);
  }
  void forget_successors() {
    const std::lock_guard lock(mutex_);
    successors_.clear();
  }

  void begin() { under_way_ = true; }
  void end() {
    const std::lock_guard lock(mutex_);
    things_.clear();
    under_way_ = false;
  }

 private:
  std::atomic<bool> under_way_ = false;
  std::mutex mutex_;
  std::map<std::string, std::any> things_;
  std::set<std::string> successors_;
};

}  // namespace lagline
