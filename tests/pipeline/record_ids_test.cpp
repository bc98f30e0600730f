// What a destination that refuses repeated ids would hold, after retries, config edits and power cuts.

#include "formats/text.h"
#include "tests/pipeline/buffer_rig.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// Visits each record of a chunk with its place and its id.
void for_each_record(Chunk& chunk, const std::function<void(uint64_t, const Record&, const std::string&)>& visit) {
  uint64_t place = 0;
  chunk.for_each_batch([&](Batch& batch) {
    REQUIRE(chunk.record_ids().size() == batch.records.size());
    for (size_t i = 0; i < batch.records.size(); ++i)
      visit(place++, batch.records[i], chunk.record_ids()[i].to_string());
  });
}

TEST_CASE_FIXTURE(BufferRig, "a record keeps its id through retries, a stop in memory and other chunk keys") {
  std::set<std::pair<int64_t, std::string>> seen;
  far.on_send = [&](Chunk& chunk) {
    for_each_record(chunk, [&](uint64_t, const Record& record, const std::string& id) {
      seen.emplace(record.find("n")->as_integer(), id);
    });
  };
  far.status = Peer::Status::Down;
  start(config("@type memory"));
  feed_numbers(1, 3);
  feed_numbers(4, 6);
  flush();
  flush();
  stop();
  start(config("chunk_limit_records 2"));
  flush();
  feed_numbers(7, 7);
  far.status = Peer::Status::Up;
  start(config("", "n"));
  flush();
  CHECK(sent().size() == 7);
  std::set<std::string> ids;
  for (const auto& each : seen) ids.insert(each.second);
  CHECK(seen.size() == 7);
  CHECK(ids.size() == 7);
}

TEST_CASE_FIXTURE(BufferRig, "a chunk with a note comes back with that note and the very same records") {
  Lines notes;
  far.on_send = [&](Chunk& chunk) {
    notes.emplace_back(chunk.note());
    if (chunk.note().empty()) chunk.save_note(fmt::format("{} records", chunk.record_count()));
  };
  far.status = Peer::Status::Down;
  const auto fail_to_send_three = [&](std::string_view options) {
    start(config(options));
    feed_numbers(1, 3);
    flush();
    feed_numbers(4, 6);
  };
  SUBCASE("after a crash") {
    fail_to_send_three("");
    crash();
  }
  SUBCASE("after a stop in memory") {
    fail_to_send_three("@type memory");
    stop();
  }
  notes.clear();
  far.status = Peer::Status::Up;
  start(config(""));
  flush();
  CHECK(sent() == Lines{"1 2 3", "4 5 6"});
  CHECK(notes == Lines{"3 records", ""});
}

/// Lines are joined in threes, and go to a destination that takes some, refuses some, and fails in the middle of sends.
class JoinedDelivery : BufferRig {
 public:
  explicit JoinedDelivery(int64_t cut_at) : luck_(cut_at) {
    disk = &disk_;
    disk_.changes_until_power_cut = cut_at;
    dir.write("app.log", "");
    far.on_send = [this](Chunk& chunk) {
      for_each_record(chunk, std::bind_front(&JoinedDelivery::take, this, std::ref(chunk)));
    };
  }
  ~JoinedDelivery() { crash(); }

  /// Returns how many calls changed the disk.
  int64_t run() {
    survive([&] { start(kConfig); });
    for (int n = 0; n < kLines;) {
      for (const int end = n + 4; n < end; ++n) {
        dir.append("app.log", fmt::format(R"({{"n":{}{}}})", n, n % 3 == 2 ? "" : R"(,"more":1)") + '\n');
      }
      survive([&] { pass(1s); });
    }
    const int64_t calls = disk_.changes;
    disk_.changes_until_power_cut = INT64_MAX;
    for (int second = 0; second < 20; ++second) pass(1s);
    compare_with_the_model();
    return calls;
  }

 private:
  static constexpr int kLines = 48;
  static constexpr std::string_view kConfig = R"(
    <source>
      @type tail
      path $DIR/app.log
      read_from_head true
      enable_stat_watcher false
      format json
      tag app
    </source>
    <filter app>
      @type joiner
    </filter>
    <match app>
      @type remote
      <buffer>
        flush_interval 2s
        retry_type periodic
        retry_randomize false
      </buffer>
    </match>
  )";

  static bool is_bad(int64_t n) { return n % 5 == 1; }

  void take(Chunk& chunk, uint64_t place, const Record& record, const std::string& id) {
    const int64_t n = record.find("n")->as_integer();
    if (n % 4 == 2 && failed_at_.insert(n).second) fail("the connection is lost");
    if (is_bad(n)) return chunk.mark_refused(place, "it is bad");
    held_by_id_.emplace(id, fmt::format("{}{}", n, record.find("rest")->as_text()));
    chunk.mark_delivered(place);
  }

  void survive(const std::function<void()>& action) {
    try {
      action();
    } catch (const MemoryDisk::PowerCut&) {
      crash();
      disk_.cut_power(luck_);
      start(kConfig);
    }
  }

  void compare_with_the_model() {
    std::string backups;
    for (const auto& [path, bytes] : disk_.files()) backups += path.find("/backup/") != std::string::npos ? bytes : "";
    std::multiset<std::string> wanted;
    for (int n = 0; n < kLines; n += 3) {
      const std::string line = fmt::format(R"({{"n":{},"rest":"+{}+{}"}})", n, n + 1, n + 2);
      REQUIRE((backups.find(line) != std::string::npos) == is_bad(n));
      if (!is_bad(n)) wanted.insert(fmt::format("{}+{}+{}", n, n + 1, n + 2));
    }
    std::multiset<std::string> held;
    for (const auto& each : held_by_id_) held.insert(each.second);
    REQUIRE(held == wanted);
    REQUIRE(metric({"records_waiting"}) == 0);
  }

  MemoryDisk disk_;
  std::mt19937_64 luck_;
  std::set<int64_t> failed_at_;
  std::map<std::string, std::string> held_by_id_;
};

TEST_CASE("through a power cut at any call, each group arrives whole under one id, or is set aside") {
  const int64_t calls = JoinedDelivery(INT64_MAX).run();
  REQUIRE(calls > 50);
  for (int64_t call = 0; call < calls; call += is_sanitized() ? 5 : 1) {
    INFO("call ", call);
    JoinedDelivery(call).run();
  }
}

}  // namespace
}  // namespace lagline::test
