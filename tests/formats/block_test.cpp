#include <algorithm>
#include <cmath>

#include "formats/block_reader.h"
#include "formats/block_writer.h"
#include "formats/json.h"
#include "formats/key_table.h"
#include "tests/support/random_json.h"

namespace lagline::test {
namespace {

std::vector<Record> records_of(const Lines& lines, Arena& arena) {
  std::vector<Record> records;
  JsonReader reader;
  for (const std::string& line : lines) {
    if (const Result<Value> value = reader.read_plainly(line, arena)) records.emplace_back(arena, Instant(), *value);
  }
  return records;
}

std::string block_of(const std::vector<Record>& records, size_t largest_plain) {
  BlockWriter writer(records);
  ByteWriter packed;
  for (const Record& record : records) {
    writer.add(record.object(), record).varint(writer.count());
    pack(packed, record);
  }
  REQUIRE(writer.packed_size() == packed.size());
  ByteWriter out;
  writer.finish(out, largest_plain);
  return out.str();
}

void require_block_keeps(const std::vector<Record>& records, std::string_view block) {
  Arena arena;
  const FieldSelection all = FieldSelection::all();
  BlockReader reader(block, all, arena);
  REQUIRE(reader.count() == records.size());
  const auto same = [](const auto* a, const auto* b) { return a == nullptr ? b == nullptr : b != nullptr && *a == *b; };
  for (size_t number = 1; const Record& record : records) {
    Record found = reader.next_record();
    REQUIRE(reader.next_context(found).varint() == number++);
    REQUIRE(found.object() == record.object());
    REQUIRE((found.time == record.time && found.time_is_estimated == record.time_is_estimated));
    REQUIRE((same(found.trail, record.trail) && same(found.metadata, record.metadata)));
  }
}

TEST_CASE("a block keeps its records, and a selection gives the same fields") {
  std::mt19937_64 random(1);
  for (int round = 0; round < (is_sanitized() ? 60 : 300); ++round) {
    CAPTURE(round);
    Arena arena;
    std::vector<Record> records =
        records_of(random_log_lines(random, 1 + random() % (round % 8 == 0 ? 400 : 12)), arena);
    const std::array trails{Trail(at("2021-01-01T00:00:00Z")), Trail(at("2021-01-01T00:00:07Z"))};
    FieldSelection selection;
    Lines wanted;
    for (Record& record : records) {
      record.time = instant_from_nanos(static_cast<int64_t>(random()) >> random() % 64);
      record.time_is_estimated = random() % 2 == 0;
      if (random() % 4 != 0) record.trail = &trails[random() % 2];
      if (random() % 9 == 0) record.set_metadata(records.front().object().clone(arena));
      if (random() % 9 == 0) record.set("long", Value::text(arena.copy(noise(120 + random() % 16, round))));
      record.set("few", Value::text(arena.copy(noise(round % 20, random() % (1 + round)))));
      const double real =
          static_cast<double>(static_cast<int64_t>(random()) >> random() % 64) / std::pow(10, round % 5);
      record.set("real", Value::real(random() % 9 != 0 ? real : std::array{-0.0, 1e300, HUGE_VAL}[random() % 3]));
      if (random() % 9 == 0) record.set("time", Value::time(record.time));
      if (wanted.size() < 2 && !record.fields().empty()) selection.add(wanted.emplace_back(record.fields().back().key));
    }
    const std::string block = block_of(records, round % 3 == 0 ? SIZE_MAX : 0);
    require_block_keeps(records, block);

    BlockReader reader(block, selection, arena);
    LazyBlock whole(block, 100, arena);
    for (uint64_t index = 100; const Record& record : records) {
      const Value data = reader.next_data();
      for (const std::string& key : wanted) REQUIRE(member(data, key) == member(record.object(), key));
      REQUIRE(*whole.find(index++) == record.object());
    }
  }
}

TEST_CASE("keys and shapes that never repeat fill the tables, and their records are packed") {
  std::mt19937_64 random(2);
  Lines lines;
  SUBCASE("new keys") {
    while (lines.size() < 3 * KeyTable::kCapacity) lines.push_back(fmt::format(R"({{"{}":1}})", noise(12, random())));
  }
  SUBCASE("new orders of a few keys") {
    for (std::string keys = "abcdefg"; std::ranges::next_permutation(keys).found;) {
      std::string& line = lines.emplace_back();
      for (const char key : keys) line += fmt::format(R"({}"{}":1)", line.empty() ? '{' : ',', key);
      line += '}';
    }
  }
  SUBCASE("wide and deep objects") {
    std::string wide = R"({"deep":)";
    for (int level = 0; level < 100; ++level) wide += R"({"a":)";
    wide += '1' + std::string(100, '}');
    lines.assign(8, wide + '}');
    for (int key = 0; key < 2000; ++key) wide += fmt::format(R"(,"{}":1)", key);
    lines.resize(16, wide + '}');
  }
  Arena arena;
  const std::vector<Record> records = records_of(lines, arena);
  REQUIRE(records.size() == lines.size());
  const std::string block = block_of(records, SIZE_MAX);
  require_block_keeps(records, block);
  size_t input = 0;
  for (const std::string& line : lines) input += line.size();
  CHECK(block.size() < 2 * input);
}

TEST_CASE("a block with any byte changed is read or refused") {
  std::mt19937_64 random(3);
  Arena arena;
  const std::vector<Record> records = records_of(Lines(5, R"({"a":1,"b":{"c":"text","d":[2.5]},"e":null})"), arena);
  const FieldSelection all = FieldSelection::all();
  int refused = 0;
  for (const size_t largest_plain : {size_t{0}, SIZE_MAX}) {
    const std::string block = block_of(records, largest_plain);
    for (int round = 0; round < 1000; ++round) {
      std::vector<char> bytes(block.begin(), block.end());
      bytes[random() % bytes.size()] = static_cast<char>(random());
      const std::string error = error_of([&] {
        BlockReader reader({bytes.data(), bytes.size()}, all, arena);
        for (size_t left = reader.count(); left > 0; --left) {
          Record record = reader.next_record();
          reader.next_context(record);
          to_json(record.object());
        }
      });
      refused += error != "no error" ? 1 : 0;
    }
  }
  CHECK(refused > 500);
}

}  // namespace
}  // namespace lagline::test
