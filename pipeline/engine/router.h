#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "formats/config/tag_pattern.h"
#include "pipeline/plugin/filter.h"
#include "pipeline/plugin/output.h"

namespace lagline {

/// One list of <filter> and <match> rules: the top level's, or a <label>'s. Once built, any thread may use it.
class Router final : public Routes {
 public:
  struct Rule {
    TagPattern pattern;
    const OutputHandle* handle;  // null for a filter
    std::shared_ptr<const Filter> filter;
    Reporter* reporter;
  };

  /// Where a HoldingFilter stands on a tag's route.
  struct FilterPlace {
    const Router* list;
    size_t next;  // the number of filters up to and including it; 0 for a source's own joiner
    const HoldingFilter* filter = nullptr;
    Reporter* reporter = nullptr;
  };

  void add(TagPattern pattern, std::shared_ptr<const Filter> filter, Reporter& reporter);
  void add(TagPattern pattern, const OutputHandle& handle);
  /// Adds the rules that `other` has now, from the `first` on. They stay the same plugins.
  void add_rules_of(const Router& other, size_t first = 0);
  [[nodiscard]] std::span<const Rule> rules() const { return rules_; }
  /// Where records that a plugin rejects go.
  void send_rejected_to(const Router& error_label) { error_label_ = &error_label; }

  /// Takes a source's batch through the filters that match its tag and into the first output that does. `rejected`
  /// holds what the source has already given up on. Records count as the source's output once `transaction` is
  /// committed, or as dropped by it if no output wants them. The source's own `joiner` comes before the filters.
  void deliver(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& source,
               const std::optional<FilterPlace>& joiner) const;
  void reroute(Batch& batch, Transaction& transaction, Reporter& sender) const override;
  void take_uncounted(Batch& batch, Transaction& transaction, Reporter& sender) const override;
  void find_queues(const std::string& tag, std::vector<BoundedQueue*>& queues) const override;

  /// Like take_uncounted(), for records that have already passed the first `passed` filters of their route.
  void resume(size_t passed, Batch& batch, Transaction& transaction, Reporter& sender) const;
  [[nodiscard]] std::optional<FilterPlace> find_holding_filter(const std::string& tag, std::string_view id) const;

  /// The reporter of the output that takes `tag`, or null.
  [[nodiscard]] const Reporter* destination_of(const std::string& tag) const;

  std::string name;  // its <worker> and its label

 private:
  struct Route {
    std::vector<const Rule*> filters;
    const OutputHandle* handle = nullptr;
  };

  /// Records that reached no output.
  struct Unrouted {
    size_t count = 0;
    std::string_view reason;
    std::string why;

    /// Returns how many it counted as dropped.
    size_t charge_to(Reporter& sender, size_t counted_in) const;
  };

  Unrouted pass(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& sender, size_t passed = 0) const;
  [[nodiscard]] std::shared_ptr<const Route> route_for(const std::string& tag) const;

  std::vector<Rule> rules_;
  const Router* error_label_ = nullptr;

  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, std::shared_ptr<const Route>> known_routes_;
};

}  // namespace lagline
