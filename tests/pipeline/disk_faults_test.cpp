// One seeded workload, run again and again with a fault at each of its calls to the disk in turn. The model is the
// numbers that were written, acknowledged and seen. LAGLINE_DISK_FAULTS says how many faults to try.

#include <algorithm>
#include <numeric>

#include "formats/text.h"
#include "pipeline/storage/store.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

enum class DiskFault { PowerCut, InputOutput, NoSpace };
using Serials = std::vector<int64_t>;

constexpr int kWorkloadSteps = 12;
constexpr int64_t kFirstSent = 1'000'000;

// Lines go to the stream `all` at once, to `brief` through a buffer, and to standard output through another. `brief`
// keeps so little that retention is at work throughout.
constexpr std::string_view kWorkload = R"(
<stream all>
  shards {}
</stream>
<stream brief>
  retention 8s
</stream>
<source>
  @type tail
  path $DIR/app.log
  read_from_head true
  enable_stat_watcher false
  tag in
  format json
</source>
<source>
  @type feed
</source>
<source>
  @type stream_sql
  stream all
  files windows.sql
</source>
<source>
  @type stream
  stream all
  tag all
</source>
<source>
  @type stream
  stream brief
  tag brief
</source>
<match in>
  @type copy
  <store>
    @type stream
    stream all
    partition_key n
  </store>
  <store>
    @type stream
    stream brief
    <buffer>
      flush_interval 2s
    </buffer>
  </store>
  <store>
    @type stdout
    format json
    <buffer>
      flush_interval 3s
      chunk_limit_records 4
      flush_at_shutdown false
    </buffer>
  </store>
</match>
<match **>
  @type capture
</match>
)";

int64_t number_after(std::string_view text, std::string_view key) {
  text.remove_prefix(text.find(key) + key.size());
  return *parse_integer(text.substr(0, text.find_first_of(",}")));
}

