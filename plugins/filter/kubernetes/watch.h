#pragma once

#include <condition_variable>
#include <thread>

#include "plugins/filter/kubernetes/api_client.h"
#include "plugins/filter/kubernetes/object_cache.h"

namespace lagline::kubernetes {

/// Keeps a cache up to date, on a thread of its own: it lists a kind of object, follows the changes from there, and
/// lists again after any fault. It never gives up.
class Watch {
 public:
  struct Settings {
    std::string resource;  // "pods" or "namespaces"
    std::string node;      // if set, only the pods of this one
    bool follows = true;   // otherwise it only lists, once
    Duration retry_interval{};
  };

  /// Starts at once.
  Watch(Settings settings, const ApiClient& api, ObjectCache& cache, Reporter& reporter);

  /// Returns when the first list is in the cache or has failed, or at `deadline`.
  void wait_for_first_list(std::chrono::steady_clock::time_point deadline);
  /// The destructor does this too, and then waits for up to a second.
  void request_stop() { thread_.request_stop(); }

 private:
  void run(const std::stop_token& stop);
  /// Returns the version to watch from.
  std::string list(const std::function<bool()>& is_cancelled);
  void follow(std::string version, const std::stop_token& stop);
  void note_first_list();
  void pause(Duration time, const std::stop_token& stop);
  [[nodiscard]] std::string path_with(std::string_view query) const;

  const Settings settings_;
  const ApiClient& api_;
  ObjectCache& cache_;
  Reporter& reporter_;
  Duration next_pause_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_tried_list_ = false;
  std::jthread thread_;  // last, since it uses the others
};

}  // namespace lagline::kubernetes
