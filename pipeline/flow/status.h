#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

namespace lagline {

/// From the best to the worst.
enum class Status { Ok, Idle, Unmeasured, Skewed, Late, Silent, Stalled, Dropping };
inline constexpr std::array<std::string_view, 8> kStatusNames{"ok",   "idle",   "unmeasured", "skewed",
                                                              "late", "silent", "stalled",    "dropping"};
/// Those that a group of the latency report can have.
inline constexpr auto kGroupStatusNames = std::span(kStatusNames).first<7>();

constexpr std::string_view name_of(Status status) { return kStatusNames[static_cast<size_t>(status)]; }
constexpr bool is_trouble(Status status) { return status > Status::Idle; }

constexpr std::optional<Status> status_named(std::string_view name) {
  const auto place = static_cast<size_t>(std::ranges::find(kStatusNames, name) - kStatusNames.begin());
  return place < kStatusNames.size() ? std::optional(static_cast<Status>(place)) : std::nullopt;
}

}  // namespace lagline
