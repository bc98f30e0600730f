#include "formats/grok/library.h"

#include <algorithm>

#include "formats/grok/patterns.h"
#include "formats/text.h"

namespace lagline {
namespace {

// Without this limit, patterns that each use the next one twice would grow exponentially.
constexpr size_t kLongestExpansion = 256 << 10;
constexpr size_t kDeepestPattern = 64;

/// Takes the text before the next colon, and the colon.
std::string_view take_part(std::string_view& rest) {
  const std::string_view part = rest.substr(0, rest.find(':'));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return part;
}

/// `[a][b]` is the flat key `a.b`.
std::string key_of(std::string_view field) {
  if (!field.starts_with('[') || !field.ends_with(']')) return std::string(field);
  std::string key(field.substr(1, field.size() - 2));
  for (size_t at = 0; (at = key.find("][", at)) != std::string::npos;) key.replace(at, 2, ".");
  return key;
}

/// In `%{2}` and `%{1,3}`, the braces repeat the percent sign.
bool starts_with_reference(std::string_view text) {
  if (!text.starts_with("%{")) return false;
  const size_t end = text.find_first_not_of("0123456789,", 2);
  return end != std::string_view::npos && is_word_char(text[end]);
}

}  // namespace

GrokLibrary::GrokLibrary(Series series) {
  define(kGrokBasePatterns, "grok's base patterns");
  define(series == Series::Legacy ? kGrokLegacyPatterns : kGrokEcsPatterns, "grok's log patterns");
}

std::vector<Location> GrokLibrary::define(std::string_view lines, const std::string& file) {
  std::vector<Location> ending_in_blanks;
  Location at{file};
  for (std::string_view line : split(lines, '\n')) {
    ++at.line;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    if (is_space(line.back())) ending_in_blanks.push_back(at);
    line.remove_prefix(trim(line).data() - line.data());
    const std::string_view name(line.begin(), std::ranges::find_if_not(line, is_word_char));
    const size_t start = line.find_first_not_of(" \t", name.size());
    if (start == name.size() || start == std::string_view::npos) {
      fail_at(at, "expected a name of letters, digits and _, then a blank and a pattern");
    }
    definitions_[std::string(name)] = {std::string(line.substr(start)), at};
  }
  return ending_in_blanks;
}

GrokLibrary::Expansion GrokLibrary::expand(std::string_view pattern) const {
  Expansion expansion;
  Names open;
  append_pattern(pattern, open, expansion);
  return expansion;
}

void GrokLibrary::append_pattern(std::string_view pattern, Names& open, Expansion& out) const {
  while (!pattern.empty()) {
    size_t size = pattern.starts_with('\\') ? 2 : 1;
    if (starts_with_reference(pattern)) {
      size = pattern.find('}') + 1;
      if (size == 0) fail("{} is not closed", printable(pattern, 40));
      append_reference(pattern.substr(2, size - 3), open, out);
    } else {
      out.expression += pattern.substr(0, size);
    }
    pattern.remove_prefix(std::min(size, pattern.size()));
    if (out.expression.size() > kLongestExpansion) fail("the grok pattern expands to more than 256 KiB");
  }
}

void GrokLibrary::append_reference(std::string_view reference, Names& open, Expansion& out) const {
  const std::string_view name = take_part(reference);
  const std::string key = key_of(take_part(reference));
  const std::string_view type = reference == "int" ? "integer" : reference;  // Logstash's spelling
  const auto found = definitions_.find(name);
  if (found == definitions_.end()) {
    Names known;
    for (const auto& each : definitions_) known.emplace_back(each.first);
    fail("there is no grok pattern {}{}", printable(name), suggestion(name, known));
  }
  if (std::ranges::count(open, name) > 0) fail("the grok pattern {} contains itself", name);
  if (open.size() == kDeepestPattern) fail("grok patterns nest more than {} deep", kDeepestPattern);
  if (key.find('>') != std::string::npos) fail("the field {} cannot have a > in its name", printable(key));

  if (!type.empty()) out.types.emplace_back(key, type);
  out.expression += key.empty() ? "(?:" : fmt::format("(?<{}>", key);
  open.push_back(name);
  located_at(found->second.at, [&] { append_pattern(found->second.pattern, open, out); });
  open.pop_back();
  out.expression += ')';
}

}  // namespace lagline
