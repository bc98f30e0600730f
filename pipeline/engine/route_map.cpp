#include "pipeline/engine/route_map.h"

#include "formats/text.h"

namespace lagline {

RouteMap::Reachable RouteMap::follow(const Router& list, const std::string& tag) {
  walked_.clear();
  if (tag != "*") walk(list, tag);
  if (tag.find('*') != std::string::npos) walk(list, std::nullopt);
  return std::exchange(found_, {});
}

void RouteMap::walk(const Router& list, const std::optional<std::string>& tag) {
  if (!walked_.emplace(&list, tag).second) return;
  entered_.insert(&list);
  for (const Router::Rule& rule : list.rules()) {
    if (tag && !rule.pattern.matches(*tag)) continue;
    reached_.insert(rule.reporter);
    if (rule.filter && rule.filter->as_holding() != nullptr) found_.has_holding_filter = true;
    if (rule.handle == nullptr) continue;
    enter(*rule.reporter, tag);
    if (tag) return;
  }
}

void RouteMap::enter(const Reporter& output, const std::optional<std::string>& tag) {
  found_.outputs.insert(&output);
  for (auto [each, end] = streams_used_.equal_range(&output); each != end; ++each) {
    written_.insert(each->second);
    if (tag) found_.streams.insert(each->second);
  }
  for (auto [each, end] = stores_.equal_range(&output); each != end; ++each) enter(*each->second, tag);
  for (auto [each, end] = reroutings_.equal_range(&output); each != end; ++each) {
    walk(*each->second, output.type() == "relabel" ? tag : std::nullopt);
  }
}

void RouteMap::warn_of_hidden_rules(const Router& list) {
  const std::span<const Router::Rule> rules = list.rules();
  for (auto rule = rules.begin(); rule != rules.end(); ++rule) {
    const Router::Rule* taker = nullptr;
    const auto is_taken = [&](const std::string& tag) {
      const auto takes_it = [&](const Router::Rule& each) {
        return each.handle != nullptr && each.pattern.matches(tag);
      };
      const auto found = std::find_if(rules.begin(), rule, takes_it);
      if (found != rule) taker = &*found;
      return found != rule;
    };
    if (!std::ranges::all_of(rule->pattern.examples(), is_taken) || taker == nullptr) continue;
    warn(*rule->reporter, fmt::format("the <match> at {} takes its tags first",
                                      components_.sections.at(taker->reporter).at.to_string()));
  }
}

void RouteMap::warn_of_unreached_rules(const Router& list, const std::string& label) {
  for (const Router::Rule& rule : list.rules()) {
    if (reached_.contains(rule.reporter)) continue;
    if (!entered_.contains(&list)) return warn(*rule.reporter, "nothing sends to the label " + printable(label));
    // A rule that takes anything is there for the tags that nobody expects.
    const std::string& pattern = components_.sections.at(rule.reporter).argument;
    if (!pattern.empty() && pattern != "**") warn(*rule.reporter, "no source has a tag that leads here");
  }
}

void RouteMap::warn(const Reporter& rule, std::string_view why) {
  const Section& section = components_.sections.at(&rule);
  if (!warned_of_.insert(section.at.to_string()).second) return;
  log(LogLevel::Warn, "{}: no record can reach <{}>, because {}", section.at.to_string(),
      trim(section.name + ' ' + printable(section.argument)), why);
}

}  // namespace lagline
