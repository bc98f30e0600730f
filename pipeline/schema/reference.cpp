#include "pipeline/schema/reference.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/schema/registry.h"

namespace lagline {
namespace {

std::string explain(const OptionSpec& option) {
  std::string text(option.help_text);
  if (!option.choices.empty()) text += fmt::format(" One of: {}.", join(option.choices, ", "));
  if (option.lowest) text += fmt::format(" At least {}.", *option.lowest);
  if (option.highest) text += fmt::format(" At most {}.", *option.highest);
  if (!option.alias_name.empty()) text += fmt::format(" Also spelt {}.", option.alias_name);
  return text;
}

std::string explain(const SectionSpec& section) {
  return fmt::format("{}{}", section.help_text, section.repeats ? " May repeat." : "");
}

/// One line of a plugin's table.
struct Entry {
  int depth;
  std::string name;
  std::string_view type;
  bool required;
  std::optional<std::string> default_text;
  std::string meaning;
};

void list_entries(const Description& description, int depth, std::vector<Entry>& entries) {
  const auto add_option = [&](const OptionSpec& option, std::string name) {
    const auto shown = option.default_text ? std::optional(printable(*option.default_text)) : std::nullopt;
    entries.push_back({depth, std::move(name), option.type, option.is_required, shown, explain(option)});
  };
  if (description.argument) add_option(*description.argument, "(argument)");
  for (const OptionSpec& option : description.options) add_option(option, std::string(option.name));
  for (const SectionSpec& section : description.sections) {
    const auto shown =
        section.default_type.empty() ? std::nullopt : std::optional(fmt::format("@type {}", section.default_type));
    entries.push_back(
        {depth, fmt::format("<{}>", section.name), "section", section.is_required, shown, explain(section)});
    if (section.nested) list_entries(*section.nested, depth + 1, entries);
  }
}

std::vector<Entry> entries_of(const Description& description) {
  std::vector<Entry> entries;
  list_entries(description, 0, entries);
  return entries;
}

std::string escape_markdown(std::string_view text) {
  std::string out;
  bool in_code = false;
  for (const char c : text) {
    in_code = in_code != (c == '`');
    if (c == '|' || (!in_code && (c == '<' || c == '*' || c == '$'))) out += '\\';
    out += c;
  }
  return out;
}

/// The first plugin to show each run of a section's options, by their text.
using Shown = std::map<std::string, std::string>;

/// A section that several plugins share, such as <buffer>, is spelled out once.
std::vector<Entry> without_repeats(const std::vector<Entry>& entries, std::string_view title, Shown& shown) {
  std::vector<Entry> kept;
  for (auto entry = entries.begin(); entry != entries.end();) {
    const auto next = std::find_if(entry + 1, entries.end(), [](const Entry& each) { return each.depth == 0; });
    std::string text = entry->name;
    for (auto each = entry + 1; each != next; ++each)
      text += each->name + each->default_text.value_or("") + each->meaning;
    const auto [first, is_new] = shown.emplace(text, title);
    const bool is_repeat = !is_new && next - entry > 2;
    kept.insert(kept.end(), entry, is_repeat ? entry + 1 : next);
    if (is_repeat) kept.back().meaning += fmt::format(" Its options are as under {}.", first->second);
    entry = next;
  }
  return kept;
}

void append_markdown(std::string& out, std::string_view title, const Description& description, Shown& shown) {
  out += fmt::format("\n## {}\n\n{}\n", title, escape_markdown(description.summary));
  const std::vector<Entry> entries = without_repeats(entries_of(description), title, shown);
  if (!entries.empty()) out += "\n| Option | Type | Default | Meaning |\n|---|---|---|---|\n";
  for (const Entry& entry : entries) {
    const std::string fallback = entry.required       ? "required"
                                 : entry.default_text ? "`" + *entry.default_text + "`"
                                                      : "";
    out += fmt::format("| {}`{}` | {} | {} | {} |\n", entry.depth > 0 ? "&emsp;" : "", entry.name, entry.type,
                       escape_markdown(fallback), escape_markdown(entry.meaning));
  }
  for (const Description::UnsupportedOption& refusal : description.refusals) {
    out += fmt::format("\n`{}` is refused: {}.\n", refusal.name, escape_markdown(refusal.why));
  }
  for (const Example& example : description.examples) {
    out += fmt::format("\n```\n{}\n```\n", example.config);
    if (!example.in.empty()) out += fmt::format("\nturns `{}` into `{}`.\n", example.in, trim(example.out));
  }
}

std::string page_head(std::string_view name) {
  return fmt::format(
      "# Reference: {0}\n\n"
      "`lagline --show-plugin-config {0}` prints this page from the code's own declarations.\n"
      "[Configuration](../configuration.md) has the syntax and the types.\n",
      name);
}

std::string system_page(const Description& system) {
  std::string out = page_head("system");
  Shown shown;
  append_markdown(out, "system", system, shown);
  return out;
}

std::string page_of(PluginKind kind) {
  std::string out = page_head(fmt::format("{}s", name_of(kind)));
  out += fmt::format("`lagline --show-plugin-config {}:NAME` prints one plugin.\n", name_of(kind));
  Shown shown;
  for (const PluginType& type : plugin_types()) {
    if (type.kind == kind)
      append_markdown(out, fmt::format("{}: {}", name_of(kind), type.name), type.describe(), shown);
  }
  return out;
}

std::string plugin_help(std::string_view kind_and_name) {
  const auto parts = split(kind_and_name, ':');
  const auto* const kind = std::ranges::find(kPluginKindNames, parts.front());
  if (parts.size() != 2 || kind == kPluginKindNames.end()) {
    fail("name a plugin as in input:tail, with one of these kinds: {}", join(kPluginKindNames, ", "));
  }
  const Description description =
      find_plugin_type(static_cast<PluginKind>(kind - kPluginKindNames.begin()), parts.back()).describe();
  std::string out = fmt::format("{}: {}\n", kind_and_name, description.summary);
  for (const Entry& entry : entries_of(description)) {
    const std::string indent(2 + 4 * entry.depth, ' ');
    const std::string shown = entry.required       ? ", required"
                              : entry.default_text ? ", default " + *entry.default_text
                                                   : "";
    out += fmt::format("\n{0}{1} ({2}{3})\n{0}    {4}\n", indent, entry.name, entry.type, shown, entry.meaning);
  }
  return out;
}

}  // namespace

std::string plugin_reference(std::string_view topic, const Description& system) {
  if (topic.find(':') != std::string_view::npos) return plugin_help(topic);
  std::vector<std::pair<std::string, std::string>> pages{{"system", system_page(system)}};
  for (size_t kind = 0; kind < kPluginKindNames.size(); ++kind) {
    pages.emplace_back(fmt::format("{}s", kPluginKindNames[kind]), page_of(static_cast<PluginKind>(kind)));
  }
  std::vector<std::string_view> names;
  std::vector<std::string_view> chosen;
  for (const auto& [name, page] : pages) {
    names.emplace_back(name);
    if (topic == name || topic == "all") chosen.emplace_back(page);
  }
  if (chosen.empty()) fail("name a plugin as in input:tail, or one of these pages: {}, all", join(names, ", "));
  return join(chosen, "\n");
}

}  // namespace lagline
