#pragma once

// Stored state keeps the name that it was first given, and a journal entry says whose it is now:
//
//   owner/SPACE\0STORED_NAME   the StateOwner's texts in their order, then its first and last run, and its ordinal
//   runs/SPACE                 the number of the latest run
//
// So when a config edit changes a plugin's name, the plugin takes its state over by changing that entry alone.

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace lagline {

class Reporter;
class Store;
class Transaction;

/// What is known of the plugin that some stored state belongs to. For state of format version 1 that is only `name`.
struct StateOwner {
  std::string name;             // its @id, else name_without_id
  std::string name_without_id;  // made from its type and options
  std::string type;
  std::string scope;    // an output's <worker> and <label>, or a consumer's start_from
  std::string pattern;  // the tags that it takes or emits
  std::string target;   // where it sends, or what it computes
  // Each start or reload is a run. It was in the config in these two, and in all between them.
  uint64_t first_run = 0;
  uint64_t last_run = 0;
  uint64_t ordinal = 0;  // its place among the plugins that claim such state

  [[nodiscard]] bool is_known() const { return !type.empty(); }
  [[nodiscard]] bool has_id() const { return name != name_without_id; }
};

/// A plugin's claim to its state.
struct StateClaim {
  StateOwner owner;
  const Reporter* plugin = nullptr;

  // From assign_state().
  std::string stored_as;
  std::vector<std::string> to_merge;  // further state, which stays with its old owner until transfer_state()
};

/// One kind of state, in which names are unique.
struct StateSpace {
  std::string name;
  std::vector<std::string> stored;
  /// How sure it is that the plugin `now` is the plugin `before` after an edit: 0 for not at all, and higher for surer.
  std::function<int(const StateOwner& before, const StateOwner& now)> similarity;
  /// Whether one plugin can be the new owner of both. Without it, a plugin has one state at most.
  std::function<bool(const StateOwner&, const StateOwner&)> may_merge;
};

struct StateAssignment {
  struct Inherited {
    std::string stored_as;
    std::string from;  // the old owner's name
    const StateClaim* claimant;
  };
  struct Unclaimed {
    std::string stored_as;
    StateOwner owner;                           // its name is an @id that would claim it
    std::vector<const StateClaim*> candidates;  // those that fit equally well, if any
    bool has_rivals = false;                    // other state that they cannot have as well fits them equally
  };

  std::vector<Inherited> inherited;
  std::vector<Unclaimed> unclaimed;
};

/// Gives each claim the state of its name, or else what a plugin that has left the config has passed on to it. It
/// changes nothing itself: `changes` must be committed before any of that state is.
StateAssignment assign_state(const Store& store, const StateSpace& space, std::span<StateClaim* const> claims,
                             Transaction& changes);

void transfer_state(std::string_view space, std::string_view stored_as, const StateOwner& owner, Transaction& changes);

/// False if the state's owner had left the config before the latest run.
bool was_owned_in_last_run(const Store& store, const std::string& space, std::string_view stored_as);

/// For state that is being deleted.
void forget_owner(std::string_view space, std::string_view stored_as, Transaction& changes);

/// False if the two were ever in one config.
inline bool came_after(const StateOwner& before, const StateOwner& now) { return now.first_run > before.last_run; }

}  // namespace lagline
