#pragma once

// Three forwarders, an aggregator and a central daemon that delivers to a destination, each on a clock of its own.
//
//   web-1, web-2, web-3 ──▶ agg ──▶ central ──▶ destination
//
// They run in turn on the test's thread, so they are linked by plugins that pass batches and reports without sockets.

#include <map>
#include <random>

#include "pipeline/senders/sender_report.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {

struct Node : Rig {
  enum class State { Running, Frozen, Killed };
  enum class Lines { Good, Late, Unparsable, Unreadable };

  Node() { disk = &memory; }
  ~Node() { crash(); }

  MemoryDisk memory;
  std::string config;
  Duration flush_interval{};
  State state = State::Running;
  Instant frozen_since;
  bool is_cut_off = false;  // from the next tier
  Lines lines = Lines::Good;
  /// Set while its source of the type link runs.
  std::function<void(const std::string& report, const Batch& batch)> receive;
};

class Fleet {
 public:
  enum class Destination { Up, Down, Refusing, Slow };
  static constexpr Duration kStep = std::chrono::milliseconds(500);

  /// The seed chooses the intervals, the clocks' errors and the traffic.
  explicit Fleet(uint64_t seed);

  Node& node(const std::string& name) { return nodes_[name]; }
  void set_state(const std::string& name, Node::State state);
  /// Lets time pass until `elapsed` is `end`. A slow send goes on with the steps while it lasts.
  void run_until(Duration end);
  Duration between(Duration least, Duration most) { return least + Duration(random() % (most - least).count()); }

  /// "subject status cause" for each of the central daemon's incidents, in order.
  Lines incidents(bool only_open);
  /// How far the destination's complete_until is behind the central daemon's clock; nothing if it is not known.
  std::optional<Duration> incompleteness();

  /// For the plugins.
  void deliver(const std::vector<int64_t>& numbers);

  std::mt19937_64 random;
  Duration late_after;
  Duration longest_pause;  // of an application
  Duration elapsed{0};
  Destination destination = Destination::Up;
  std::function<void()> after_step;
  /// The first time that complete_until was ahead of the destination.
  std::string overclaim;

 private:
  void add_node(const std::string& name, std::string_view source, std::string_view output);
  void step();
  void write_lines(const std::string& name);

  std::map<std::string, Node> nodes_;
  std::map<std::string, Duration> next_burst_;
  std::map<int64_t, Duration> undelivered_;  // when each line was written, by its number
  int64_t lines_written_ = 0;
  Duration end_{0};
};

}  // namespace lagline::test
