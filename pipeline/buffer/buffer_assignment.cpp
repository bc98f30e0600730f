#include "pipeline/buffer/buffer_assignment.h"

#include "formats/text.h"
#include "pipeline/buffer/buffer_queue.h"

namespace lagline {
namespace {

/// Whether `pattern` takes one of the alternatives of `other`, read as a tag.
bool takes_some_of(const std::string& pattern, std::string_view other) {
  const TagPattern compiled(pattern);
  return other.empty() || std::ranges::any_of(split(other, ' '), [&](auto word) { return compiled.matches(word); });
}

std::string_view host_in(std::string_view target) { return target.substr(0, target.find_first_of(": ")); }

/// A buffer of format version 1 identifies its output only through its name: the type, label, pattern and destination.
StateOwner guess_owner(StateOwner before, const StateOwner& now) {
  const auto as_in_a_name = [](const std::string& text) {
    const std::string name = BufferLog::folder_name(text + ' ');
    return name.substr(0, name.rfind("_-"));
  };
  if (!before.name.starts_with(now.type + '_')) return before;
  before.type = now.type;
  before.scope = now.scope;
  const std::string place(trim(fmt::format("{} {}", now.scope, now.pattern)));
  const bool is_in_place = before.name.starts_with(as_in_a_name(fmt::format("{}:{}", now.type, place)) + '_');
  before.pattern = is_in_place ? now.pattern : "?";
  if (before.name.find('_' + as_in_a_name(now.target) + '-') != std::string::npos) before.target = now.target;
  return before;
}

/// From 0 to 7.
int similarity_of_destinations(const StateOwner& before, const StateOwner& now) {
  if (before.type != now.type) return 0;
  return (before.target == now.target ? 4 : 0) + (host_in(before.target) == host_in(now.target) ? 2 : 0) + 1;
}

bool shares_tags(const StateOwner& before, const StateOwner& now) {
  return before.scope == now.scope &&
         (takes_some_of(now.pattern, before.pattern) || takes_some_of(before.pattern, now.pattern));
}

/// Records go where the config now sends their tags. Only failing that do they follow their destination.
int similarity_of_outputs(std::span<StateClaim* const> all, const StateOwner& stored, const StateOwner& now) {
  if (stored.name_without_id == now.name_without_id) return 100;
  const StateOwner before = stored.is_known() ? stored : guess_owner(stored, now);
  if (!before.is_known()) return 0;
  const bool same_type = before.type == now.type;
  const bool same_target = same_type && before.target == now.target;
  const bool same_scope = before.scope == now.scope;
  const bool same_pattern = before.pattern == now.pattern;
  const bool takes_its_tags = same_scope && takes_some_of(now.pattern, before.pattern);
  // An output that ran beside the old one has had its own copy of the records, or was never meant to get them. That
  // does not hold for a later <match> that sends to the same place.
  if (!came_after(before, now)) return same_target && takes_its_tags && !same_pattern ? 1 : 0;
  const int destination = similarity_of_destinations(before, now);
  if (same_scope && same_pattern) return 50 + destination;
  if (shares_tags(before, now)) {
    const auto takes_other_tags = [&](const StateClaim* other) {
      return other->owner.pattern != now.pattern && came_after(before, other->owner) &&
             shares_tags(before, other->owner);
    };
    const auto is_better_store = [&](const StateClaim* other) {
      return other->owner.scope == now.scope && other->owner.pattern == now.pattern &&
             similarity_of_destinations(before, other->owner) > destination;
    };
    if (std::ranges::none_of(all, takes_other_tags)) return 40 + destination;
    // The best store of each <match> is equal to the others, so that they share the records by tag.
    return std::ranges::any_of(all, is_better_store) ? 0 : 40;
  }
  return same_target || (same_type && same_pattern) ? 10 + destination : 0;
}

/// For each <match> among the candidates, in order, its store that is most like the old output. Empty if that is not
/// clear for one of them.
std::vector<BufferQueue::Share> shares_of(const StateAssignment::Unclaimed& buffer,
                                          std::span<BufferQueue* const> queues) {
  const auto score = [&](const StateClaim* claim) {
    const StateOwner& now = claim->owner;
    return similarity_of_destinations(buffer.owner.is_known() ? buffer.owner : guess_owner(buffer.owner, now), now);
  };
  std::vector<BufferQueue::Share> shares;
  for (const StateClaim* claim : buffer.candidates) {
    bool is_best = true;
    bool is_tied = false;
    for (const StateClaim* other : buffer.candidates) {
      if (other->owner.scope != claim->owner.scope) return {};
      if (other == claim || other->owner.pattern != claim->owner.pattern) continue;
      is_best &= score(other) <= score(claim);
      is_tied |= score(other) == score(claim);
    }
    if (is_best && is_tied) return {};
    if (is_best) shares.push_back({TagPattern(claim->owner.pattern), queues[claim->owner.ordinal]});
  }
  return shares;
}

/// The stores of one copy hold the same records, so one destination must not get those of both.
bool may_share_an_owner(const StateOwner& a, const StateOwner& b) {
  return a.is_known() && b.is_known() && (a.scope != b.scope || a.pattern != b.pattern);
}

std::string records_in_words(std::optional<uint64_t> count) {
  return !count ? "unsent records" : *count == 1 ? "1 unsent record" : fmt::format("{} unsent records", *count);
}

std::string describe_unclaimed(const StateAssignment::Unclaimed& buffer, std::optional<uint64_t> records,
                               const Store& store) {
  std::string doubt = "no output owns it";
  if (!buffer.candidates.empty()) {
    std::vector<std::string_view> ids;
    for (const StateClaim* claim : buffer.candidates) ids.emplace_back(claim->plugin->id());
    doubt = fmt::format("it is not clear whether it belongs to {}", printable(join(ids, " or to ")));
  }
  return fmt::format(
      "{}/buffers/{} holds {}, and {}; an output with @id {} would send them, as would lagline replay OUTPUT_ID "
      "--from-buffer {}. To give them up, delete that folder and reload.",
      store.root(), buffer.stored_as, records_in_words(records), doubt, buffer.owner.name, buffer.stored_as);
}

}  // namespace

std::map<std::string, std::string> assign_buffers(Store& store, std::span<BufferQueue* const> queues) {
  std::vector<StateClaim*> claims;
  for (BufferQueue* queue : queues) claims.push_back(&queue->claim());
  const bool may_write = store.access() == Store::Access::Exclusive;
  const std::map<std::string, std::optional<uint64_t>> waiting = BufferLog::count_unopened(store);
  const auto records_in = [&](const std::string& name) { return waiting.contains(name) ? waiting.at(name) : 0; };
  StateSpace space{std::string(BufferLog::kStateSpace),
                   {},
                   std::bind_front(similarity_of_outputs, std::span(claims)),
                   may_share_an_owner};
  for (const auto& each : waiting) space.stored.push_back(each.first);

  Transaction changes;
  const StateAssignment assignment = assign_state(store, space, claims, changes);
  if (may_write) store.submit(std::move(changes));
  const auto log_takeover = [&](const Reporter& output, const std::string& stored_as, std::string_view from,
                                bool is_shared) {
    output.log(LogLevel::Info, "{} over {}{} from the buffer {}", may_write ? "taking" : "would take",
               is_shared ? "its tags' part of " : "", records_in_words(records_in(stored_as)), from);
  };
  for (const StateAssignment::Inherited& each : assignment.inherited) {
    if (records_in(each.stored_as) != 0) log_takeover(*each.claimant->plugin, each.stored_as, each.from, false);
  }
  std::map<std::string, std::string> problems;
  for (const StateAssignment::Unclaimed& each : assignment.unclaimed) {
    if (records_in(each.stored_as) == 0) {
      if (may_write) attempt([&] { BufferLog::remove(store, each.stored_as); });
    } else if (const auto shares = each.has_rivals ? std::vector<BufferQueue::Share>() : shares_of(each, queues);
               shares.empty()) {
      problems[each.stored_as] = describe_unclaimed(each, records_in(each.stored_as), store);
    } else {
      for (const BufferQueue::Share& share : shares) {
        log_takeover(*share.queue->claim().plugin, each.stored_as, each.owner.name, shares.size() > 1);
      }
      shares.front().queue->inherit(each.stored_as, shares);
    }
  }
  return problems;
}

}  // namespace lagline
