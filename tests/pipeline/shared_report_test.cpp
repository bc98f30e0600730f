#include "pipeline/latency/shared_report.h"

#include <random>

#include "formats/packed.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

constexpr Limits kSharedLimits{.threshold_ms = 5000, .skew_tolerance_ms = 1000};
constexpr int64_t kSharedWindowMs = 10'000;

/// What the workers of a test have sent.
struct ReportTopic {
  std::vector<std::string> messages;
  size_t shards = 3;
};

struct TopicLink final : Broadcast {
  explicit TopicLink(ReportTopic& to) : topic(to), next(to.messages.size()) {}

  void send(std::string_view message) override {
    if (!is_cut) topic.messages.emplace_back(message);
  }
  std::vector<std::string> receive() override {
    if (is_behind) return {};
    const auto first = static_cast<ptrdiff_t>(std::exchange(next, topic.messages.size()));
    if (is_cut) return {};
    return {topic.messages.begin() + first, topic.messages.end()};
  }
  [[nodiscard]] size_t shard_count() const override { return topic.shards; }
  [[nodiscard]] std::optional<std::string> fault() const override {
    return is_cut ? std::optional<std::string>("the link is cut") : std::nullopt;
  }

  ReportTopic& topic;
  size_t next;
  bool is_cut = false;
  bool is_behind = false;
};

std::string key_of_service(std::string_view service) {
  ByteWriter key;
  pack(key, Value::text(service));
  return key.str();
}

struct ReportGroup {
  struct Worker {
    std::set<uint32_t> shards;
    TopicLink* link = nullptr;
    std::optional<SharedReport> report;
    std::optional<ClosedWindow> shown;
    bool rows_are_committed = true;
  };

  ReportGroup() {
    for (uint32_t i = 0; i < workers.size(); ++i) {
      workers[i].shards = {i};
      start(i);
    }
  }

  void start(size_t worker, uint64_t fingerprint = 1) {
    auto link = std::make_unique<TopicLink>(topic);
    workers[worker].link = link.get();
    workers[worker].report.emplace(
        SharedReport::Settings{fmt::format("w{}", worker), fingerprint, path, empty, grouping}, std::move(link),
        reporter);
  }

  /// Ends the worker's window with records of one service that each spent `delay_ms` before the stream.
  void close(size_t worker, int records, int64_t delay_ms = 10, std::string_view service = "cart") {
    workers[worker].report->add(window_of(worker, records, delay_ms, service));
  }

  ClosedWindow window_of(size_t worker, int records, int64_t delay_ms = 10, std::string_view service = "cart") {
    const int64_t end_ms = epoch_millis(clock.now()) / kSharedWindowMs * kSharedWindowMs;
    WindowTally tally = empty;
    const std::array<StampTime, 3> times{{{end_ms - 2 - delay_ms}, {end_ms - 2}, {end_ms - 1}}};
    for (int i = 0; i < records; ++i) tally.add(times, {});
    ClosedWindow window{end_ms - kSharedWindowMs, end_ms};
    window.groups.try_emplace(key_of_service(service), ClosedWindow::Group{tally, diagnose(path, tally, "a shard")});
    window.shards = workers[worker].shards;
    return window;
  }

  /// Lets the workers hear one another.
  void pass(Duration time = 0s) {
    clock.advance(time);
    for (int round = 0; round < 3; ++round) {
      for (Worker& worker : workers) {
        if (!worker.report) continue;
        for (const SharedReport::Outcome& outcome : worker.report->advance(clock.now(), worker.rows_are_committed)) {
          if (outcome.is_to_be_shown) worker.shown = outcome.window;
          if (outcome.is_to_be_emitted) emitted.push_back(outcome.window);
        }
      }
    }
  }

  [[nodiscard]] uint64_t records_emitted() const {
    uint64_t records = 0;
    for (const ClosedWindow& window : emitted) {
      for (const auto& [key, group] : window.groups) records += group.tally.count;
    }
    return records;
  }

  ManualClock clock;
  Reporter reporter{"report", "input", "latency", clock};
  const Path path{{"event", "stream", "query"}};
  const WindowTally empty{3, kSharedLimits};
  const Grouping grouping{{FieldPath("service")}, 100};
  ReportTopic topic;
  std::array<Worker, 3> workers;
  std::vector<ClosedWindow> emitted;
};

