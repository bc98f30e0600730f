#include "pipeline/engine/router.h"

#include "formats/text.h"

namespace lagline {
namespace {

// Tags can come from outside, so the cache of routes must not grow without end.
constexpr size_t kMostKnownRoutes = 16384;
constexpr int kMostReroutings = 32;

}  // namespace

void Router::add(TagPattern pattern, std::unique_ptr<Filter> filter, Reporter& reporter) {
  rules_.push_back({std::move(pattern), nullptr, std::move(filter), &reporter});
}

void Router::add(TagPattern pattern, const Outlet& outlet) {
  rules_.push_back({std::move(pattern), &outlet, nullptr, &outlet.reporter()});
}

void Router::add_rules_of(const Router& other, size_t first) {
  rules_.insert(rules_.end(), other.rules_.begin() + static_cast<ptrdiff_t>(first), other.rules_.end());
}

void Router::deliver(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& source) const {
  const size_t count = batch.records.size();
  const Untaken untaken = pass(batch, rejected, transaction, source);
  const size_t taken = count - untaken.charge_to(source, count);
  source.count_in(taken);
  transaction.after_commit([&source, taken] { source.count_out(taken); });
}

void Router::reroute(Batch& batch, Transaction& transaction, Reporter& sender) const {
  const size_t count = batch.records.size();
  Batch rejected(batch.tag);
  const Untaken untaken = pass(batch, rejected, transaction, sender);
  sender.count_out(count - untaken.charge_to(sender, count));
}

void Router::take_uncounted(Batch& batch, Transaction& transaction, Reporter& sender) const {
  Batch rejected(batch.tag);
  pass(batch, rejected, transaction, sender).charge_to(sender, 0);
}

/// A filter can make several records of one, so more may be untaken than are in the sender's books.
size_t Router::Untaken::charge_to(Reporter& sender, size_t in_its_books) const {
  const size_t charged = std::min(count, in_its_books);
  sender.count_dropped(reason, charged, [this] { return why; });
  sender.count_event(reason, count - charged, [this] { return why; });
  return charged;
}

Router::Untaken Router::pass(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& sender) const {
  thread_local int depth = 0;
  if (depth > kMostReroutings) {
    return {batch.records.size(), "routing_loop",
            fmt::format("records with the tag {} were emitted again {} times, so they are going round in a circle",
                        printable(batch.tag), kMostReroutings)};
  }
  const std::unique_ptr<int, void (*)(int*)> deeper(&++depth, [](int* count) { --*count; });

  const std::shared_ptr<const Route> route = route_for(batch.tag);
  for (const Rule* rule : route->filters) {
    rule->reporter->count_in(batch.records.size());
    rule->filter->apply(batch, rejected, *rule->reporter);
    rule->filter->observe(batch, transaction);
    transaction.sign_effects(rule->reporter->id());
    rule->reporter->count_out(batch.records.size());
  }

  Untaken untaken;
  if (route->outlet != nullptr) {
    route->outlet->write(batch, transaction);
  } else {
    untaken = {batch.records.size(), "no_match", "no <match> takes the tag " + printable(batch.tag)};
  }
  if (error_label_ != nullptr && !rejected.records.empty()) error_label_->take_uncounted(rejected, transaction, sender);
  return untaken;
}

const Reporter* Router::destination_of(const std::string& tag) const {
  const Outlet* outlet = route_for(tag)->outlet;
  return outlet != nullptr ? &outlet->reporter() : nullptr;
}

std::shared_ptr<const Router::Route> Router::route_for(const std::string& tag) const {
  const std::lock_guard lock(mutex_);
  if (const auto known = known_routes_.find(tag); known != known_routes_.end()) return known->second;

  auto route = std::make_shared<Route>();
  for (const Rule& rule : rules_) {
    if (!rule.pattern.matches(tag)) continue;
    if (rule.outlet != nullptr) {
      route->outlet = rule.outlet;
      break;
    }
    route->filters.push_back(&rule);
  }
  if (known_routes_.size() >= kMostKnownRoutes) known_routes_.clear();
  return known_routes_[tag] = std::move(route);
}

}  // namespace lagline
