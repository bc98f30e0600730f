#include "plugins/input/tail/learned_schemes.h"

#include <algorithm>

#include "formats/text.h"
#include "plugins/input/tail/path_patterns.h"

namespace lagline::tail {
namespace {

/// A placeholder for a number or a month. No file name can contain it.
constexpr char kVariablePart = '\0';

std::string shape_of(std::string_view text) {
  std::string shape;
  while (!text.empty()) {
    const auto is_alike = is_digit(text.front()) ? is_digit : is_letter;
    const size_t size = std::max<size_t>(std::ranges::find_if_not(text, is_alike) - text.begin(), 1);
    const std::string_view word = text.substr(0, size);
    if (is_digit(word.front()) || month_number(word)) {
      shape += kVariablePart;
    } else {
      shape += word;
    }
    text.remove_prefix(size);
  }
  return shape;
}

/// The stem stays as it is, since app-2.log and app-3.log are different logs.
std::string shape_around(std::string_view name, const std::string& stem) {
  const size_t start = name.find(stem);
  if (start == std::string_view::npos) return shape_of(name);
  return shape_of(name.substr(0, start)) + stem + shape_of(name.substr(start + stem.size()));
}

}  // namespace

void LearnedSchemes::learn(const std::string& origin, std::string_view path) {
  if (has_known_scheme(origin, path)) return;
  const std::string name = name_of(without_compression_ending(path));
  std::string shape = shape_around(name, stem_of(origin));
  if (shape != name) schemes_[folder_of(path) + shape_of(name)].emplace(origin, std::move(shape));
}

std::optional<RotatedName> LearnedSchemes::match(std::string_view path) const {
  if (schemes_.empty()) return std::nullopt;
  const std::string name = name_of(without_compression_ending(path));
  const auto found = schemes_.find(folder_of(path) + shape_of(name));
  if (found == schemes_.end()) return std::nullopt;
  for (const auto& [origin, shape] : found->second) {
    if (shape_around(name, stem_of(origin)) != shape) continue;
    return RotatedName{.origin = origin, .scheme = shape, .is_learned = true};
  }
  return std::nullopt;
}

bool has_known_scheme(const std::string& origin, std::string_view path) {
  const std::string at_home = folder_of(origin) + name_of(path);
  return without_compression_ending(at_home) == origin ||
         std::ranges::any_of(rotated_names(at_home), [&](const RotatedName& name) { return name.origin == origin; });
}

std::string stem_of(std::string_view path) {
  const std::string name = name_of(path);
  return name.substr(0, name.find('.', 1));
}

}  // namespace lagline::tail
