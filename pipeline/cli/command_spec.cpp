#include "pipeline/cli/command_spec.h"

#include <CLI/CLI.hpp>

#include "formats/text.h"

namespace lagline {
namespace {

CommandSpec::Argument outline_of_option(const CLI::Option& option) {
  CommandSpec::Argument argument{.help = option.get_description(),
                                 .group = option.get_group(),
                                 .is_required = option.get_required(),
                                 .repeats = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) argument.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) argument.flags.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return argument;

  if (!option.get_default_str().empty()) argument.help += "; the default is " + option.get_default_str();
  // CLI11 adds what each check allows to the type's name, as in FORMAT:{table,json}.
  const std::string type = option.get_type_name();
  const size_t list = type.find(":{");
  argument.value = type.substr(0, list);
  if (list == std::string::npos) return argument;
  const std::string choices = type.substr(list + 2, type.find('}') - list - 2);
  for (const std::string_view choice : split(choices, ',')) argument.choices.emplace_back(choice);
  return argument;
}

}  // namespace

CommandSpec spec_of(const CLI::App& app) {
  CommandSpec spec{.name = app.get_name(), .summary = app.get_description(), .footer = app.get_footer()};
  for (const CLI::Option* option : app.get_options()) {
    (option->nonpositional() ? spec.options : spec.positionals).push_back(outline_of_option(*option));
  }
  for (const CLI::App* command : app.get_subcommands({})) spec.commands.push_back(spec_of(*command));
  return spec;
}

}  // namespace lagline
