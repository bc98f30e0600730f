#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "pipeline/schema/description.h"

namespace lagline {

enum class PluginKind { Input, Parser, Filter, Output, Formatter, Stream };
constexpr std::array<std::string_view, 6> kPluginKindNames{"input",  "parser",    "filter",
                                                           "output", "formatter", "stream"};
constexpr std::string_view name_of(PluginKind kind) { return kPluginKindNames[static_cast<size_t>(kind)]; }

/// The base of Source, Parser, Filter, Output, Formatter and Stream. A plugin never moves once it is made.
class Plugin {
 public:
  Plugin() = default;
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  virtual ~Plugin() = default;
};

struct PluginType {
  PluginKind kind;
  std::string_view name;
  Description (*describe)();
  /// Null, with the errors noted, if its config is wrong.
  std::unique_ptr<Plugin> (*create)(const Setup&, std::span<const std::string_view> system_keys);
};

void register_plugin(const PluginType& type);

/// Sorted by kind and name.
const std::vector<PluginType>& plugin_types();
/// Throws Error, with the nearest name.
const PluginType& find_plugin_type(PluginKind kind, std::string_view name);

/// The plugin that the setup's section names and configures. Null, with the errors noted, if anything is wrong.
std::unique_ptr<Plugin> create_plugin(PluginKind kind, const Setup& setup, std::string_view default_type = {});

template <class Interface>
std::unique_ptr<Interface> create(const Setup& setup, std::string_view default_type = {}) {
  return std::unique_ptr<Interface>(
      static_cast<Interface*>(create_plugin(Interface::kKind, setup, default_type).release()));
}

}  // namespace lagline
