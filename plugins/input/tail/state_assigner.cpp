#include "plugins/input/tail/state_assigner.h"

#include <algorithm>

#include "plugins/input/tail/moved_files.h"
#include "plugins/input/tail/pos_file.h"
#include "plugins/input/tail/spool.h"

namespace lagline::tail {
namespace {

bool is_an_id(std::string_view state_name) { return !state_name.starts_with("tail:"); }

/// Whether `files` has the file under its own name, or under the one that it was rotated from.
template <class Files>
bool has_file(const Files& files, const Checkpoint& checkpoint) {
  return files.covers(checkpoint.path, checkpoint.origin) ||
         (!checkpoint.rotated && files.covers(checkpoint.path, checkpoint.real_path));
}

bool any_has_file(const std::vector<Coverage>& coverages, const Checkpoint& checkpoint) {
  return std::ranges::any_of(coverages, [&](const Coverage& each) { return has_file(each, checkpoint); });
}

Instant last_written(const SavedState& state) {
  Instant last;
  for (const auto& [serial, checkpoint] : state.checkpoints) last = std::max(last, checkpoint.modified);
  return last;
}

void hand_over(SavedState& state, const PathMatcher& matcher) {
  std::erase_if(state.checkpoints, [&](const auto& each) { return has_file(matcher, each.second); });
  for (Coverage& coverage : state.history.followed) coverage.handed_over.push_back(matcher);
}

class StateAssigner {
 public:
  StateAssigner(const Store& store, std::span<const ConfiguredTail> configured_tails)
      : store_(store), spare_(CheckpointStore::read_all(store)) {
    for (const auto& [name, state] : spare_) run_ = std::max(run_, state.history.run + 1);
    for (const ConfiguredTail& claimant : configured_tails)
      tails_.push_back({claimant, PathMatcher(claimant.options.paths.at_any_time()), tails_.size()});
  }

  std::vector<SavedState> assign(Transaction& changes) && {
    follow_moved_files();
    for (Tail& tail : tails_) keep_own(tail);
    for (Tail& tail : tails_) {
      if (tail.is_edited) take_spare(tail);
    }
    for (const auto& [name, tail] : taken_) hand_over(spare_.at(name), tail->matcher);
    for (const std::string& name : changed_) save_spare(name, changes);
    std::vector<SavedState> states;
    for (Tail& tail : tails_) states.push_back(save_own(tail, changes));
    return states;
  }

 private:
  struct Tail : ConfiguredTail {
    PathMatcher matcher;
    size_t index;
    SavedState state{};
    bool is_edited = true;       // or new
    bool starts_afresh = false;  // from its pos_file
    uint64_t last_run = 0;       // of its own state
  };

  /// Format version 1 did not say which pos_file it had, unless by the state's name.
  static bool wrote_pos_file_of(const Tail& tail, const std::string& name, const SourceHistory& history) {
    const Options& options = tail.options;
    if (!options.pos_file || !history.wrote_pos_file) return false;
    if (!history.pos_file.empty()) return history.pos_file == *options.pos_file;
    return name == options.state_name || name == "tail:" + *options.pos_file ||
           (is_an_id(name) && !lacks_pos_file(tail));
  }
  static bool lacks_pos_file(const Tail& tail) { return PosFile(*tail.options.pos_file, false).is_missing(); }

  /// Deleting the pos_file is how fluentd's users read their files again. A reboot may delete it too, so only the
  /// positions of the files that are still in place are dropped, and rotated files are finished as usual.
  static void reread_if_pos_file_is_deleted(Tail& tail) {
    SourceHistory& history = tail.state.history;
    if (!tail.options.read_from_head || !history.wrote_pos_file || !lacks_pos_file(tail)) return;
    tail.reporter.log(LogLevel::Warn, "pos_file {} was deleted, so the files are read again", *tail.options.pos_file);
    std::erase_if(tail.state.checkpoints,
                  [](const auto& each) { return !each.second.rotated && each.second.is_in_place(); });
    history.wrote_pos_file = false;
    tail.is_edited = true;
  }

  /// Renames the checkpoints that no tail covers, if their files have been moved to where an edited tail looks.
  void follow_moved_files() {
    const auto has_new_paths = [&](const Tail& tail) {
      const auto own = spare_.find(tail.options.state_name);
      return own == spare_.end() || own->second.history.patterns != tail.matcher.patterns();
    };
    if (std::ranges::none_of(tails_, has_new_paths)) return;
    MovedFiles moved;
    for (auto& [name, state] : spare_) {
      for (auto& each : state.checkpoints) {
        const auto covers_it = [&](const Tail& tail) { return has_file(tail.matcher, each.second); };
        if (std::ranges::none_of(tails_, covers_it)) moved.add_if_moved(each.second, state);
      }
    }
    for (const Tail& tail : tails_) {
      if (has_new_paths(tail)) moved.find_among(tail.matcher.patterns());
    }
  }

  void keep_own(Tail& tail) {
    const std::string& name = tail.options.state_name;
    auto own = spare_.extract(name);
    if (!own) return;
    tail.state = std::move(own.mapped());
    SourceHistory& history = tail.state.history;
    history.wrote_pos_file = wrote_pos_file_of(tail, name, history);
    tail.last_run = history.run;
    tail.is_edited = history.patterns != tail.matcher.patterns() || history.run + 1 < run_;
    if (!tail.is_edited) return;

    SavedState rest = tail.state;
    rest.history.wrote_pos_file = false;
    hand_over(rest, tail.matcher);
    for (const auto& [serial, checkpoint] : rest.checkpoints) tail.state.checkpoints.erase(serial);
    const std::string rest_name = fmt::format("{}#rest{}", name, run_);
    spare_[rest_name] = std::move(rest);
    changed_.insert(rest_name);
  }

