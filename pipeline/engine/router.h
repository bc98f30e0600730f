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
  void add(TagPattern pattern, std::unique_ptr<Filter> filter, Reporter& reporter);
  void add(TagPattern pattern, const Outlet& outlet);
  /// Adds the rules that `other` has now, from the `first` on. They stay the same plugins.
  void add_rules_of(const Router& other, size_t first = 0);
  [[nodiscard]] size_t size() const { return rules_.size(); }
  /// Where records that a plugin rejects go.
  void send_rejected_to(const Router& error_label) { error_label_ = &error_label; }

  /// Takes a source's batch through the filters that match its tag and into the first output that does. `rejected`
  /// holds what the source has already given up on. Records count as the source's output once `transaction` is
  /// committed, or as dropped by it if no output wants them.
  void deliver(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& source) const;
  void reroute(Batch& batch, Transaction& transaction, Reporter& sender) const override;
  void take_uncounted(Batch& batch, Transaction& transaction, Reporter& sender) const override;

  /// The reporter of the output that takes `tag`, or null.
  [[nodiscard]] const Reporter* destination_of(const std::string& tag) const;

 private:
  struct Rule {
    TagPattern pattern;
    const Outlet* outlet;  // null for a filter
    std::shared_ptr<const Filter> filter;
    Reporter* reporter;
  };
  struct Route {
    std::vector<const Rule*> filters;
    const Outlet* outlet = nullptr;
  };

  /// Records that reached no output.
  struct Untaken {
    size_t count = 0;
    std::string_view reason;
    std::string why;

    /// Returns how many it counted as dropped.
    size_t charge_to(Reporter& sender, size_t in_its_books) const;
  };

  Untaken pass(Batch& batch, Batch& rejected, Transaction& transaction, Reporter& sender) const;
  [[nodiscard]] std::shared_ptr<const Route> route_for(const std::string& tag) const;

  std::vector<Rule> rules_;
  const Router* error_label_ = nullptr;

  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, std::shared_ptr<const Route>> known_routes_;
};

}  // namespace lagline
