#include "plugins/filter/kubernetes/cluster_view.h"

#include "formats/text.h"
#include "pipeline/context/component_registry.h"
#include "pipeline/os/waker.h"
#include "pipeline/storage/store.h"

namespace lagline::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kKeyPrefix = "kubernetes/";
constexpr Duration kSaveInterval = 1s;
constexpr Duration kLookupInterval = 5s;  // for one name
constexpr size_t kMaxRecentLookups = 256;
/// How far the node's clock may be behind the API's.
constexpr Duration kClockSlack = 2s;

/// Names come from tags and records, and go into a URL.
bool is_object_name(std::string_view name) {
  constexpr size_t kLongestName = 253;
  return !name.empty() && name.size() <= kLongestName && name[0] != '.' &&
         std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '.'; });
}

std::string key_prefix_of(std::string_view plugin_id, std::string_view resource) {
  ByteWriter id;
  id.text(plugin_id);
  return fmt::format("{}{}{}/", kKeyPrefix, id.view(), resource);
}

/// Which of the pods that have had one name wrote a record. Where that is in doubt, none is better than the wrong one.
const ObjectCache::Found* choose_pod(std::span<const ObjectCache::Found> pods, const ContainerNames& names,
                                     Instant time) {
  const auto first = [&](const auto& fits) {
    const auto found =
        std::ranges::find_if(pods, [&](const ObjectCache::Found& pod) { return fits(*pod.object, pod); });
    return found != pods.end() ? &*found : nullptr;
  };
  if (!names.pod_id.empty()) {
    return first(
        [&](const ApiObject& pod, auto&) { return pod.uid == names.pod_id || pod.static_uid == names.pod_id; });
  }
  if (const auto* by_id = first([&](const ApiObject& pod, auto&) { return pod.run_of(names) != nullptr; }))
    return by_id;
  // A container writes its first lines before kubelet has told the API its id.
  return first([&](const ApiObject& pod, const ObjectCache::Found& found) {
    return pod.created - kClockSlack <= time && (time <= found.known_until || names.container_id.empty());
  });
}

}  // namespace

void ClusterView::describe(Schema<ClusterView>& s) {
  using Self = ClusterView;
  s.include(&Self::api_);
  s.option("annotation_match", &Self::annotation_patterns_).help("Add the annotations whose keys match any of these.");
  s.option("watch", &Self::watches_changes_)
      .defaults_to("true")
      .help("Follow changes. Without it, a new pod is looked up at its first records, which get only their names.");
  s.option("watch_retry_interval", &Self::retry_interval_)
      .defaults_to("1s")
      .at_least("10ms")
      .help("The first pause after a fault. It doubles, up to 30 s.");
  s.option("cache_size", &Self::cache_size_)
      .defaults_to("1000")
      .at_least("1")
      .help("How many pods to keep beside those that are watched, such as deleted ones.");
  s.option("cache_ttl", &Self::cache_ttl_)
      .defaults_to("3600")
      .help("Look up a pod again that is not watched, if what is known of it is older than this.");
}

void ClusterView::configure(const Setup& setup, bool needs_namespaces) {
  api_.configure(setup);
  clock_ = &setup.clock();
  reporter_ = &setup.reporter();
  components_ = &setup.components();
  ObjectCache::Settings settings{key_prefix_of(reporter_->id(), "pods"), static_cast<size_t>(cache_size_)};
  located_at(setup.where("annotation_match"), [&] {
    for (const std::string& each : annotation_patterns_)
      settings.wanted_annotations.push_back(Regex::from_config(each));
  });
  if (!api_.has_address()) return;
  pods_.emplace(settings, *clock_);
  settings.key_prefix = key_prefix_of(reporter_->id(), "namespaces");
  if (needs_namespaces) namespaces_.emplace(settings, *clock_);
  setup.add_service(*this);
}

std::shared_ptr<const ApiObject> ClusterView::find_pod(const ContainerNames& names, Instant time) {
  if (!pods_ || !is_object_name(names.namespace_name) || !is_object_name(names.pod_name)) return nullptr;
  const std::vector<ObjectCache::Found> pods = pods_->find(names.namespace_name, names.pod_name);
  const ObjectCache::Found* pod = choose_pod(pods, names, time);
  refresh_if_needed(pod, *pods_, fmt::format("namespaces/{}/pods/{}", names.namespace_name, names.pod_name));
  return pod != nullptr ? pod->object : nullptr;
}

