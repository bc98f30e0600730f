#include <algorithm>

#include "plugins/output/forward/balancer.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("the forward output shares by weight, and a standby stands in until a server has recovered") {
  forward::Balancer balancer({.down_after = 30s, .up_after = 10s});
  balancer.add(2, false);
  balancer.add(1, false);
  balancer.add(2, true);
  const auto turns = [&] {
    std::string firsts;
    while (firsts.size() < 6) firsts += std::to_string(balancer.next_order().front());
    std::ranges::sort(firsts);
    return firsts;
  };
  const Instant start;
  CHECK(turns() == "000011");
  CHECK(!balancer.note_heartbeat(0, false, start));
  CHECK(!balancer.note_heartbeat(0, false, start + 29s));
  CHECK(balancer.note_heartbeat(0, false, start + 30s));
  CHECK(turns() == "112222");
  CHECK(!balancer.note_heartbeat(0, true, start + 40s));
  CHECK(!balancer.note_heartbeat(0, false, start + 45s));
  CHECK(!balancer.note_heartbeat(0, true, start + 50s));
  CHECK(balancer.note_heartbeat(0, true, start + 60s));
  CHECK(turns() == "000011");
  for (const size_t server : {0, 1, 2}) CHECK(balancer.note_send(server, false));
  CHECK(balancer.next_order().size() == 3);
}

}  // namespace
}  // namespace lagline::test
