#pragma once

#include <map>
#include <set>

#include "pipeline/context/component_registry.h"
#include "pipeline/engine/router.h"
#include "pipeline/stream/stream.h"

namespace lagline {

/// Where records can go, as far as the config tells. It follows tags through stores and labels, and warns of what they
/// never reach.
class RouteMap {
 public:
  using StreamsUsed = std::multimap<const Reporter*, const Stream*>;

  RouteMap(const ComponentRegistry& components, const StreamsUsed& streams_used)
      : components_(components), streams_used_(streams_used) {}

  /// `output` hands its records to `store`, or emits them again into `list`.
  void add_store(const Reporter& output, const Reporter& store) { stores_.emplace(&output, &store); }
  void add_rerouting(const Reporter& output, const Router& list) { reroutings_.emplace(&output, &list); }

  struct Reachable {
    std::set<const Stream*> streams;    // those that records are sure to be able to reach
    bool has_holding_filter = false;    // whether they may reach one
    std::set<const Reporter*> outputs;  // that they may reach
  };
  /// Notes and returns what records of `tag` reach from the top of `list`. A * in the tag stands for any.
  Reachable follow(const Router& list, const std::string& tag);

  [[nodiscard]] bool has_entered(const Router& list) const { return entered_.contains(&list); }
  /// Whether something that was followed may write to it.
  [[nodiscard]] bool is_written(const Stream& stream) const { return written_.contains(&stream); }
  /// For the rules of `list` whose tags are all taken by a <match> above.
  void warn_of_hidden_rules(const Router& list);
  /// For the other rules of `list` that nothing followed has reached.
  void warn_of_unreached_rules(const Router& list, const std::string& label);

 private:
  /// Without a tag, it may be any.
  void walk(const Router& list, const std::optional<std::string>& tag);
  void enter(const Reporter& output, const std::optional<std::string>& tag);
  void warn(const Reporter& rule, std::string_view why);

  const ComponentRegistry& components_;
  const StreamsUsed& streams_used_;
  std::multimap<const Reporter*, const Reporter*> stores_;
  std::multimap<const Reporter*, const Router*> reroutings_;

  std::set<const Router*> entered_;
  std::set<const Reporter*> reached_;
  std::set<std::string> warned_of_;  // the places of sections, since one may make two rules
  std::set<const Stream*> written_;
  // Of one call of follow().
  std::set<std::pair<const Router*, std::optional<std::string>>> walked_;
  Reachable found_;
};

}  // namespace lagline
