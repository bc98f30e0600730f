#include "pipeline/schema/description.h"

#include <algorithm>

#include "formats/secrets.h"
#include "formats/text.h"
#include "pipeline/schema/flat_options.h"

namespace lagline {
namespace {

std::string name_of(const Section& section) {
  const Parameter* type = find_system_parameter(section, "@type");
  return type != nullptr && section.name != "buffer" ? type->value : fmt::format("<{}>", section.name);
}

/// The section that is written out in `parent` although the flat option `key` would make one; or null.
const Section* section_that_replaces(std::string_view key, const Section& parent) {
  if (is_flat_buffer_option(key)) return parent.find_section("buffer");
  return key == "format" ? parent.find_section(parent.name == "source" ? "parse" : "format") : nullptr;
}

void check_and_assign(const OptionSpec& option, void* target, const Parameter& parameter) {
  if (!option.choices.empty() && std::ranges::find(option.choices, parameter.value) == option.choices.end()) {
    fail("\"{}\" is not allowed{}", printable(parameter.value), suggestion(parameter.value, option.choices));
  }
  const auto limit = [](std::string_view text) { return Parameter{.value = std::string(text)}; };
  if (option.lowest && option.is_less(parameter, limit(*option.lowest))) fail("it must be at least {}", *option.lowest);
  if (option.highest && option.is_less(limit(*option.highest), parameter)) {
    fail("it must be at most {}", *option.highest);
  }
  option.assign(target, parameter, option);
}

void bind_option(const OptionSpec& option, void* target, const Parameter* written, const Setup& setup) {
  const Section& section = setup.section();
  const Location& at = written != nullptr ? written->value_at : section.at;
  try {
    // fluentd's examples write a bare nil for a number that is not set.
    if (written != nullptr && written->value == "nil" && option.is_less && !option.default_text) written = nullptr;
    const bool needs_a_value = option.is_less || !option.choices.empty();
    if (written != nullptr && written->kind == Parameter::Kind::Text && written->value.empty() && needs_a_value) {
      written = nullptr;
    }
    if (written != nullptr && written->kind == Parameter::Kind::Text) {
      check_and_assign(option, target, *written);
    } else if (written != nullptr && written->kind == Parameter::Kind::Nil && option.default_text) {
      fail("it cannot be nil");
    } else if (option.default_text) {
      check_and_assign(option, target, {std::string(option.name), std::string(*option.default_text), at, at});
    } else if (option.is_required) {
      const auto empty = std::ranges::find(section.parameters, option.name, &Parameter::key);
      if (empty != section.parameters.end() && empty->is_unset) {
        fail_at(empty->value_at, "{} needs {}, which comes out empty here", name_of(section), option.name);
      }
      fail_at(at, "{} needs {}", name_of(section), option.name);
    }
  } catch (const Error& error) {
    const Error placed = error.where() ? error : Error(at, fmt::format("{}: {}", option.name, error.cause()));
    if (option.is_required || written == nullptr) return setup.add_error(placed);
    setup.skip_option(std::string(option.name), placed);
    bind_option(option, target, nullptr, setup);
  }
}

void bind_sections(const SectionSpec& spec, void* target, const Setup& setup, bool lenient) {
  const Section* first = nullptr;
  for (const Section& section : setup.section().sections) {
    if (section.name != spec.name) continue;
    if (first != nullptr && !spec.repeats) {
      setup.add_error(
          {section.at, fmt::format("<{}> may stand only once, and is on line {}", spec.name, first->at.line)});
      continue;
    }
    first = &section;
    spec.assign(target, setup.nested(section), spec, lenient);
  }
  if (first != nullptr) return;
  if (spec.is_required) {
    setup.add_error({setup.section().at, fmt::format("{} needs a <{}> section", name_of(setup.section()), spec.name)});
  } else if (spec.implied || !spec.default_type.empty()) {
    const Section empty{.name = std::string(spec.name), .at = setup.section().at};
    spec.assign(target, setup.nested(empty), spec, lenient);
  }
}

}  // namespace

void Description::assign_defaults(void* target) const {
  for (const OptionSpec& option : options) {
    if (option.default_text) assign(target, option.name, std::string(*option.default_text));
  }
}

void Description::assign(void* target, std::string_view option, const std::string& text) const {
  check_and_assign(*std::ranges::find(options, option, &OptionSpec::name), target, {std::string(option), text});
}

void Description::bind(void* target, const Setup& setup, bool lenient, std::span<const std::string_view> known) const {
  const Section& section = setup.section();
  std::vector<std::string_view> option_names(known.begin(), known.end());
  std::vector<std::string_view> section_names;
  for (const OptionSpec& option : options) option_names.insert(option_names.end(), {option.name, option.alias_name});
  std::erase(option_names, "");
  for (const SectionSpec& spec : sections) section_names.push_back(spec.name);

  const auto check_known = [&](std::string_view kind, std::string_view name, const Location& at, const auto& names) {
    if (std::ranges::find(names, name) != names.end()) return;
    if (const auto refusal = std::ranges::find(refusals, name, &UnsupportedOption::name); refusal != refusals.end()) {
      return setup.skip_option(std::string(name), {at, fmt::format("{} does not support the {} {}: {}",
                                                                   name_of(section), kind, name, refusal->why)});
    }
    const std::string problem =
        fmt::format("{} has no {} {}", name_of(section), kind, printable(without_joined_value(name)));
    // As in fluentd, any plugin may have a @label, and only those that emit records have a use for it.
    if (name == "@label") return setup.warn(at, fmt::format("@label has no effect on {}", name_of(section)));
    const auto nearest = nearest_word(name, names);
    if (!lenient || name.starts_with('@')) {
      return setup.skip_option(std::string(nearest.value_or(name)), {at, problem + suggestion(name, names)});
    }
    if (const Section* nested = section_that_replaces(name, section)) {
      return setup.warn(at, fmt::format("{} has no effect beside <{}>; set it there", name, nested->name));
    }
    setup.warn(at, fmt::format("{}, so it has no effect{}", problem, nearest ? suggestion(name, names) : ""));
  };
  for (const Parameter& each : section.parameters) check_known("option", each.key, each.key_at, option_names);
  for (const Section& each : section.sections) check_known("section", each.name, each.at, section_names);

  if (argument) {
    const Parameter written{.value = section.argument, .value_at = section.at};
    bind_option(*argument, target, section.argument.empty() ? nullptr : &written, setup);
  } else if (!section.argument.empty() && section.name != "filter" && section.name != "match") {
    const std::string problem = fmt::format("<{}> takes nothing after its name", section.name);
    if (lenient) {
      setup.warn(section.at, fmt::format("{}, so {} has no effect", problem, printable(section.argument)));
    } else {
      setup.add_error({section.at, problem});
    }
  }
  for (const OptionSpec& option : options) {
    const Parameter* written = section.find(option.name);
    if (written == nullptr && !option.alias_name.empty()) written = section.find(option.alias_name);
    bind_option(option, target, written, setup);
  }
  for (const SectionSpec& spec : sections) bind_sections(spec, target, setup, lenient);
}

}  // namespace lagline
