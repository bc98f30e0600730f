#include "plugins/filter/kubernetes/object_cache.h"

#include <algorithm>

#include "pipeline/storage/store.h"

namespace lagline::kubernetes {

std::vector<ObjectCache::Found> ObjectCache::find(std::string_view namespace_name, std::string_view name) {
  std::vector<Found> found;
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = entries_.equal_range(Name(namespace_name, name)); each != end; ++each) {
    Entry& entry = each->second;
    entry.last_use = ++uses_;
    has_news_ |= !std::exchange(entry.was_found, true);
    found.push_back(entry);
  }
  std::ranges::sort(found, std::greater(),
                    [](const Found& each) { return std::pair(each.object->created, each.known_until); });
  return found;
}

void ObjectCache::put(ApiObject object, bool is_watched) {
  const std::lock_guard lock(mutex_);
  update(std::move(object)).known_until = is_watched ? Instant::max() : clock_.now();
}

void ObjectCache::add(ApiObject object) {
  const std::lock_guard lock(mutex_);
  if (const auto known = place_of(object); known != entries_.end() && known->second.known_until == Instant::max())
    return;
  update(std::move(object)).known_until = clock_.now();
}

ObjectCache::Entries::iterator ObjectCache::place_of(const ApiObject& object) {
  const auto [first, end] = entries_.equal_range(Name(object.namespace_name, object.name));
  const auto place = std::find_if(first, end, [&](const auto& each) { return each.second.object->uid == object.uid; });
  return place != end ? place : entries_.end();
}

ObjectCache::Entry& ObjectCache::update(ApiObject object) {
  // Annotations can hold a pod's whole spec, with its secrets.
  std::erase_if(object.annotations, [&](const auto& annotation) {
    return std::ranges::none_of(settings_.wanted_annotations,
                                [&](const Regex& wanted) { return wanted.matches(annotation.first); });
  });
  auto place = place_of(object);
  if (place == entries_.end()) place = entries_.emplace(Name(object.namespace_name, object.name), Entry());
  Entry& entry = place->second;
  if (entry.object) object.keep_runs_of(*entry.object);
  entry.last_use = ++uses_;
  has_news_ = true;
  if (entry.object && *entry.object == object) return entry;
  entry.object = std::make_shared<const ApiObject>(std::move(object));
  entry.is_changed = true;
  return entry;
}

void ObjectCache::end_watch() {
  const std::lock_guard lock(mutex_);
  const Instant now = clock_.now();
  for (auto& [name, entry] : entries_) entry.known_until = std::min(entry.known_until, now);
}

void ObjectCache::restore(const Store& store) {
  const std::lock_guard lock(mutex_);
  for (const auto& [uid, value] : store.get_all(settings_.key_prefix)) {
    ByteReader in(value);
    const Instant known_until = nearest_instant(in.signed_varint());
    Entry& entry = update(ApiObject::read(in));
    entry.known_until = known_until;
    entry.is_changed = false;
    entry.is_stored = true;
  }
}

void ObjectCache::save(Transaction& transaction) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_news_, false)) return;
  // A watch of a whole cluster brings many pods whose logs never come here.
  const bool saves_all = entries_.size() <= settings_.max_unwatched;
  if (!saves_all) evict(transaction);
  for (auto& [name, entry] : entries_) {
    if (!entry.is_changed || !(saves_all || entry.was_found)) continue;
    ByteWriter value;
    value.signed_varint(epoch_millis(std::min(entry.known_until, clock_.now())));
    entry.object->write(value);
    transaction.put(settings_.key_prefix + entry.object->uid, value.str());
    entry.is_changed = false;
    entry.is_stored = true;
  }
}

void ObjectCache::evict(Transaction& transaction) {
  std::vector<Entries::iterator> unwatched;
  for (auto each = entries_.begin(); each != entries_.end(); ++each) {
    if (each->second.known_until != Instant::max()) unwatched.push_back(each);
  }
  if (unwatched.size() <= settings_.max_unwatched) return;
  std::ranges::sort(unwatched, std::greater(),
                    [](Entries::iterator each) { return std::pair(each->second.was_found, each->second.last_use); });
  for (const Entries::iterator each : std::span(unwatched).subspan(settings_.max_unwatched)) {
    if (each->second.is_stored) transaction.erase(settings_.key_prefix + each->second.object->uid);
    entries_.erase(each);
  }
}

}  // namespace lagline::kubernetes
