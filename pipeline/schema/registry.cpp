#include "pipeline/schema/registry.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/schema/flat_options.h"

namespace lagline {
namespace {

std::vector<PluginType>& registered() {
  static std::vector<PluginType> types;
  return types;
}

/// The keys that the engine reads, not the plugin.
std::vector<std::string_view> system_keys(PluginKind kind, const Section& section) {
  std::vector<std::string_view> keys{"@type", "@id", "@log_level"};
  for (const std::string_view old_spelling : {"type", "id", "log_level"}) {
    if (section.find(old_spelling) != nullptr) keys.push_back(old_spelling);
  }
  if (kind == PluginKind::Input) keys.emplace_back("@label");
  return keys;
}

/// In <parse>, `@type /pattern/` stands for the regexp parser with that expression.
Section with_regexp_parser(Section section, Parameter type) {
  section.set({"expression", type.value, type.key_at, type.value_at});
  type.value = "regexp";
  section.set(std::move(type));
  return section;
}

}  // namespace

void register_plugin(const PluginType& type) {
  const auto order = [](const PluginType& each) { return std::pair(each.kind, each.name); };
  registered().insert(std::ranges::upper_bound(registered(), order(type), {}, order), type);
}

const std::vector<PluginType>& plugin_types() { return registered(); }

const PluginType& find_plugin_type(PluginKind kind, std::string_view name) {
  std::vector<std::string_view> names;
  for (const PluginType& type : plugin_types()) {
    if (type.kind == kind && type.name == name) return type;
    if (type.kind == kind) names.push_back(type.name);
  }
  const bool may_be_a_gem = kind != PluginKind::Stream && !nearest_word(name, names);
  fail("there is no {} plugin {}{}{}", name_of(kind), printable(name), suggestion(name, names),
       may_be_a_gem ? "; lagline loads no gems, but can forward to or from a fluentd that does" : "");
}

std::unique_ptr<Plugin> create_plugin(PluginKind kind, const Setup& setup, std::string_view default_type) {
  const Section& section = setup.section();
  const Parameter* written = find_system_parameter(section, "@type");
  if (kind == PluginKind::Parser && written != nullptr && written->value.starts_with('/')) {
    const Section spelt_out = with_regexp_parser(section, *written);
    return create_plugin(kind, setup.nested(spelt_out));
  }
  try {
    if (written == nullptr && default_type.empty()) fail("<{}> needs @type", section.name);
    const PluginType& type = find_plugin_type(kind, written != nullptr ? written->value : default_type);
    const Section nested = nest_flat_options(section, type.describe());
    return type.create(setup.nested(nested), system_keys(kind, section));
  } catch (const Error& error) {
    setup.add_error({error.where().value_or(written != nullptr ? written->value_at : section.at), error.cause()});
    return nullptr;
  }
}

}  // namespace lagline
