#include "formats/units.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

struct Unit {
  std::string_view names;  // separated by blanks
  double factor;
};

constexpr std::array<Unit, 7> kTimeUnits{{
    {"ns", 1},
    {"us", 1e3},
    {"ms msec", 1e6},
    {"s sec secs second seconds", 1e9},
    {"m min mins minute minutes", 60e9},
    {"h hr hour hours", 3600e9},
    {"d day days", 86400e9},
}};

constexpr std::array<Unit, 5> kSizeUnits{{
    {"b", 1},
    {"k kb kib", 0x1p10},
    {"m mb mib", 0x1p20},
    {"g gb gib", 0x1p30},
    {"t tb tib", 0x1p40},
}};

template <class Predicate>
std::string_view take_while(std::string_view& text, Predicate predicate) {
  const std::string_view run = text.substr(0, std::ranges::find_if_not(text, predicate) - text.begin());
  text = trim(text.substr(run.size()));
  return run;
}

/// The sum of the amounts in `text`, each a number and a unit. A lone number takes `bare_factor`.
std::optional<double> sum_amounts(std::string_view text, std::span<const Unit> units, double bare_factor) {
  std::optional<double> total;
  for (text = trim(text); !text.empty();) {
    std::string digits(take_while(text, [](char c) { return is_digit(c) || c == '.' || c == '_'; }));
    std::erase(digits, '_');
    const auto number = parse_real(digits);
    const std::string_view name = take_while(text, is_letter);
    if (!number) return std::nullopt;
    if (name.empty() && text.empty() && !total) return *number * bare_factor;
    const auto unit = std::ranges::find_if(units, [&](const Unit& each) {
      const auto names = split(each.names, ' ');
      return std::ranges::find(names, name) != names.end();
    });
    if (unit == units.end()) return std::nullopt;
    total = total.value_or(0) + *number * unit->factor;
  }
  return total;
}

}  // namespace

Duration parse_duration(std::string_view text) {
  constexpr double kCentury = 36525 * 86400e9;
  const auto nanos = sum_amounts(text, kTimeUnits, 1e9);
  if (!nanos) fail("\"{}\" is not a length of time, such as 500ms, 10s, 1.5m, 24h or 7d", printable(text));
  if (*nanos > kCentury) fail("\"{}\" is longer than 100 years", printable(text));
  return Duration(std::llround(*nanos));
}

ByteSize parse_size(std::string_view text) {
  const auto bytes = sum_amounts(ascii_lower(text), kSizeUnits, 1);
  if (!bytes || *bytes >= 0x1p62) fail("\"{}\" is not a size, such as 512, 16k, 1.5m or 4g", printable(text));
  return {static_cast<uint64_t>(*bytes)};
}

std::string describe_duration(Duration span) {
  const double seconds = to_seconds(span);
  const double size = std::fabs(seconds);
  if (size < 0.9995) return fmt::format("{} ms", std::llround(seconds * 1000));
  if (size < 120) return fmt::format("{:.1f} s", seconds);
  if (size < 7200) return fmt::format("{:.1f} min", seconds / 60);
  if (size < 172800) return fmt::format("{:.1f} h", seconds / 3600);
  return fmt::format("{:.1f} d", seconds / 86400);
}

std::string describe_records(uint64_t count) { return fmt::format("{} record{}", count, count == 1 ? "" : "s"); }

std::string describe_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::string_view kPrefixes = "KMGT";
  auto amount = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; amount >= 1024 && prefix + 1 < kPrefixes.size(); ++prefix) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, kPrefixes[prefix]);
}

}  // namespace lagline
