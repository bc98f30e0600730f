#include "plugins/input/tail/rotated_name.h"

#include <algorithm>
#include <array>

#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr size_t kFewestDigitsInDate = 6;
constexpr size_t kMostDigitsInRank = 18;
constexpr std::array<std::string_view, 5> kCompressedEndings{".gz", ".bz2", ".xz", ".zst", ".zip"};

constexpr bool is_separator(char c) { return c == '.' || c == '-' || c == '_'; }

/// Takes apart a path that ends in a counter such as ".1", or a date such as "-2021-01-01T09".
std::optional<RotatedName> without_suffix(std::string_view path) {
  const size_t name = path.rfind('/') + 1;
  size_t start = path.find_last_not_of("0123456789.-_:T") + 1;
  start = std::max(start, name + 1);
  while (start + 1 < path.size() && !(is_separator(path[start]) && is_digit(path[start + 1]))) ++start;
  if (start + 1 >= path.size() || !is_digit(path.back())) return std::nullopt;

  std::string digits(path.substr(start));
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  const bool is_date = digits.size() >= kFewestDigitsInDate;
  const int64_t number = parse_integer(digits.substr(0, kMostDigitsInRank)).value_or(0);
  if (is_date) return RotatedName{std::string(path.substr(0, start)), true, number};

  const size_t counter = path.find_last_not_of("0123456789");
  if (path[counter] != '.') return std::nullopt;
  return RotatedName{std::string(path.substr(0, counter)), true, -parse_integer(path.substr(counter + 1)).value_or(0)};
}

}  // namespace

std::optional<RotatedName> parse_rotated_name(std::string_view path) {
  if (auto rotated = without_suffix(path)) return rotated;
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos || path.find('/', dot) != std::string_view::npos) return std::nullopt;
  if (std::ranges::count(kCompressedEndings, path.substr(dot)) > 0) return std::nullopt;
  auto rotated = without_suffix(path.substr(0, dot));
  if (rotated) {
    rotated->origin += path.substr(dot);
    rotated->is_certain = false;
  }
  return rotated;
}

}  // namespace lagline::tail
