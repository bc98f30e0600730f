#include "pipeline/storage/store.h"

#include "pipeline/log.h"
#include "pipeline/storage/log_reader.h"
#include "tests/support/basics.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// A store whose one log gets numbered frames, each with a cursor that says how many there are.
struct Numbers {
  MemoryDisk disk;
  ManualClock clock;
  Retention retention{.bytes = 640 << 10};
  std::optional<Store> store;
  SegmentedLog* log = nullptr;
  size_t submitted = 0;

  Numbers() {
    log_to([](std::string_view) {});
    open();
  }

  void open() {
    store.emplace(disk, "/root", clock);
    log = &store->open_log("log", retention);
    submitted = std::stoul(store->get("cursor").value_or("0"));
  }

  void submit(size_t padding = 0) {
    Frame frame(1);
    frame.out().raw(std::to_string(submitted++) + std::string(padding, ' '));
    frame.seal();
    Transaction transaction;
    transaction.append(*log, std::move(frame));
    transaction.put("cursor", std::to_string(submitted));
    store->submit(std::move(transaction));
  }

  void commit(size_t frames, size_t padding = 0) {
    for (size_t i = 0; i < frames; ++i) submit(padding);
    store->commit();
  }

  static std::vector<size_t> read_all(LogReader& reader) {
    std::vector<size_t> numbers;
    for (Arena arena; const auto frame = reader.next(arena);)
      numbers.push_back(std::stoul(std::string(frame->payload)));
    return numbers;
  }

  [[nodiscard]] bool holds_exactly(size_t count) const {
    LogReader reader(*log, {});
    const std::vector<size_t> numbers = read_all(reader);
    bool in_order = numbers.size() == count && reader.take_losses().damage.empty();
    for (size_t i = 0; in_order && i < count; ++i) in_order = numbers[i] == i;
    return in_order;
  }
};

TEST_CASE("readers see only what is committed") {
  Numbers numbers;
  numbers.commit(2);
  numbers.submit();
  CHECK(numbers.holds_exactly(2));
  numbers.store->commit();
  CHECK(numbers.holds_exactly(3));
}

TEST_CASE("after failed writes and power cuts, a log holds just what its cursor says, and all that was acknowledged") {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    Numbers numbers;
    for (int life = 0; life < 6; ++life) {
      size_t acknowledged = numbers.submitted;
      for (int attempt = 0; attempt < 4; ++attempt) {
        numbers.disk.changes_until_failure = static_cast<int64_t>(random() % 14);
        if (error_of([&] { numbers.commit(1 + random() % 3, random() % 9000); }) == "no error")
          acknowledged = numbers.submitted;
        REQUIRE(numbers.holds_exactly(acknowledged));
      }
      numbers.disk.cut_power(random);
      numbers.open();
      REQUIRE(numbers.submitted >= acknowledged);
      REQUIRE(numbers.holds_exactly(numbers.submitted));
    }
  }
}

TEST_CASE("retention removes the oldest segments, by age and by size, and a reader counts what it missed") {
  Numbers numbers;
  numbers.retention.age = 100s;
  numbers.open();
  LogReader reader(*numbers.log, {});
  SUBCASE("by age") {
    for (int second = 0; second < 200; ++second) {
      numbers.commit(1);
      numbers.clock.advance(1s);
      numbers.store->expire();
    }
    const std::vector<size_t> kept = Numbers::read_all(reader);
    CHECK(kept.size() >= 99);
    CHECK(kept.size() <= 111);
    CHECK(reader.take_losses().expired_records == 200 - kept.size());
    CHECK(LogReader::seek(*numbers.log, at("2021-01-01T00:02:30Z")).index == 150);

    numbers.clock.advance(200s);
    numbers.store->expire();
    CHECK(numbers.log->segments().empty());
  }
  SUBCASE("by size") {
    numbers.commit(200, 10'000);
    numbers.store->expire();
    const std::vector<size_t> kept = Numbers::read_all(reader);
    CHECK(kept.size() >= 55);
    CHECK(kept.size() <= 65);
    CHECK(kept.back() == 199);
  }
}

TEST_CASE("a reader can start at any frame of a run, and finds each by its time and its index") {
  std::mt19937_64 random(1);
  Numbers numbers;
  numbers.retention = {};
  numbers.open();
  std::vector<Instant> times;
  for (int commit = 0; commit < 400; ++commit) {
    numbers.clock.advance(random() % 50 == 0 ? 70s : 100ms);
    times.push_back(numbers.clock.now());
    numbers.commit(1, random() % 60 == 0 ? 5000 : random() % 900);
    if (random() % 100 == 0) numbers.open();
  }
  CHECK(numbers.log->end().position.offset < 100'000);
  for (size_t number = 0; number < times.size(); number += is_sanitized() ? 7 : 1) {
    CAPTURE(number);
    const LogPosition position = LogReader::seek_index(*numbers.log, number);
    REQUIRE(position == LogReader::seek(*numbers.log, times[number]));
    LogReader reader(*numbers.log, position);
    Arena arena;
    const std::optional<StoredFrame> frame = reader.next(arena);
    REQUIRE((frame && frame->header.time == times[number] && frame->header.first_index == number));
    REQUIRE(std::stoul(std::string(frame->payload)) == number);
  }
}

TEST_CASE("a seek reads a small part of a segment, and finds the same if the index is wrong or gone") {
  Numbers numbers;
  numbers.retention = {};
  numbers.open();
  const Instant start = numbers.clock.now();
  for (int second = 0; second < 100; ++second, numbers.clock.advance(1s)) numbers.commit(10, 10'000);
  const auto reads_to_seek = [&] {
    const int64_t before = numbers.disk.reads;
    CHECK(LogReader::seek(*numbers.log, start + 95s).index == 950);
    CHECK(LogReader::seek_index(*numbers.log, 777).index == 777);
    return numbers.disk.reads - before;
  };
  CHECK(reads_to_seek() < 250);

  std::string& index = numbers.disk.bytes_of(".index");
  for (size_t at = 0; at < index.size(); at += is_sanitized() ? 23 : 5) {
    CAPTURE(at);
    index[at] ^= 0x11;
    reads_to_seek();
    index[at] ^= 0x11;
  }
  index.clear();
  CHECK(reads_to_seek() > 1700);
}

TEST_CASE("the page cache is given back behind the slowest reader") {
  constexpr uint64_t kMiB = 1 << 20;
  Numbers numbers;
  numbers.retention = {.bytes = 100 * kMiB};
  numbers.open();
  numbers.commit(32, kMiB);
  const auto cached_mib = [&] {
    for (int i = 0; i < 4; ++i) numbers.store->commit();
    return numbers.disk.cached() / kMiB;
  };
  CHECK(cached_mib() == 32);

  ReaderOffsets& reader_offsets = numbers.log->reader_offsets();
  const ReaderOffset quick = reader_offsets.add(numbers.log->end().position.offset);
  ReaderOffset slow = reader_offsets.add(0);
  CHECK(cached_mib() == 32);
  *slow = 16 * kMiB;
  CHECK(cached_mib() == 22);

  SUBCASE("and one that has gone holds nothing") {
    slow.reset();
    CHECK(cached_mib() == 4);
  }
  SUBCASE("but not once a reader has come whose place is unknown") {
    reader_offsets.note_untracked_reader();
    slow.reset();
    CHECK(cached_mib() == 22);
  }
  CHECK(numbers.holds_exactly(32));
}

}  // namespace
}  // namespace lagline::test
