#include "pipeline/engine/router.h"

#include "formats/text.h"

namespace lagline {
namespace {

// Tags can come from outside, so the cache of routes must not grow without end.
constexpr size_t kMostKnownRoutes = 16384;

}  // namespace

void Router::add(TagPattern pattern, std::unique_ptr<Filter> filter, Reporter& reporter) {
  rules_.push_back({std::move(pattern), std::move(filter), nullptr, &reporter});
}

void Router::add(TagPattern pattern, std::unique_ptr<Output> output, Reporter& reporter) {
  rules_.push_back({std::move(pattern), nullptr, std::move(output), &reporter});
}

void Router::deliver(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& source) const {
  const std::shared_ptr<const Route> route = route_for(batch.tag);
  for (const Rule* rule : route->filters) {
    rule->reporter->count_in(batch.records.size());
    rule->filter->apply(batch, rejected, *rule->reporter);
    rule->reporter->count_out(batch.records.size());
  }

  const size_t count = batch.records.size();
  if (route->output == nullptr) {
    source.count_dropped("no_match", count, [&] { return "no <match> takes the tag " + printable(batch.tag); });
  } else if (count > 0) {
    Reporter* reporter = route->output->reporter;
    reporter->count_in(count);
    route->output->output->write(batch, transaction);
    transaction.after_commit([reporter, count] { reporter->count_out(count); });
  }

  if (error_label_ != nullptr && !rejected.records.empty()) {
    Batch rejected_again(rejected.tag);
    error_label_->deliver(rejected, rejected_again, transaction, source);
  }
}

const Reporter* Router::destination_of(const std::string& tag) const {
  const Rule* output = route_for(tag)->output;
  return output != nullptr ? output->reporter : nullptr;
}

std::shared_ptr<const Router::Route> Router::route_for(const std::string& tag) const {
  const std::lock_guard lock(mutex_);
  if (const auto known = known_routes_.find(tag); known != known_routes_.end()) return known->second;

  auto route = std::make_shared<Route>();
  for (const Rule& rule : rules_) {
    if (!rule.pattern.matches(tag)) continue;
    if (rule.output) {
      route->output = &rule;
      break;
    }
    route->filters.push_back(&rule);
  }
  if (known_routes_.size() >= kMostKnownRoutes) known_routes_.clear();
  return known_routes_[tag] = std::move(route);
}

}  // namespace lagline
