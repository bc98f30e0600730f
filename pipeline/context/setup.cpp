#include "pipeline/context/setup.h"

#include <algorithm>
#include <filesystem>

namespace lagline {

const Location& Setup::where(std::string_view option) const {
  const Parameter* parameter = section_.find(option);
  return parameter != nullptr ? parameter->value_at : section_.at;
}

void Setup::warn(const Location& at, std::string_view message) const {
  log(LogLevel::Warn, "{}: {}", at.to_string(), message);
}

void Setup::skip_option(std::string name, Error error) const {
  loading_.errors.push_back(std::move(error));
  loading_.skipped_options.emplace(&reporter_, std::move(name));
}

void Setup::note_failure(Error error) const {
  const auto [first, end] = loading_.skipped_options.equal_range(&reporter_);
  const auto is_named = [&](const auto& each) { return error.cause().find(each.second) != std::string::npos; };
  if (std::none_of(first, end, is_named)) loading_.errors.push_back(std::move(error));
  ++loading_.failures;
}

Stream& Setup::stream() const {
  const std::string& name = section_.find("stream")->value;
  const auto found = loading_.streams.find(name);
  if (found == loading_.streams.end()) {
    std::vector<std::string_view> names;
    for (const auto& each : loading_.streams) names.emplace_back(each.first);
    fail_at(where("stream"), "there is no <stream {}>{}", name,
            names.empty() ? "; add one at the top level, which needs no options" : suggestion(name, names));
  }
  if (found->second == nullptr) fail_at(where("stream"), "<stream {}> has errors", name);
  loading_.streams_used.emplace(&reporter_, found->second);
  return *found->second;
}

void Setup::claim(const std::string& what, std::string_view advice) const {
  const auto [first, is_new] = loading_.claims.emplace(what, section_.at);
  if (!is_new) fail_at(section_.at, "{} is already taken at {}; {}", what, first->second.to_string(), advice);
}

std::string Setup::state_name(std::string_view identity, std::string_view scope) const {
  const Parameter* id = find_system_parameter(section_, "@id");
  std::string name = id != nullptr ? id->value : state_name_without_id(identity);
  claim(fmt::format("the saved state \"{}\"{}{}", name, scope.empty() ? "" : " of ", scope), "give each its own @id");
  return name;
}

std::string Setup::state_name_without_id(std::string_view identity) const {
  return fmt::format("{}:{}", find_system_parameter(section_, "@type")->value, identity);
}

const Parameter* find_system_parameter(const Section& section, std::string_view name) {
  const Parameter* parameter = section.find(name);
  if (parameter == nullptr) parameter = section.find(name.substr(1));
  return parameter != nullptr && parameter->kind == Parameter::Kind::Text ? parameter : nullptr;
}

std::string path_beside(const Location& written_at, std::string_view path) {
  return std::filesystem::path(written_at.file).parent_path() / path;
}

}  // namespace lagline
