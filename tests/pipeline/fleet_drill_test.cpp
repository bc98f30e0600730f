// Seeded faults on three tiers and a destination, and the incidents that the last tier must open for them.

#include "formats/text.h"
#include "tests/pipeline/fleet.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

struct FleetFault {
  std::string incident;               // "subject status cause"
  std::function<void(bool on)> turn;  // begins and ends it
  bool shows_afterwards = false;      // a daemon cannot report that it is not running
};

FleetFault state_fault(Fleet& fleet, const std::string& name) {
  const Node::State state = fleet.random() % 2 == 0 ? Node::State::Frozen : Node::State::Killed;
  return {name + " silent ",
          [&fleet, name, state](bool on) { fleet.set_state(name, on ? state : Node::State::Running); }};
}

FleetFault link_fault(Fleet& fleet, const std::string& name) {
  return {name + " silent ", [&node = fleet.node(name)](bool on) { node.is_cut_off = on; }};
}

FleetFault forwarder_fault(Fleet& fleet, const std::string& name) {
  const auto with_lines = [&](std::string_view incident, Node::Lines lines) {
    return FleetFault{name + std::string(incident),
                      [&node = fleet.node(name), lines](bool on) { node.lines = on ? lines : Node::Lines::Good; }};
  };
  switch (fleet.random() % 5) {
    case 0: return state_fault(fleet, name);
    case 1: return link_fault(fleet, name);
    case 2: return with_lines(" late ", Node::Lines::Late);
    case 3: return with_lines(" dropping unmatched_line", Node::Lines::Unparsable);
    default: return with_lines(" stalled cannot_read", Node::Lines::Unreadable);
  }
}

FleetFault destination_fault(Fleet& fleet) {
  using enum Fleet::Destination;
  constexpr std::array kFaults{std::pair(Down, "search stalled destination_down"),
                               std::pair(Refusing, "search stalled destination_refuses"),
                               std::pair(Slow, "search late slow_destination")};
  const auto& [fault, incident] = kFaults[fleet.random() % kFaults.size()];
  return {incident, [&fleet, fault = fault](bool on) { fleet.destination = on ? fault : Up; }};
}

std::vector<FleetFault> choose_faults(Fleet& fleet, uint64_t seed) {
  FleetFault downtime = state_fault(fleet, "central");
  downtime.incident = "central late own_downtime";
  downtime.shows_afterwards = true;
  switch (seed % 8) {
    case 0: return {destination_fault(fleet)};
    case 1: return {forwarder_fault(fleet, "web-1")};
    case 2: return {fleet.random() % 2 == 0 ? state_fault(fleet, "agg") : link_fault(fleet, "agg")};
    case 3: return {downtime};
    case 4:
    case 5: return {forwarder_fault(fleet, "web-1"), forwarder_fault(fleet, "web-2")};
    default: return {forwarder_fault(fleet, "web-2"), destination_fault(fleet)};
  }
}

std::string listed(const Lines& lines) {
  return "[" + join(std::vector<std::string_view>(lines.begin(), lines.end()), "; ") + "]";
}

/// What is wrong with the central daemon's incidents; empty if nothing is.
std::string run_faults(Fleet& fleet, const std::vector<FleetFault>& faults) {
  Lines expected;
  for (const FleetFault& fault : faults) expected.push_back(fault.incident);
  std::ranges::sort(expected);
  const bool shows_afterwards = faults.front().shows_afterwards;
  const Duration window = fleet.late_after / 3;
  // A fault can show only once a record meets it, and a slow destination needs time to fall behind.
  const Duration time_to_show = fleet.late_after + 2 * window + fleet.longest_pause + 4s;
  const Duration begin = fleet.between(12s, 20s) / Fleet::kStep * Fleet::kStep;
  const Duration end =
      (begin + time_to_show + (shows_afterwards ? fleet.late_after : 0s)) / Fleet::kStep * Fleet::kStep;
  const Duration judged_at = (shows_afterwards ? end + 4s + 2 * window : end) / Fleet::kStep * Fleet::kStep;

  std::string wrong;
  Duration done_until{0};
  fleet.after_step = [&] {
    // A step that held a slow send ends after later ones.
    if (std::exchange(done_until, fleet.elapsed) == fleet.elapsed) return;
    if (fleet.elapsed == judged_at && (fleet.incidents(true) != expected || fleet.incidents(false) != expected)) {
      wrong = fmt::format("expected {}, found {}, of which {} are open", listed(expected),
                          listed(fleet.incidents(false)), listed(fleet.incidents(true)));
    }
    for (const FleetFault& fault : faults) {
      if (fleet.elapsed == begin || fleet.elapsed == end) fault.turn(fleet.elapsed == begin);
    }
  };
  fleet.run_until(end + 2 * fleet.late_after + 12s);
  if (wrong.empty() && !fleet.incidents(true).empty()) wrong = "no recovery from " + listed(fleet.incidents(true));
  return wrong;
}

/// ./dev soak asks for more.
uint64_t fleet_cases() {
  const char* asked = std::getenv("LAGLINE_FLEET_CASES");
  return asked != nullptr ? parse_integer(asked).value() : is_sanitized() ? 16 : 80;
}

TEST_CASE("the last of three tiers names the subject, status and cause of one or two faults") {
  Lines wrong;
  for (uint64_t seed = 0; seed < fleet_cases(); ++seed) {
    CAPTURE(seed);
    Fleet fleet(seed);
    const std::vector<FleetFault> faults = choose_faults(fleet, seed);
    CAPTURE(faults.front().incident);
    CAPTURE(faults.back().incident);
    const std::string fault = run_faults(fleet, faults);
    if (!fault.empty()) wrong.push_back(fmt::format("seed {}: {}", seed, fault));
    CHECK(fleet.overclaim == "");
  }
  CHECK(wrong == Lines{});
}

TEST_CASE("a healthy fleet with skewed clocks and bursts raises no incident, and its complete_until keeps up") {
  for (uint64_t seed = 0; seed < fleet_cases() / 5; ++seed) {
    CAPTURE(seed);
    Fleet fleet(seed);
    if (seed % 2 == 0) fleet.longest_pause = 4 * fleet.late_after;
    // A record may wait out one flush interval in each tier, and each tier hears from the one before once a second.
    Duration allowed = 3s + fleet.node("agg").flush_interval + fleet.node("central").flush_interval;
    allowed += std::max(
        {fleet.node("web-1").flush_interval, fleet.node("web-2").flush_interval, fleet.node("web-3").flush_interval});
    Duration worst{0};
    fleet.run_until(5s);
    fleet.after_step = [&] { worst = std::max(worst, fleet.incompleteness().value_or(24h)); };
    fleet.run_until(90s);
    CHECK(fleet.incidents(false) == Lines{});
    CHECK(fleet.overclaim == "");
    CHECK(to_millis(worst) <= to_millis(allowed));
  }
}

}  // namespace
}  // namespace lagline::test
