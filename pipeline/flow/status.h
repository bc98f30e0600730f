#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

namespace lagline {

// The hops that every route has. The second is a lagline upstream's part of the third.
constexpr std::string_view kEventToRead = "event_to_read";
constexpr std::string_view kReadToReceived = "read_to_received";
constexpr std::string_view kReadToDelivery = "read_to_delivery";

/// From the best to the worst.
enum class Status { Ok, Idle, Unmeasured, Skewed, Late, Silent, Stalled, Dropping };
inline constexpr std::array<std::string_view, 8> kStatusNames{"ok",   "idle",   "unmeasured", "skewed",
                                                              "late", "silent", "stalled",    "dropping"};
/// Those that a group of the latency report can have.
inline constexpr auto kGroupStatusNames = std::span(kStatusNames).first<7>();

constexpr std::string_view name_of(Status status) { return kStatusNames[static_cast<size_t>(status)]; }
constexpr bool is_trouble(Status status) { return status > Status::Idle; }
/// Which of two is the one to tell. An idle one says less than one that is ok.
constexpr int rank_of(Status status) { return status == Status::Idle ? -1 : static_cast<int>(status); }

constexpr std::optional<Status> status_named(std::string_view name) {
  const auto place = static_cast<size_t>(std::ranges::find(kStatusNames, name) - kStatusNames.begin());
  return place < kStatusNames.size() ? std::optional(static_cast<Status>(place)) : std::nullopt;
}

}  // namespace lagline
