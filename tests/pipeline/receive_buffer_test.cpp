#include "pipeline/net/receive_buffer.h"

#include <array>
#include <random>

#include "tests/support/basics.h"

namespace lagline::test {
namespace {

TEST_CASE("receive buffers hold what strings would, on the heap, in borrowed pages and in their own") {
  std::mt19937_64 random(1);
  std::array<ReceiveBuffer, 3> buffers;
  std::array<std::string, 3> plain;
  for (int step = 0; step < 300; ++step) {
    const size_t which = random() % buffers.size();
    if (random() % 4 == 0) {
      const size_t taken = plain[which].size() - (plain[which].size() >> random() % 12);
      buffers[which].assign(buffers[which].view().substr(taken));
      plain[which].erase(0, taken);
    } else {
      const std::string bytes = std::to_string(step) + std::string(random() % (1 << 20), static_cast<char>(step));
      buffers[which].append(bytes);
      plain[which] += bytes;
    }
    for (size_t i = 0; i < buffers.size(); ++i) REQUIRE((buffers[i].view() == plain[i]));
  }
}

}  // namespace
}  // namespace lagline::test
