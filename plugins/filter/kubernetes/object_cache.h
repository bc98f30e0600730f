#pragma once

// Each object is one entry of the journal:
//
//   key   = the prefix, then its uid
//   value = the last time at which it was known to exist (zigzag varint, ms), then as ApiObject::write()

#include <map>
#include <mutex>

#include "formats/time/clock.h"
#include "plugins/filter/kubernetes/api_object.h"

namespace lagline {
class Store;
class Transaction;
}  // namespace lagline

namespace lagline::kubernetes {

/// The pods, or the namespaces, that exist and that existed lately. A name may have belonged to several in turn. Any
/// thread may use it.
class ObjectCache {
 public:
  struct Settings {
    std::string key_prefix;
    size_t max_unwatched = 0;
    std::vector<Regex> wanted_annotations;
  };
  struct Found {
    std::shared_ptr<const ApiObject> object;
    Instant known_until;  // it existed until then at least; Instant::max() while a watch vouches for it
  };

  ObjectCache(Settings settings, const Clock& clock) : settings_(std::move(settings)), clock_(clock) {}

  /// Those of this name, the newest first. It counts as a use of them.
  std::vector<Found> find(std::string_view namespace_name, std::string_view name);

  /// Notes what a list or a watch says. Without `is_watched`, as at its deletion, nothing will tell of it again.
  void put(ApiObject object, bool is_watched);
  /// Notes the answer to a lookup, unless a watch knows better.
  void add(ApiObject object);
  /// Nothing vouches any longer for the objects that were watched, as when the API is away.
  void end_watch();

  void restore(const Store& store);
  /// Forgets the unwatched objects that were used longest ago, and adds all changes to `transaction`.
  void save(Transaction& transaction);

 private:
  struct Entry : Found {
    uint64_t last_use = 0;  // a count; a change is a use too
    bool was_found = false;
    bool is_changed = false;
    bool is_stored = false;
  };
  using Name = std::pair<std::string, std::string>;
  using Entries = std::multimap<Name, Entry>;

  Entries::iterator place_of(const ApiObject& object);
  Entry& update(ApiObject object);
  void evict(Transaction& transaction);

  const Settings settings_;
  const Clock& clock_;
  std::mutex mutex_;
  Entries entries_;
  uint64_t uses_ = 0;
  bool has_news_ = false;  // for save()
};

}  // namespace lagline::kubernetes
