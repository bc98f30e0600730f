#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "formats/instant.h"

namespace lagline::forward {

/// Knows which servers are up, and whose turn it is. The methods that note something say if that changed `is_up()`.
class Balancer {
 public:
  struct Times {
    Duration down_after{};  // of failed heartbeats
    Duration up_after{};    // of good ones
  };

  Balancer() = default;
  explicit Balancer(Times times) : times_(times) {}

  void add(int64_t weight, bool standby) { members_.push_back({weight, standby}); }
  [[nodiscard]] bool is_up(size_t server) const { return members_[server].up; }

  /// The servers to try for the next chunk, best first. Those that are down come last, as they are better than none.
  std::vector<size_t> next_order() {
    // Each earns its weight and the richest pays for all, which spreads a server's turns evenly.
    int64_t lost = 0;
    for (const Member& member : members_) lost += member.standby || member.up ? 0 : member.weight;
    std::vector<size_t> order;
    int64_t earned = 0;
    for (size_t i = 0; i < members_.size(); ++i) {
      Member& member = members_[i];
      member.in_use = member.up && (!member.standby || lost > 0);
      if (member.in_use && member.standby) lost -= member.weight;
      member.credit = member.in_use ? member.credit + member.weight : 0;
      earned += member.in_use ? member.weight : 0;
      if (member.weight > 0) order.push_back(i);
    }
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
      return std::tuple(members_[i].in_use, members_[i].up, members_[i].credit);
    });
    members_[order.front()].credit -= earned;
    return order;
  }

  bool note_send(size_t server, bool delivered) {
    members_[server].contrary_since.reset();
    return std::exchange(members_[server].up, delivered) != delivered;
  }

  bool note_heartbeat(size_t server, bool answered, Instant now) {
    Member& member = members_[server];
    if (answered == member.up) return note_send(server, answered);
    member.contrary_since = std::min(member.contrary_since.value_or(now), now);
    return now - *member.contrary_since >= (answered ? times_.up_after : times_.down_after) &&
           note_send(server, answered);
  }

 private:
  struct Member {
    int64_t weight;
    bool standby;
    bool up = true;
    bool in_use = false;
    int64_t credit = 0;
    std::optional<Instant> contrary_since;  // since when all heartbeats have said the opposite of `up`
  };

  Times times_;
  std::vector<Member> members_;
};

}  // namespace lagline::forward