  void take_spare(Tail& tail) {
    // If this source was removed from the config for a while, what other sources did since then takes priority.
    std::vector<Coverage>& followed = tail.state.history.followed;
    std::vector<Coverage> own = std::exchange(followed, {});
    const bool has_own = !own.empty();
    const auto restore_own = [&] { std::ranges::copy(std::exchange(own, {}), std::back_inserter(followed)); };
    for (const std::string& name : spare_by_likeness(tail)) {
      const SavedState& spare = spare_.at(name);
      if (spare.history.run <= tail.last_run) restore_own();
      const bool has_its_pos_file = wrote_pos_file_of(tail, name, spare.history);
      // A user sets a new @id to say that fluentd has advanced the pos_file.
      tail.starts_afresh |=
          has_its_pos_file && is_an_id(name) && is_an_id(tail.options.state_name) && !has_own && !lacks_pos_file(tail);
      const bool is_related = tail.starts_afresh ? has_its_pos_file : take_from(spare, tail);
      if (!is_related) continue;
      if (tail.starts_afresh) take_spooled(spare, tail);
      tail.state.history.wrote_pos_file |= has_its_pos_file && !tail.starts_afresh;
      taken_.emplace(name, &tail);
      changed_.insert(name);
    }
    if (!tail.starts_afresh) restore_own();
  }

  [[nodiscard]] std::vector<std::string> spare_by_likeness(const Tail& tail) const {
    const Options& options = tail.options;
    using Likeness = std::tuple<uint64_t, bool, bool, bool, bool, Instant>;
    std::multimap<Likeness, std::string, std::greater<>> sorted;
    for (const auto& [name, state] : spare_) {
      const SourceHistory& history = state.history;
      const bool has_tag = history.tag == options.tag || name.starts_with(fmt::format("tail:{}:", options.tag));
      sorted.emplace(
          Likeness(history.run, wrote_pos_file_of(tail, name, history), has_tag,
                   history.patterns == tail.matcher.patterns(), history.index == tail.index, last_written(state)),
          name);
    }
    std::vector<std::string> names;
    for (const auto& [likeness, name] : sorted) names.push_back(name);
    return names;
  }

  /// fluentd cannot have read these.
  static void take_spooled(const SavedState& spare, Tail& tail) {
    std::map<Serial, Checkpoint>& own = tail.state.checkpoints;
    for (const auto& [serial, checkpoint] : spare.checkpoints) {
      if (!is_spool_file(checkpoint.real_path) || !has_file(tail.matcher, checkpoint)) continue;
      own.emplace(own.empty() ? 1 : own.rbegin()->first + 1, checkpoint);
    }
  }

  /// False if the two have nothing in common.
  static bool take_from(const SavedState& spare, Tail& tail) {
    SavedState& state = tail.state;
    SourceHistory& history = state.history;
    bool is_related = spare.checkpoints.empty() && spare.history.patterns == tail.matcher.patterns();
    Serial last = state.checkpoints.empty() ? 0 : state.checkpoints.rbegin()->first;
    std::set<std::string> known;
    for (const auto& [serial, checkpoint] : state.checkpoints) known.insert(checkpoint.origin);
    for (const auto& [serial, checkpoint] : spare.checkpoints) {
      if (known.contains(checkpoint.origin)) continue;
      if (!has_file(tail.matcher, checkpoint) || any_has_file(history.followed, checkpoint)) continue;
      state.checkpoints[++last] = checkpoint;
      is_related = true;
    }
    // Even with no file in common, this shows that a file which exists now was created since that run.
    history.followed.insert(history.followed.end(), spare.history.followed.begin(), spare.history.followed.end());
    if (!is_related) return false;
    history.knows_all_rotations &= spare.history.knows_all_rotations;
    if (!spare.dates_seen_until && spare.checkpoints.empty()) return true;
    const Instant seen_until = spare.dates_seen_until.value_or(last_written(spare));
    state.dates_seen_until = std::min(state.dates_seen_until.value_or(seen_until), seen_until);
    return true;
  }

  void save_spare(const std::string& name, Transaction& changes) const {
    const SavedState& state = spare_.at(name);
    const CheckpointStore checkpoint_store(store_, name);
    checkpoint_store.clear(changes);
    const auto exists = [](const auto& each) { return status_of(each.second.real_path).has_value(); };
    if (std::ranges::any_of(state.checkpoints, exists)) checkpoint_store.put_all(changes, state);
  }

  SavedState save_own(Tail& tail, Transaction& changes) const {
    reread_if_pos_file_is_deleted(tail);
    SourceHistory& history = tail.state.history;
    history.patterns = tail.matcher.patterns();
    history.tag = tail.options.tag;
    history.pos_file = tail.options.pos_file.value_or("");
    history.run = run_;
    history.index = tail.index;
    const CheckpointStore checkpoint_store(store_, tail.options.state_name);
    if (tail.is_edited) {
      checkpoint_store.clear(changes);
      checkpoint_store.put_all(changes, tail.state);
    } else {
      checkpoint_store.put(changes, history);
    }
    return std::move(tail.state);
  }

  const Store& store_;
  std::map<std::string, SavedState> spare_;  // by name, the states that no tail has kept
  std::vector<Tail> tails_;
  std::multimap<std::string, const Tail*> taken_;
  std::set<std::string> changed_;
  uint64_t run_ = 1;
};

}  // namespace

std::vector<SavedState> assign_saved_states(const Store& store, std::span<const ConfiguredTail> tails,
                                            Transaction& changes) {
  return StateAssigner(store, tails).assign(changes);
}

}  // namespace lagline::tail
