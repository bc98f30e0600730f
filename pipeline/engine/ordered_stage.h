#pragma once

// Each open group is one entry of the journal:
//
//   key    = "held/", then the source's id, the name of the list of rules, the filter's id, the tag, the file, and
//            the group key
//   value  = varint count of filters passed, the filter's state, table of trails (see formats/trail.h), records
//   record = event time (8, ns), reference to its trail, then as pack() writes a Record
//
// Every text and record but the group key follows a varint size.

#include <map>
#include <set>

#include "pipeline/engine/router.h"
#include "pipeline/plugin/holding_filter.h"

namespace lagline {

/// The open groups that HoldingFilters keep for one source. Only that source's thread uses it.
class OrderedStage {
 public:
  static constexpr std::string_view kKeyPrefix = "held/";
  using ListFinder = std::function<const Router&(std::string_view name)>;

  /// `now` gives the time that timeouts go by.
  OrderedStage(Reporter& source, std::optional<Router::FilterPlace> own_joiner, std::function<Duration()> now)
      : source_(source), own_joiner_(own_joiner), now_(std::move(now)) {}

  /// The id of the source that a saved group came from.
  static std::string_view source_of(std::string_view key) { return ByteReader(key).text(); }
  /// Restores a group of an earlier run. If its filter has left the config, its records go on as they are, from the
  /// place where the filter stood.
  void restore(const std::string& key, std::string_view value, const ListFinder& find_list);

  /// Names the file of the records that follow. Unlike Batch::file, it holds when an output emits them again.
  void set_file(std::string_view file) { file_ = file; }
  /// Takes the records that must wait out of `batch`, adds the groups that have ended, and saves the open ones.
  void apply(const Router::FilterPlace& at, Batch& batch, Transaction& transaction);

  [[nodiscard]] bool is_empty() const { return groups_.empty(); }
  /// The earliest Trail::waiting_since() of the records that it holds. Instant::max() without any.
  [[nodiscard]] Instant earliest_waiting() const {
    return waiting_since_.empty() ? Instant::max() : *waiting_since_.begin();
  }
  /// No group times out sooner than after this.
  [[nodiscard]] Duration time_to_next_timeout() const;
  /// The keys of the groups that have timed out. Where `is_held_up` says that more records like those held may be
  /// waiting in the source, the timeout starts again instead.
  std::vector<std::string> timed_out(const std::function<bool(const Batch& held)>& is_held_up);
  [[nodiscard]] std::vector<std::string> keys() const;
  /// Ends a group, and takes its result through the rest of its route. Returns its tag.
  std::string release(const std::string& key, Transaction& transaction);

  /// Adds the number of records that each filter holds.
  void count_held(std::map<const Reporter*, int64_t>& held) const;

 private:
  struct Group {
    Group(const Router::FilterPlace& place, const std::string& tag, std::string_view its_file)
        : at(place), file(its_file), held(tag) {
      held.file = file;
    }

    Router::FilterPlace at;
    const std::string file;
    Batch held;
    size_t copied = 0;  // so many of the records lie in its own arena, and the others in that of the present batch
    std::string state;
    size_t saved_bytes = 0;
    Duration deadline{0};
    std::optional<Instant> waiting_since;  // once it is saved
    bool is_changed = false;
  };
  using Groups = std::map<std::string, Group>;

  [[nodiscard]] Reporter& reporter_of(const Group& group) const;
  void end_group(Group& group, Batch& batch) const;
  void save(Groups::iterator entry, Batch& batch, Transaction& transaction);
  void forget(Groups::iterator entry, Transaction& transaction);
  void start_timeout(Group& group);
  void set_waiting_since(Group& group, std::optional<Instant> since);

  Reporter& source_;
  const std::optional<Router::FilterPlace> own_joiner_;
  const std::function<Duration()> now_;
  std::string file_;
  Groups groups_;
  std::multiset<Instant> waiting_since_;  // of each group
  size_t saved_bytes_ = 0;
  Duration next_deadline_ = Duration::max();
};

}  // namespace lagline
