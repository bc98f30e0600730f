// Seeded faults in each hop, and the verdicts that they must get.

#include "tests/pipeline/drill.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// What is wrong with a drill's rows; empty if nothing is. No row may blame another hop, before, during or after the
/// fault; and the last one to end while the fault was `felt` must have `status`.
std::string judge(Drill& drill, std::string_view status, std::string_view hop, Instant felt) {
  const Row* last = nullptr;
  const std::vector<Row> rows = drill.rows();
  for (const Row& row : rows) {
    if (!row.blame.empty() && row.blame != hop) return fmt::format("{} in {}: {}", row.status, row.blame, row.reason);
    if (row.reason.empty() != (row.status == "ok")) return row.status + " with the reason " + row.reason;
    if (row.end <= felt && row.status != "idle" && (last == nullptr || row.end >= last->end)) last = &row;
  }
  if (last == nullptr || last->status != status) return last == nullptr ? "no row" : last->status + ": " + last->reason;
  const bool recovers = rows.back().status == "ok" || rows.back().status == "idle";
  return recovers ? "" : "no recovery: " + rows.back().reason;
}

std::string recover_and_judge(Drill& drill, std::string_view status, std::string_view hop) {
  const Instant felt = drill.clock.now();
  drill.run(3 * drill.window);
  return judge(drill, status, hop, felt);
}

/// For a fault whose late records all come in the window in which it ends.
std::string judge_one_window(Drill& drill, std::string_view hop) {
  const Instant felt = drill.clock.now() + drill.window;
  drill.run(3 * drill.window);
  return judge(drill, "late", hop, felt);
}

std::string slow_application(Drill& drill) {
  // The output is busy all the time too, but keeps up, and so is not the cause.
  drill.begin(Printer::Tail);
  drill.while_printing = [&] {
    drill.pass(std::min(drill.window, drill.threshold) / 4);
    if (drill.between(0s, 1s) < 900ms) drill.write(1);
  };
  drill.run(drill.window);
  drill.application_delay = drill.between(drill.threshold, 10min);
  drill.run(3 * drill.window);
  drill.application_delay = 0s;
  drill.while_printing = {};
  return recover_and_judge(drill, "late", kFirstHop);
}

std::string unreadable_file(Drill& drill) {
  drill.begin();
  drill.run(drill.window);
  drill.dir.write(drill.log_name = "new.app.log", "\xFF\xFE");
  drill.settle();
  drill.run(drill.stall_time());
  const Instant felt = drill.clock.now();
  std::filesystem::remove(drill.dir / std::exchange(drill.log_name, "app.log"));
  drill.run(6s + 3 * drill.window);
  return judge(drill, "stalled", kFirstHop, felt);
}

std::string slow_buffer(Drill& drill) {
  const Duration interval = drill.threshold + drill.between(1s, 5s);
  drill.window = 2 * interval / 1s * 1s;
  drill.begin(Printer::Nobody, fmt::format("<buffer>\nflush_interval {}ms\n</buffer>", interval / 1ms));
  drill.run(3 * drill.window);
  drill.writing = false;
  return recover_and_judge(drill, "late", kSecondHop);
}

std::string stuck_buffer(Drill& drill) {
  drill.begin(Printer::Nobody, "<buffer>\nflush_interval 1d\n</buffer>");
  drill.run(drill.stall_time());
  drill.writing = false;
  const Instant felt = drill.clock.now();
  drill.flush();
  drill.run(3 * drill.window);
  return judge(drill, "stalled", kSecondHop, felt);
}

std::string output_that_pauses_tail(Drill& drill) {
  drill.begin(Printer::Tail);
  drill.run(drill.window);
  drill.block_printing(drill.between(2 * drill.threshold, 4 * drill.threshold));
  return judge_one_window(drill, kSecondHop);
}

std::string output_that_blocks_tail(Drill& drill) {
  drill.begin(Printer::Tail);
  drill.run(drill.window);
  drill.block_printing(drill.stall_time());
  return recover_and_judge(drill, "stalled", kSecondHop);
}

std::string full_disk(Drill& drill) {
  drill.begin();
  drill.run(drill.window);
  drill.memory_disk.changes_until_failure = 0;
  drill.run(drill.stall_time());
  drill.memory_disk.changes_until_failure = INT64_MAX;
  return recover_and_judge(drill, "stalled", kSecondHop);
}