std::shared_ptr<const ApiObject> ClusterView::find_namespace(std::string_view name, Instant time) {
  if (!namespaces_ || !is_object_name(name)) return nullptr;
  const std::vector<ObjectCache::Found> all = namespaces_->find("", name);
  const auto found =
      std::ranges::find_if(all, [&](const auto& each) { return each.object->created - kClockSlack <= time; });
  refresh_if_needed(found != all.end() ? &*found : nullptr, *namespaces_, fmt::format("namespaces/{}", name));
  return found != all.end() ? found->object : nullptr;
}

void ClusterView::refresh_if_needed(const ObjectCache::Found* found, ObjectCache& cache, std::string path) {
  if (found != nullptr && found->known_until >= clock_->now() - std::max(cache_ttl_, kLookupInterval)) return;
  const std::lock_guard lock(mutex_);
  if (asked_at_.size() >= kMaxRecentLookups || lookups_.size() >= kMaxRecentLookups) return;
  if (!asked_at_.try_emplace(path, clock_->uptime()).second) return;
  lookups_.push_back({std::move(path), &cache});
  if (context_ != nullptr) context_->waker().wake();
}

void ClusterView::start(TaskContext& context) {
  context_ = &context;
  Transaction changes;
  remove_entries_of_former_filters(changes);
  if (changes.stores_anything()) context.store().submit(std::move(changes));

  const char* node = std::getenv("K8S_NODE_NAME");
  pods_->restore(context.store());
  watches_.emplace_back(Watch::Settings{"pods", node != nullptr ? node : "", watches_changes_, retry_interval_}, api_,
                        *pods_, *reporter_);
  if (namespaces_) {
    namespaces_->restore(context.store());
    watches_.emplace_back(Watch::Settings{"namespaces", "", watches_changes_, retry_interval_}, api_, *namespaces_,
                          *reporter_);
  }
  // The sources start next, and would outrun the lists with all that is waiting for them.
  const auto deadline = std::chrono::steady_clock::now() + api_.read_timeout();
  for (Watch& watch : watches_) watch.wait_for_first_list(deadline);
  // Ahead of any record, so that a crash cannot forget a pod whose log is partly read.
  save();
}

void ClusterView::remove_entries_of_former_filters(Transaction& changes) const {
  for (const auto& [key, value] : context_->store().get_all(kKeyPrefix)) {
    const std::string_view id = ByteReader(key).text();
    if (std::ranges::count(components_->plugins, id, &Reporter::id) == 0) changes.erase(std::string(kKeyPrefix) + key);
  }
}

Duration ClusterView::poll() {
  const std::optional<Lookup> lookup = take_lookup();
  if (lookup) look_up(*lookup);
  save();
  return lookup ? kPollAgain : kSaveInterval;
}

std::optional<ClusterView::Lookup> ClusterView::take_lookup() {
  const std::lock_guard lock(mutex_);
  std::erase_if(asked_at_, [now = clock_->uptime()](const auto& each) { return now - each.second >= kLookupInterval; });
  if (lookups_.empty()) return std::nullopt;
  Lookup lookup = std::move(lookups_.front());
  lookups_.pop_front();
  return lookup;
}

void ClusterView::look_up(const Lookup& lookup) {
  try {
    Arena arena;
    const std::optional<Value> object = api_.get(lookup.path, arena, [this] { return context_->stopping(); });
    if (object) lookup.cache->add(ApiObject::from_json(*object));
  } catch (const Error& error) {
    if (context_->stopping()) return;
    reporter_->count_event("api_error", 1, [&] {
      return fmt::format("cannot read {} at {}: {}", lookup.path, api_.shown_url(), error.what());
    });
  }
}

void ClusterView::save() {
  Transaction changes;
  pods_->save(changes);
  if (namespaces_) namespaces_->save(changes);
  if (changes.stores_anything()) context_->store().submit(std::move(changes));
}

void ClusterView::prepare_to_stop() {
  for (Watch& watch : watches_) watch.request_stop();
}

void ClusterView::stop() {
  prepare_to_stop();
  watches_.clear();
  save();
}

}  // namespace lagline::kubernetes
