#include "plugins/filter/kubernetes/watch.h"

#include "formats/uri.h"

namespace lagline::kubernetes {
namespace {

constexpr Duration kLongestPause = std::chrono::seconds(30);

std::string version_of(const Value& object) { return to_text(member(member(object, "metadata"), "resourceVersion")); }

}  // namespace

Watch::Watch(Settings settings, const ApiClient& api, ObjectCache& cache, Reporter& reporter)
    : settings_(std::move(settings)),
      api_(api),
      cache_(cache),
      reporter_(reporter),
      next_pause_(settings_.retry_interval),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watch::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto began = std::chrono::steady_clock::now();
    try {
      std::string version = list([&] { return stop.stop_requested(); });
      note_first_list();
      if (!settings_.follows) return;
      follow(std::move(version), stop);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      reporter_.count_event("api_error", 1, [&] {
        return fmt::format("cannot read the {} at {}, so new ones get only their names: {}", settings_.resource,
                           api_.shown_url(), error.what());
      });
    }
    // The next list does not say what was deleted meanwhile.
    cache_.end_watch();
    note_first_list();
    if (!settings_.follows) return;
    pause(next_pause_ - (std::chrono::steady_clock::now() - began), stop);
    next_pause_ = std::max(std::min(2 * next_pause_, kLongestPause), settings_.retry_interval);
  }
}

std::string Watch::list(const std::function<bool()>& is_cancelled) {
  // Version 0 lets the API answer from memory, as it does for kubelet. It then ignores a limit.
  const std::string first_query = settings_.node.empty() ? "limit=250" : "resourceVersion=0";
  for (std::string query = first_query;;) {
    Arena arena;
    const std::optional<Value> page = api_.get(path_with(query), arena, is_cancelled);
    if (!page || version_of(*page).empty()) fail("it has no such list");
    if (const Value items = member(*page, "items"); items.is_array()) {
      for (const Value& item : items.items()) cache_.put(ApiObject::from_json(item), settings_.follows);
    }
    const std::string next = to_text(member(member(*page, "metadata"), "continue"));
    if (next.empty()) return version_of(*page);
    query = "limit=250&continue=" + uri_encode(next);
  }
}

/// Returns when the API has forgotten the version, or at a stop.
void Watch::follow(std::string version, const std::stop_token& stop) {
  const auto on_event = [&](const Value& event) {
    const Value type = member(event, "type");
    const Value object = member(event, "object");
    if (type != Value::text("BOOKMARK")) cache_.put(ApiObject::from_json(object), type != Value::text("DELETED"));
    version = version_of(object);
    next_pause_ = settings_.retry_interval;
  };
  while (!stop.stop_requested()) {
    const auto began = std::chrono::steady_clock::now();
    const std::string query = "allowWatchBookmarks=true&resourceVersion=" + uri_encode(version);
    if (!api_.watch(path_with(query), on_event, [&] { return stop.stop_requested(); })) return;
    // A proxy may end each watch at once.
    pause(settings_.retry_interval - (std::chrono::steady_clock::now() - began), stop);
  }
}

std::string Watch::path_with(std::string_view query) const {
  std::string path = fmt::format("{}?{}", settings_.resource, query);
  if (!settings_.node.empty()) path += "&fieldSelector=" + uri_encode("spec.nodeName=" + settings_.node);
  return path;
}

void Watch::note_first_list() {
  const std::lock_guard lock(mutex_);
  has_tried_list_ = true;
  changed_.notify_all();
}

void Watch::wait_for_first_list(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return has_tried_list_; });
}

void Watch::pause(Duration time, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, time, [] { return false; });
}

}  // namespace lagline::kubernetes
