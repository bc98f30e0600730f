#include "pipeline/engine/router.h"

#include "formats/text.h"
#include "pipeline/engine/ordered_stage.h"

namespace lagline {
namespace {

// Tags can come from outside, so the cache of routes must not grow without end.
constexpr size_t kMaxKnownRoutes = 16384;
constexpr int kMaxReroutings = 32;

/// Counts how often this thread has entered a router without leaving it.
class Rerouting {
 public:
  Rerouting() { ++depth_; }
  Rerouting(const Rerouting&) = delete;
  ~Rerouting() { --depth_; }

  [[nodiscard]] static bool is_a_loop() { return depth_ > kMaxReroutings + 1; }

 private:
  static inline thread_local int depth_ = 0;
};

}  // namespace

void Router::add(TagPattern pattern, std::shared_ptr<const Filter> filter, Reporter& reporter) {
  rules_.push_back({std::move(pattern), nullptr, std::move(filter), &reporter});
}

void Router::add(TagPattern pattern, const OutputHandle& handle) {
  rules_.push_back({std::move(pattern), &handle, nullptr, &handle.reporter()});
}

void Router::add_rules_of(const Router& other, size_t first) {
  rules_.insert(rules_.end(), other.rules_.begin() + static_cast<ptrdiff_t>(first), other.rules_.end());
}

void Router::deliver(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& source,
                     const std::optional<FilterPlace>& joiner) const {
  const size_t count = batch.records.size();
  if (joiner) transaction.ordered_stage->apply(*joiner, batch, transaction);
  const Unrouted unrouted = pass(batch, rejected, transaction, source);
  const size_t taken = count - unrouted.charge_to(source, count);
  source.count_in(taken);
  transaction.after_commit([&source, taken] { source.count_out(taken); });
}

void Router::reroute(Batch& batch, Transaction& transaction, Reporter& sender) const {
  const size_t count = batch.records.size();
  sender.tap_point().show(batch);
  Batch rejected(batch.tag);
  const Unrouted unrouted = pass(batch, rejected, transaction, sender);
  sender.count_out(count - unrouted.charge_to(sender, count));
}

void Router::take_uncounted(Batch& batch, Transaction& transaction, Reporter& sender) const {
  resume(0, batch, transaction, sender);
}

void Router::resume(size_t passed, Batch& batch, Transaction& transaction, Reporter& sender) const {
  Batch rejected(batch.tag);
  pass(batch, rejected, transaction, sender, passed).charge_to(sender, 0);
}

std::optional<Router::FilterPlace> Router::find_holding_filter(const std::string& tag, std::string_view id) const {
  const std::shared_ptr<const Route> route = route_for(tag);
  for (size_t i = 0; i < route->filters.size(); ++i) {
    const Rule& rule = *route->filters[i];
    const HoldingFilter* filter = rule.filter->as_holding();
    if (filter != nullptr && rule.reporter->id() == id) return FilterPlace{this, i + 1, filter, rule.reporter};
  }
  return std::nullopt;
}

/// A filter can make several records of one, so more may be unrouted than the sender has counted.
size_t Router::Unrouted::charge_to(Reporter& sender, size_t counted_in) const {
  const size_t charged = std::min(count, counted_in);
  sender.count_dropped(reason, charged, [this] { return why; });
  sender.count_event(reason, count - charged, [this] { return why; });
  return charged;
}

Router::Unrouted Router::pass(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& sender,
                              size_t passed) const {
  const Rerouting rerouting;
  if (Rerouting::is_a_loop()) {
    return {batch.records.size(), "routing_loop",
            fmt::format("records with the tag {} were emitted again {} times, so they are going round in a circle",
                        printable(batch.tag), kMaxReroutings)};
  }

  const std::shared_ptr<const Route> route = route_for(batch.tag);
  for (size_t i = passed; i < route->filters.size(); ++i) {
    const Rule* rule = route->filters[i];
    if (const HoldingFilter* holding = rule->filter->as_holding()) {
      if (transaction.ordered_stage == nullptr)
        fail("{} cannot hold records that come from a buffer", rule->reporter->id());
      transaction.ordered_stage->apply({this, i + 1, holding, rule->reporter}, batch, transaction);
      continue;
    }
    rule->reporter->count_in(batch.records.size());
    rule->filter->apply(batch, rejected, *rule->reporter);
    rule->filter->observe(batch, transaction);
    rule->reporter->tap_point().show(batch);
    transaction.set_effects_output(rule->reporter->id());
    rule->reporter->count_out(batch.records.size());
  }

  Unrouted unrouted;
  if (route->handle != nullptr) {
    route->handle->write(batch, transaction);
  } else {
    unrouted = {batch.records.size(), "no_match", "no <match> takes the tag " + printable(batch.tag)};
  }
  if (error_label_ != nullptr && !rejected.records.empty()) error_label_->take_uncounted(rejected, transaction, sender);
  return unrouted;
}

void Router::find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const {
  const Rerouting rerouting;
  const OutputHandle* handle = route_for(tag)->handle;
  if (handle != nullptr && !Rerouting::is_a_loop()) handle->output().find_queues(tag, queues);
}

const Reporter* Router::destination_of(const std::string& tag) const {
  const OutputHandle* handle = route_for(tag)->handle;
  return handle != nullptr ? &handle->reporter() : nullptr;
}

std::shared_ptr<const Router::Route> Router::route_for(const std::string& tag) const {
  const std::lock_guard lock(mutex_);
  if (const auto known = known_routes_.find(tag); known != known_routes_.end()) return known->second;

  auto route = std::make_shared<Route>();
  for (const Rule& rule : rules_) {
    if (!rule.pattern.matches(tag)) continue;
    if (rule.handle != nullptr) {
      route->handle = rule.handle;
      break;
    }
    route->filters.push_back(&rule);
  }
  if (known_routes_.size() >= kMaxKnownRoutes) known_routes_.clear();
  return known_routes_[tag] = std::move(route);
}

}  // namespace lagline
