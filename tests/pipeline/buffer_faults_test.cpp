// Buffers under random crashes, power cuts and changes of config.

#include <random>
#include <set>

#include "formats/text.h"
#include "tests/pipeline/buffer_rig.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// Tails numbered lines into `match` with random peer outages, disk faults, power cuts and config changes. Returns how
/// many lines there were.
int run_through_faults(BufferRig& rig, MemoryDisk& disk, uint64_t seed, const std::string& match,
                       const std::string& more = "") {
  std::mt19937_64 random(seed);
  rig.disk = &disk;
  const auto start = [&] {
    const Lines keys{"", "k", "k", "tag,k"};
    rig.start(fmt::format(R"(
      <source>
        @type tail
        path $DIR/in.log
        read_from_head true
        tag a
        <parse>
          @type json
        </parse>
      </source>
      <match a>
        @id out
        {}
        <buffer {}>
          flush_interval 5
          chunk_limit_records 6
          retry_max_interval 2
          total_limit_size 600k
          flush_thread_count 2
        </buffer>
      </match>
      {}
    )",
                          match, keys[random() % keys.size()], more));
  };
  int lines = 0;
  rig.dir.write("in.log", "");
  start();
  for (int step = 0; step < 80; ++step) {
    for (uint64_t i = random() % 4; i > 0; --i) {
      rig.dir.append("in.log", fmt::format("{{\"n\":{},\"k\":{},\"p\":\"{:2000}\"}}\n", lines++, random() % 3, ""));
    }
    if (random() % 6 == 0) rig.far.status = random() % 2 == 0 ? Peer::Status::Up : Peer::Status::Down;
    const uint64_t fault = random() % 12;
    if (fault < 2) disk.changes_until_power_cut = static_cast<int64_t>(random() % 8);
    if (fault == 2) disk.changes_until_failure = static_cast<int64_t>(random() % 8);
    bool has_power = true;
    try {
      rig.pass(std::chrono::seconds(1 + random() % 4));
      if (fault == 0) start();
    } catch (const MemoryDisk::PowerCut&) {
      has_power = false;
    }
    disk.changes_until_failure = disk.changes_until_power_cut = INT64_MAX;
    if (has_power && fault != 3) continue;
    rig.crash();
    if (!has_power) disk.cut_power(random);
    start();
  }
  rig.far.status = Peer::Status::Up;
  for (int i = 0; i < 4; ++i) rig.pass(1min);
  CHECK(rig.waiting() == 0);
  CHECK(rig.dropped() == 0);
  CHECK(rig.files_in("state/buffers/out").empty());
  CHECK(!rig.logged("damaged"));
  rig.crash();
  return lines;
}

TEST_CASE("through crashes, power cuts and changed configs, every record is sent at least once") {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    MemoryDisk disk;
    BufferRig rig;
    const int lines = run_through_faults(rig, disk, seed, "@type remote");
    std::set<std::string_view> arrived;
    for (const std::string& chunk : rig.far.chunks) {
      for (const std::string_view number : split(chunk, ' ')) arrived.insert(number);
    }
    CHECK(arrived.size() == lines);
  }
}

TEST_CASE("through the same, every record reaches a stream exactly once") {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    MemoryDisk disk;
    BufferRig rig;
    const int lines = run_through_faults(rig, disk, seed, "@type stream\nstream s", "<stream s>\n</stream>\n");
    rig.start(R"(
      <stream s>
      </stream>
      <source>
        @type stream
        stream s
        tag t
      </source>
      <match **>
        @type capture
      </match>
    )");
    const Lines records = rig.take_records();
    CHECK(records.size() == lines);
    CHECK(std::set(records.begin(), records.end()).size() == lines);
  }
}

}  // namespace
}  // namespace lagline::test
