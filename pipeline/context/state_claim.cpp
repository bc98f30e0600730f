#include "pipeline/context/state_claim.h"

#include <set>

#include "pipeline/storage/store.h"

namespace lagline {
namespace {

std::string owner_key(std::string_view space, std::string_view stored_as) {
  return fmt::format("owner/{}{}{}", space, '\0', stored_as);
}

std::string encode_owner(const StateOwner& owner) {
  ByteWriter out;
  for (const std::string* text :
       {&owner.name, &owner.name_without_id, &owner.type, &owner.scope, &owner.pattern, &owner.target}) {
    out.text(*text);
  }
  out.varint(owner.first_run);
  out.varint(owner.last_run);
  out.varint(owner.ordinal);
  return out.str();
}

StateOwner decode_owner(std::string_view bytes) {
  ByteReader in(bytes);
  const auto text = [&] { return std::string(in.text()); };
  return {text(), text(), text(), text(), text(), text(), in.varint(), in.varint(), in.varint()};
}

uint64_t latest_run(const Store& store, const std::string& space) {
  const std::optional<std::string> saved = store.get("runs/" + space);
  return saved ? ByteReader(*saved).varint() : 0;
}

/// Matches the state that has lost its owner with the plugins of the new config.
class StateMatcher {
 public:
  StateMatcher(const Store& store, const StateSpace& space, std::span<StateClaim* const> claims)
      : space_(space), claims_(claims), run_(latest_run(store, space.name) + 1) {
    for (const auto& [stored_as, bytes] : store.get_all(owner_key(space.name, ""))) {
      orphans_[stored_as] = decode_owner(bytes);
    }
    for (const std::string& name : space.stored) orphans_.try_emplace(name, StateOwner{name, name});
    for (const auto& each : orphans_) taken_names_.insert(each.first);
  }

  StateAssignment run(Transaction& changes) {
    for (size_t i = 0; i < claims_.size(); ++i) {
      claims_[i]->owner.ordinal = i;
      take_own(*claims_[i]);
    }
    while (settle_best_match()) {
    }
    for (const auto& [stored_as, owner] : orphans_) result_.unclaimed.push_back({stored_as, owner});
    for (StateClaim* claim : claims_) {
      if (claim->stored_as.empty()) claim->stored_as = unused_name(claim->owner.name);
      transfer_state(space_.name, claim->stored_as, claim->owner, changes);
    }
    ByteWriter run;
    run.varint(run_);
    changes.put("runs/" + space_.name, run.str());
    return std::move(result_);
  }

 private:
  using Orphans = std::map<std::string, StateOwner>;
  /// Of two that are alike, the one that left the config later is the one that was edited.
  using Rank = std::pair<int, uint64_t>;

  void take_own(StateClaim& claim) {
    claim.stored_as.clear();
    claim.to_merge.clear();
    claim.owner.first_run = claim.owner.last_run = run_;
    for (auto each = orphans_.begin(); each != orphans_.end();) {
      const auto stored = each++;
      if (stored->second.name != claim.owner.name) continue;
      if (stored->second.last_run + 1 == run_) claim.owner.first_run = stored->second.first_run;
      give(stored, claim);
    }
  }

  void give(Orphans::iterator stored, StateClaim& claim) {
    if (claim.stored_as.empty()) {
      claim.stored_as = stored->first;
    } else {
      claim.to_merge.push_back(stored->first);
    }
    orphans_.erase(stored);
  }

  [[nodiscard]] bool can_merge(const StateOwner& a, const StateOwner& b) const {
    return space_.may_merge && space_.may_merge(a, b);
  }

  [[nodiscard]] Rank rank(const StateOwner& orphan, const StateClaim& claim) const {
    if (!space_.may_merge && !claim.stored_as.empty()) return {};
    StateOwner owner = claim.owner;
    for (auto [each, end] = predecessors_.equal_range(&claim); each != end; ++each) {
      if (!can_merge(orphan, each->second.owner)) return {};
      // Outputs that are joined into one were in a config together, which is no reason against it.
      owner.first_run = std::max(owner.first_run, each->second.claimants_first_run);
    }
    return {space_.similarity(orphan, owner), orphan.last_run};
  }

  /// False if no orphan is like any plugin.
  bool settle_best_match() {
    Rank best;
    auto orphan = orphans_.end();
    std::vector<StateClaim*> claimants;
    for (auto each = orphans_.begin(); each != orphans_.end(); ++each) {
      for (StateClaim* claim : claims_) {
        const Rank found = rank(each->second, *claim);
        if (found.first == 0 || found < best || (found == best && each != orphan)) continue;
        if (std::exchange(best, found) < found) claimants.clear();
        orphan = each;
        claimants.push_back(claim);
      }
    }
    if (claimants.empty()) return false;
    const auto is_alike = [&](const StateClaim* other) {
      const StateOwner& first = claimants.front()->owner;
      return other->owner.type == first.type && other->owner.target == first.target && !first.target.empty();
    };
    // Where all of them send to one place, it does not matter which.
    if (space_.may_merge && std::ranges::all_of(claimants, is_alike)) claimants.resize(1);

    std::vector<Orphans::iterator> rivals;
    for (auto each = orphans_.begin(); each != orphans_.end(); ++each) {
      const bool is_as_likely = each != orphan && rank(each->second, *claimants.front()) == best;
      if (is_as_likely && !can_merge(each->second, orphan->second)) rivals.push_back(each);
    }
    if (claimants.size() == 1 && rivals.empty()) {
      inherit(orphan, *claimants.front());
      return true;
    }
    rivals.push_back(orphan);
    for (const auto& each : rivals) {
      result_.unclaimed.push_back({each->first, each->second, {claimants.begin(), claimants.end()}, rivals.size() > 1});
      orphans_.erase(each);
    }
    return true;
  }

  void inherit(Orphans::iterator orphan, StateClaim& claimant) {
    result_.inherited.push_back({orphan->first, orphan->second.name, &claimant});
    predecessors_.insert({&claimant, {orphan->second, claimant.owner.first_run}});
    // It is the same plugin, so it is no new owner of those that it ran beside.
    claimant.owner.first_run = std::min(claimant.owner.first_run, orphan->second.first_run);
    give(orphan, claimant);
  }

  std::string unused_name(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !taken_names_.insert(name).second; ++number) name = fmt::format("{}-{}", wanted, number);
    return name;
  }

  struct Predecessor {
    StateOwner owner;
    uint64_t claimants_first_run;
  };

  const StateSpace& space_;
  const std::span<StateClaim* const> claims_;
  const uint64_t run_;
  Orphans orphans_;  // by the name that they are stored as
  std::set<std::string> taken_names_;
  std::multimap<const StateClaim*, Predecessor> predecessors_;
  StateAssignment result_;
};

}  // namespace

StateAssignment assign_state(const Store& store, const StateSpace& space, std::span<StateClaim* const> claims,
                             Transaction& changes) {
  return StateMatcher(store, space, claims).run(changes);
}

void transfer_state(std::string_view space, std::string_view stored_as, const StateOwner& owner, Transaction& changes) {
  changes.put(owner_key(space, stored_as), encode_owner(owner));
}

bool was_owned_in_last_run(const Store& store, const std::string& space, std::string_view stored_as) {
  const std::optional<std::string> owner = store.get(owner_key(space, stored_as));
  return (owner ? decode_owner(*owner).last_run : 0) == latest_run(store, space);
}

void forget_owner(std::string_view space, std::string_view stored_as, Transaction& changes) {
  changes.erase(owner_key(space, stored_as));
}

}  // namespace lagline
