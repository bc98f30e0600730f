#pragma once

#include <deque>

#include "pipeline/plugin/task.h"
#include "plugins/filter/kubernetes/watch.h"

namespace lagline::kubernetes {

/// What is known of the cluster's pods and namespaces. Asking it never waits for the API: watches keep it up to date,
/// it is saved across restarts, and what it lacks is fetched in the background for the records that follow.
class ClusterView final : public Service {
 public:
  static void describe(Schema<ClusterView>& s);
  void configure(const Setup& setup, bool needs_namespaces);

  [[nodiscard]] const ApiClient& api() const { return api_; }

  /// The pod that wrote a record at `time`, which may have been deleted since; or null. Any thread may call these.
  std::shared_ptr<const ApiObject> find_pod(const ContainerNames& names, Instant time);
  std::shared_ptr<const ApiObject> find_namespace(std::string_view name, Instant time);

  void start(TaskContext& context) override;
  Duration poll() override;
  void prepare_to_stop() override;
  void stop() override;

 private:
  struct Lookup {
    std::string path;
    ObjectCache* cache;
  };

  void refresh_if_needed(const ObjectCache::Found* found, ObjectCache& cache, std::string path);
  std::optional<Lookup> take_lookup();
  void look_up(const Lookup& lookup);
  void remove_entries_of_former_filters(Transaction& changes) const;
  void save();

  ApiClient api_;
  bool watches_changes_ = true;
  Duration retry_interval_{};
  int64_t cache_size_ = 0;
  Duration cache_ttl_{};
  std::vector<std::string> annotation_patterns_;

  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  const ComponentRegistry* components_ = nullptr;
  TaskContext* context_ = nullptr;
  std::optional<ObjectCache> pods_;
  std::optional<ObjectCache> namespaces_;

  std::mutex mutex_;  // guards the next two
  std::deque<Lookup> lookups_;
  std::map<std::string, Duration> asked_at_;  // the recent lookups by path, in uptime

  std::deque<Watch> watches_;  // last, since their threads use the others
};

}  // namespace lagline::kubernetes