std::string slow_consumer(Drill& drill) {
  drill.begin(Printer::Consumer);
  drill.run(drill.window);
  const Instant mended = drill.clock.now() + 4 * drill.threshold + 3 * drill.window;
  bool inside = false;
  drill.while_printing = [&] {
    if (drill.clock.now() < mended && !std::exchange(inside, true)) {
      drill.run(std::min(drill.window / 2, drill.threshold * 2));
      drill.write(1);
      inside = false;
    }
  };
  drill.run(mended - drill.clock.now());
  drill.run(3 * drill.window);
  return judge(drill, "late", kThirdHop, mended);
}

std::string blocked_consumer(Drill& drill) {
  drill.begin(Printer::Consumer);
  drill.run(drill.window);
  drill.block_printing(drill.stall_time());
  return recover_and_judge(drill, "stalled", kThirdHop);
}

/// No row can get out, so the verdict has to come from the metrics.
std::string blocked_report(Drill& drill) {
  drill.report_output = "stdout";
  drill.begin();
  drill.run(drill.window);
  double blamed = 0;
  drill.block_printing(drill.stall_time(), [&] {
    blamed = drill.metric({"lagline_window_blame", R"(status="stalled")", std::string(kThirdHop)});
  });
  return blamed > 0 ? "" : "the metrics show no stall";
}

std::string all_is_well(Drill& drill, std::string_view last_status) {
  for (const Row& row : drill.rows()) {
    if (row.status != "ok" && row.status != "idle") return row.status + ": " + row.reason;
  }
  if (drill.status_at("problems") != "[]") return drill.status_at("problems");
  return drill.rows().back().status == last_status || drill.status_at("$.monitors[0].status") == last_status
             ? ""
             : drill.rows().back().reason;
}

std::string healthy(Drill& drill) {
  drill.begin(Printer::Consumer, fmt::format("<buffer>\nflush_interval {}ms\n</buffer>", drill.threshold / 8ms));
  drill.run(3 * drill.window);
  drill.application_delay = 720h;
  drill.write(1);
  drill.application_delay = 0s;
  drill.write(12);
  drill.run(3 * drill.window);
  return all_is_well(drill, "ok");
}

std::string idle(Drill& drill) {
  drill.dir.write("old.log", "\x1F\x8B an archive");
  drill.begin();
  drill.run(drill.window);
  drill.writing = false;
  drill.dir.append("app.log", R"({"ts":"a line that is never fini)");
  drill.run(drill.stall_time());
  if (drill.metric({"consumer_lag"}) > 0) return "something seems to wait in the stream";
  if (drill.metric({"oldest_waiting_age"}) == 0) return "half a line does not show as waiting";
  return all_is_well(drill, "idle");
}

TEST_CASE("a drill delays and blocks each hop in turn, and the verdict names it") {
  using Case = std::pair<std::string_view, std::string (*)(Drill&)>;
  constexpr std::array<Case, 10> kFaults{{{"slow application", slow_application},
                                          {"unreadable file", unreadable_file},
                                          {"slow buffer", slow_buffer},
                                          {"stuck buffer", stuck_buffer},
                                          {"output that pauses tail", output_that_pauses_tail},
                                          {"output that blocks tail", output_that_blocks_tail},
                                          {"full disk", full_disk},
                                          {"slow consumer", slow_consumer},
                                          {"blocked consumer", blocked_consumer},
                                          {"blocked report", blocked_report}}};
  constexpr uint64_t kCases = 200;
  Lines wrong;
  for (uint64_t seed = 0; seed < kCases; ++seed) {
    const auto& [name, run] = kFaults[seed % kFaults.size()];
    Drill drill(seed);
    if (const std::string fault = run(drill); !fault.empty()) {
      wrong.push_back(fmt::format("seed {}, {}: {}", seed, name, fault));
    }
  }
  CHECK(wrong == Lines{});
}

TEST_CASE("a healthy or idle pipeline never raises a verdict") {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Drill drill(seed);
    CHECK((seed % 2 == 0 ? healthy(drill) : idle(drill)) == "");
  }
}

}  // namespace
}  // namespace lagline::test