TEST_CASE_FIXTURE(ReportGroup, "one worker's delay is everybody's verdict, however small its share") {
  close(0, 5000);
  close(1, 5000);
  close(2, 3, 30'000);
  pass();
  REQUIRE(emitted.size() == 1);
  CHECK(emitted[0].workers == Lines{"w0", "w1", "w2"});
  for (const Worker& worker : workers) {
    const ClosedWindow::Group& cart = worker.shown->groups.at(key_of_service("cart"));
    CHECK(cart.tally.count == 10'003);
    CHECK(cart.tally.late == 3);
    CHECK(cart.evidence->count == 3);
    CHECK(cart.diagnosis.status == Status::Late);
    CHECK(cart.diagnosis.blame == "event_to_stream");
    CHECK(cart.diagnosis.reason.starts_with("On w2: 3 of 3 records took over 5.0 s"));
    CHECK(worker.report->open_windows().empty());
  }
}

TEST_CASE_FIXTURE(ReportGroup, "a group that has moved to another worker is not idle") {
  close(0, 0);
  close(1, 7);
  close(2, 1, 10, "pay");
  pass();
  CHECK(emitted.at(0).groups.size() == 2);
  CHECK(emitted.at(0).groups.at(key_of_service("cart")).diagnosis.status == Status::Ok);
}

TEST_CASE_FIXTURE(ReportGroup, "a shared window stays open until its merged rows are committed") {
  workers[0].rows_are_committed = false;
  for (size_t i = 0; i < 3; ++i) close(i, 10);
  pass();
  CHECK(workers[1].report->open_windows() == std::vector{clock.now() - 10s});

  SUBCASE("they are") {
    workers[0].rows_are_committed = true;
    pass(1s);
    CHECK(workers[1].report->open_windows().empty());
    pass(1min);
    CHECK(records_emitted() == 30);
  }
  SUBCASE("the leader crashes") {
    workers[0].report.reset();
    emitted.clear();
    CHECK(workers[1].report->next_deadline() == clock.now() + SharedReport::kReceiptTimeout);
    pass(SharedReport::kReceiptTimeout);
    CHECK(records_emitted() == 20);
    CHECK(emitted.at(0).workers == Lines{"w1"});
    CHECK(workers[1].report->open_windows().empty());
  }
}

TEST_CASE_FIXTURE(ReportGroup, "shards that no worker reports on are unmeasured, and then stalled") {
  const auto window = [&] {
    for (size_t i = 0; i < 3; ++i) close(i, 10);
    pass();
    pass(SharedReport::kMergeTimeout);
    pass(SharedReport::kMergeTimeout);
  };
  window();
  workers[2].link->is_cut = true;
  window();
  CHECK(workers[1].shown->groups.at("").diagnosis.status == Status::Unmeasured);
  window();
  const Diagnosis stall = workers[1].shown->groups.at("").diagnosis;
  CHECK(stall.status == Status::Stalled);
  CHECK(stall.blame == "stream_to_query");
  CHECK(stall.reason == "No worker has reported on shardId-000000000002 for 10.0 s. The last to do so was w2.");
  CHECK(workers[2].shown->groups.at("").diagnosis.reason.find("and 1 more for 10.0 s, because the link is cut") !=
        std::string::npos);
  workers[2].link->is_cut = false;
  window();
  CHECK(!workers[1].shown->groups.contains(""));
  CHECK(records_emitted() == 120);
}

TEST_CASE_FIXTURE(ReportGroup, "a worker with other options reports alone") {
  start(2, 2);
  for (size_t i = 0; i < 3; ++i) close(i, 10);
  pass();
  pass(SharedReport::kMergeTimeout);
  CHECK(emitted.at(0).workers == Lines{"w0", "w1"});
  CHECK(reporter.counts().events.at("unmerged_window") > 0);
  pass(1min);
  CHECK(records_emitted() == 30);
}

TEST_CASE_FIXTURE(ReportGroup, "of two workers that believe they have shard 0, one emits the merged rows") {
  workers[2].shards = {0, 2};
  for (size_t i = 0; i < 3; ++i) close(i, 10);
  pass();
  pass(1min);
  CHECK(emitted.size() == 1);
  CHECK(records_emitted() == 30);
}

TEST_CASE_FIXTURE(ReportGroup, "a worker that was held up is unmeasured, and does not repeat what was counted") {
  workers[1].link->is_behind = true;
  for (size_t i = 0; i < 3; ++i) close(i, 10);
  pass();
  pass(1min);
  CHECK(workers[1].shown->groups.at("").diagnosis.status == Status::Unmeasured);
  workers[1].link->is_behind = false;
  pass(1s);
  pass(1min);
  CHECK(records_emitted() == 30);
}

TEST_CASE_FIXTURE(ReportGroup, "a shared report is unmeasured while the number of shards is not known") {
  topic.shards = 0;
  close(0, 10);
  pass();
  CHECK(emitted.empty());
  pass(SharedReport::kMergeTimeout);
  CHECK(emitted.at(0).groups.at("").diagnosis.status == Status::Unmeasured);
}

TEST_CASE_FIXTURE(ReportGroup, "a worker that stops waits a moment for a receipt") {
  SharedReport& stopping = *workers[1].report;
  close(1, 10);
  CHECK(stopping.expects_receipt(clock.now()));
  CHECK(!stopping.expects_receipt(clock.now() + 1s));
  close(0, 10);
  CHECK(stopping.expects_receipt(clock.now() + 5s));
  CHECK(!stopping.expects_receipt(clock.now() + 6s));
  CHECK(!workers[0].report->expects_receipt(clock.now()));
  close(2, 10);
  pass();
  CHECK(!stopping.expects_receipt(clock.now()));
}

TEST_CASE_FIXTURE(ReportGroup, "the window that a worker cuts short is in its own rows alone") {
  emitted.push_back(workers[1].report->finish(window_of(1, 10)).at(0).window);
  CHECK(emitted[0].workers == Lines{"w1"});
  close(0, 10);
  close(2, 10);
  pass(SharedReport::kMergeTimeout);
  CHECK(records_emitted() == 30);
}

TEST_CASE("every record is in the shared report's rows once, however late the workers are") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    ReportGroup group;
    uint64_t records = 0;
    for (int window = 0; window < 10; ++window) {
      std::swap(group.workers[random() % 3].shards, group.workers[random() % 3].shards);
      std::array<unsigned, 3> closes_at{};
      for (unsigned& second : closes_at) second = random() % 2 == 0 ? 0 : static_cast<unsigned>(random() % 10);
      for (unsigned second = 0; second < 10; ++second) {
        for (size_t i = 0; i < 3; ++i) {
          if (closes_at[i] != second) continue;
          const auto count = static_cast<int>(random() % 20);
          group.close(i, count);
          records += count;
        }
        group.pass();
        group.pass(1s);
      }
    }
    group.pass(1min);
    CHECK(group.records_emitted() == records);
  }
}