class FaultTrial {
 public:
  explicit FaultTrial(uint64_t seed) : random_(seed), luck_(seed) {
    rig_.disk = &disk_;
    rig_.dir.write("app.log", "");
    // Every other seed has a state too large to be saved whole at each commit.
    rig_.dir.write("windows.sql", fmt::format(R"(CREATE STREAM S ("n" BIGINT); CREATE PUMP P AS INSERT INTO W
        SELECT STREAM COUNT(*) AS C, SUM("n") AS S FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '4' SECOND)
        HAVING MIN('{0}') = MAX('{0}'))",
                                              std::string(seed % 2 == 0 ? 1 : 20'000, 'x')));
  }
  ~FaultTrial() { rig_.crash(); }

  void plan(DiskFault fault, int64_t call) {
    luck_.seed(call);
    if (fault == DiskFault::PowerCut) disk_.changes_until_power_cut = call;
    if (fault != DiskFault::PowerCut) disk_.changes_until_failure = call;
    disk_.failure = fault == DiskFault::NoSpace ? MemoryDisk::Failure::NoSpace : MemoryDisk::Failure::InputOutputOnce;
    is_waiting_for_failure_ = fault != DiskFault::PowerCut;
  }

  /// Returns how many calls changed the disk.
  int64_t run() {
    survive([&] { start(); });
    for (int step = 0; step < kWorkloadSteps; ++step) {
      survive([&] { work(step); });
      if (is_waiting_for_failure_ && has_failed()) recover_and_cut_the_power();
    }
    const int64_t calls = disk_.changes;
    disk_.changes_until_failure = disk_.changes_until_power_cut = INT64_MAX;
    for (int second = 0; second < 8; ++second) rig_.pass(std::chrono::seconds(1));
    compare_with_the_model();
    return calls;
  }

 private:
  void start() { rig_.start(fmt::format(kWorkload, shards_)); }

  void work(int step) {
    std::string lines;
    for (uint64_t left = random_() % 5; left > 0; --left) lines += record(lines_++) + '\n';
    rig_.dir.append("app.log", lines);
    const int64_t sent = kFirstSent + step;
    rig_.feed("in", {record(sent)}, [this, sent] { acknowledged_.push_back(sent); });
    rig_.pass(std::chrono::seconds(1));
    if (step == 4) start();
    if (step != 8) return;
    ++shards_;
    rig_.stop();
    start();
  }

  std::string record(int64_t number) {
    return fmt::format(R"({{"n":{},"p":"{}"}})", number, noise(random_() % 400, number));
  }

  /// As a service manager would, it starts the daemon again if that has failed to start or to stop.
  void survive(const std::function<void()>& action) {
    try {
      return action();
    } catch (const MemoryDisk::PowerCut&) {
      rig_.crash();
      disk_.cut_power(luck_);
    } catch (const Error&) {
      REQUIRE(has_failed());
      rig_.crash();
      disk_.changes_until_failure = INT64_MAX;
    }
    start();
  }

  [[nodiscard]] bool has_failed() const {
    return disk_.changes_until_failure < 0 || disk_.changes_until_failure > INT32_MAX;
  }

  /// Only a power cut shows whether what a failed sync had dropped was written again.
  void recover_and_cut_the_power() {
    is_waiting_for_failure_ = false;
    disk_.changes_until_failure = INT64_MAX;
    rig_.settle();
    rig_.crash();
    disk_.cut_power(luck_);
    start();
  }

  void compare_with_the_model() {
    std::map<std::string, Serials> seen;
    std::map<std::string, std::string> windows;
    for (const std::string& event : rig_.take_events()) {
      const std::vector<std::string_view> words = split(event, ' ');
      if (words[1] != "sql.W") {
        seen[std::string(words[1])].push_back(number_after(event, R"("n":)"));
      } else {
        REQUIRE(windows.emplace(words[0], event).first->second == event);
      }
    }
    for (const std::string& line : split_lines(rig_.take_printed()))
      seen["out"].push_back(number_after(line, R"("n":)"));
    REQUIRE(rig_.metric({"records_waiting"}) == 0);
    REQUIRE(rig_.metric({"records_dropped_total"}) == 0);
    const std::string log = rig_.take_log();
    for (const char* alarm : {"damaged", "checksum", "missing", "is kept as", "does not know", "are gone"}) {
      REQUIRE_MESSAGE(log.find(alarm) == std::string::npos, log);
    }

    const Serials stored = read_stream_afresh();
    Serials lines;
    Serials sent;
    for (const int64_t number : stored) (number < kFirstSent ? lines : sent).push_back(number);
    Serials written(lines_);
    std::iota(written.begin(), written.end(), 0);
    REQUIRE(lines == written);
    REQUIRE(std::ranges::adjacent_find(sent, std::greater_equal()) == sent.end());
    REQUIRE(std::ranges::includes(sent, acknowledged_));

    // Repeats are allowed outside, but nothing may be missing, out of order, or seen and then rolled back.
    for (const char* place : {"all", "brief", "out"}) REQUIRE_MESSAGE(first_sightings(seen[place]) == stored, place);
    REQUIRE(stored_in_brief_ == stored.size());

    int64_t count = 0;
    int64_t sum = 0;
    for (const auto& [end, row] : windows) {
      count += number_after(row, R"("C":)");
      sum += number_after(row, R"("S":)");
    }
    REQUIRE(count == std::ssize(stored));
    REQUIRE(sum == std::accumulate(stored.begin(), stored.end(), int64_t{0}));
  }

  Serials read_stream_afresh() {
    rig_.start(
        R"(
      <stream all>
      </stream>
      <stream brief>
        retention 8s
      </stream>
      <source>
        @type stream
        stream all
        tag afresh
        start_from 2000-01-01T00:00:00Z
      </source>
      <match **>
        @type capture
      </match>
    )");
    Serials numbers;
    for (const std::string& record : rig_.take_records()) numbers.push_back(number_after(record, R"("n":)"));
    const Store store(disk_, rig_.dir / "state", rig_.clock, Store::Access::Snapshot);
    stored_in_brief_ = store.unopened_logs("streams/").at("brief").position.index;
    return numbers;
  }

  static Serials first_sightings(const Serials& numbers) {
    Serials firsts;
    std::set<int64_t> known;
    std::ranges::copy_if(numbers, std::back_inserter(firsts), [&](int64_t n) { return known.insert(n).second; });
    return firsts;
  }

  MemoryDisk disk_;
  Rig rig_;
  std::mt19937_64 random_;  // shapes the workload
  std::mt19937_64 luck_;    // says what a power cut leaves
  bool is_waiting_for_failure_ = false;
  int shards_ = 2;
  int64_t lines_ = 0;
  Serials acknowledged_;
  uint64_t stored_in_brief_ = 0;
};

TEST_CASE("a power cut, an I/O error or a full disk at any call loses nothing, and repeats only what may be") {
  const char* wanted_text = std::getenv("LAGLINE_DISK_FAULTS");
  const int64_t wanted = wanted_text != nullptr ? std::stoll(wanted_text) : is_sanitized() ? 60 : 600;
  int64_t tried = 0;
  for (uint64_t seed = 0; tried < wanted; ++seed) {
    const int64_t calls = FaultTrial(seed).run();
    // A short run spreads its faults over two workloads.
    const int64_t stride = 1 + 6 * calls / wanted;
    for (int64_t call = 0; call < calls; call += stride) {
      for (const DiskFault fault : {DiskFault::PowerCut, DiskFault::InputOutput, DiskFault::NoSpace}) {
        INFO("seed ", seed, ", call ", call, ", fault ", static_cast<int>(fault));
        FaultTrial trial(seed);
        trial.plan(fault, call);
        trial.run();
        ++tried;
      }
    }
  }
  if (wanted_text != nullptr) MESSAGE(tried, " faults agree with the model");
}

}  // namespace
}  // namespace lagline::test