TEST_CASE("damaged messages between workers are refused or merged, but do no harm") {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    ReportGroup group;
    group.reporter.set_log_level(LogLevel::Error);
    group.close(1, 3, 30'000);
    std::string& message = group.topic.messages.back();
    message[random() % message.size()] = static_cast<char>(random());
    if (round % 4 == 0) message.resize(random() % message.size());
    group.close(0, 5);
    group.pass();
    group.pass(SharedReport::kMergeTimeout);
    CHECK(group.emitted.at(0).groups.at(key_of_service("cart")).tally.count >= 5);
  }
}

TEST_CASE("merged tallies hold what one tally of all the records would") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    WindowTally whole(3, kSharedLimits);
    std::vector<WindowTally> parts(3, whole);
    const int64_t spread = int64_t{10} << (seed % 14);
    for (uint64_t index = 0; index < seed; ++index) {
      std::array<StampTime, 3> times{};
      int64_t ms = 1'000'000'000 + static_cast<int64_t>(index);
      for (StampTime& time : times) {
        ms += static_cast<int64_t>(random() % spread) - spread / 8;
        if (random() % 20 > 0) time.ms = ms;
      }
      whole.add(times, {0, index});
      parts[random() % 3].add(times, {0, index});
    }
    WindowTally sum(3, kSharedLimits);
    for (const WindowTally& part : parts) sum.merge(part);
    const auto figures = [](const WindowTally& tally) {
      ByteWriter out;
      for (const Sketch& sketch : {tally.total, tally.hops[0], tally.hops[1]}) sketch.save(out);
      const std::optional<Evidence> late = tally.lateness();
      return std::tuple(tally.count, tally.late, tally.skewed, tally.missing_stamp, tally.min_stamps, out.str(),
                        late ? late->sum_ms : -1, tally.skew().has_value());
    };
    CHECK(figures(sum) == figures(whole));
  }
}

}  // namespace
}  // namespace lagline::test
