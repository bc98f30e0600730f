#include "formats/msgpack.h"

#include <random>

#include "formats/gzip.h"
#include "formats/inflater.h"
#include "formats/json.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

using namespace std::string_literals;

std::string to_msgpack(const Value& value) {
  std::string bytes;
  append_msgpack(bytes, value);
  return bytes;
}

std::string json_or_reason(const std::string& bytes) {
  Arena arena;
  const Result<Value> value = MsgpackReader(bytes).read(arena);
  CHECK(MsgpackReader(bytes).skip().reason() == value.reason());
  return value ? to_json(*value) : std::string(value.reason());
}

Value random_msgpack_value(std::mt19937_64& random, Arena& arena, int depth = 0) {
  const size_t members = random() % (depth == 0 ? 20 : 4);
  switch (random() % (depth < 4 ? 8 : 6)) {
    case 0: return {};
    case 1: return Value::boolean(random() % 2 == 0);
    case 2: return Value::integer(static_cast<int64_t>(random()) >> (random() % 64));
    case 3: return Value::real(static_cast<double>(random() % 100000) / 7);
    case 4: return Value::time(instant_from_nanos(static_cast<int64_t>(random() >> 3)));
    case 5: return Value::text(arena.copy(std::string(random() % 300, static_cast<char>(random()))));
    case 6: {
      std::vector<Value> items;
      while (items.size() < members) items.push_back(random_msgpack_value(random, arena, depth + 1));
      return Value::array(arena.copy<Value>(items));
    }
    default: {
      std::vector<Field> fields;
      while (fields.size() < members) {
        fields.push_back({arena.copy(std::to_string(fields.size())), random_msgpack_value(random, arena, depth + 1)});
      }
      return Value::object(arena.copy<Field>(fields));
    }
  }
}

TEST_CASE("msgpack: an entry has the bytes that fluentd gives it") {
  Arena arena;
  const std::array entry{Value::time(instant_from_nanos(1709600523'045678912)), parse_json(R"({"k":1})", arena)};
  CHECK(to_msgpack(Value::array(entry)) == "\x92\xd7\x00\x65\xe6\x6f\x0b\x02\xb9\x01\x40\x81\xa1k\x01"s);
  CHECK(to_msgpack(Value::real(1.5)) == "\xcb\x3f\xf8\0\0\0\0\0\0"s);
}

TEST_CASE("msgpack: integers survive at the edge of every width") {
  for (int bits = 0; bits < 63; ++bits) {
    for (const int64_t nudge : {-1, 0, 1}) {
      for (const int64_t number : {(int64_t{1} << bits) + nudge, -(int64_t{1} << bits) + nudge, INT64_MIN}) {
        CHECK(json_or_reason(to_msgpack(Value::integer(number))) == std::to_string(number));
      }
    }
  }
  CHECK(json_or_reason(to_msgpack(Value::numeral("18446744073709551615"))) == "18446744073709551615");
  CHECK(json_or_reason(to_msgpack(Value::numeral("18446744073709551616"))) == R"("18446744073709551616")");
}

TEST_CASE("msgpack: the forms that only others write are read") {
  CHECK(json_or_reason("\xc4\x02hi") == R"("hi")");
  CHECK(json_or_reason("\xca\x3f\xc0\0\0"s) == "1.5");
  CHECK(json_or_reason("\xc7\x08\0\0\0\0\x09\0\0\0\0"s) == "9");
  CHECK(json_or_reason("\xd6\xff\0\0\0\x09"s) == "9");
  CHECK(json_or_reason("\x83\x07\x01\xa1k\x02\x07\x03") == R"({"7":3,"k":2})");
}

TEST_CASE("msgpack: forged lengths and depths are refused before they cost memory") {
  CHECK(json_or_reason(std::string(128, '\x91') + '\x01').starts_with("[[["));
  CHECK(json_or_reason(std::string(129, '\x91') + '\x01') == "MessagePack nested more than 128 levels deep");
  CHECK(json_or_reason("\xdf\xff\xff\xff\xff") == "the MessagePack is cut short");
  CHECK(json_or_reason("\xc1") == "not MessagePack: it has the unused type byte 0xC1");

  std::string each_claims_the_rest;
  for (int level = 0; level < 100; ++level) each_claims_the_rest += "\xdc\xf0\x00"s;
  each_claims_the_rest.append(0xF000, '\x01');
  Arena arena;
  CHECK(!MsgpackReader(each_claims_the_rest).read(arena));
  CHECK(arena.bytes_held() <= 16 * each_claims_the_rest.size());

  MsgpackScanner scanner;
  CHECK(*scanner.scan("\x92\xdb\x10\0\0\0"s) == 0);
  CHECK(scanner.least_size() == 0x10000007);
}

TEST_CASE("msgpack: random values come back the same, however their bytes are split or damaged") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 500; ++round) {
    Arena arena;
    const Value value = random_msgpack_value(random, arena);
    std::string bytes = to_msgpack(value);
    CHECK(*MsgpackReader(bytes).read(arena) == value);

    MsgpackScanner scanner;
    for (size_t size = 0; size < bytes.size(); size += 1 + random() % 5) {
      REQUIRE(*scanner.scan(std::string_view(bytes).substr(0, size)) == 0);
      REQUIRE(scanner.least_size() <= bytes.size());
    }
    CHECK(*scanner.scan(bytes + "next") == bytes.size());

    bytes[random() % bytes.size()] = static_cast<char>(random());
    MsgpackReader reader(bytes);
    const size_t size = reader.read(arena) ? bytes.size() - reader.rest().size() : 0;
    CHECK(*scanner.scan(bytes) == size);
  }
}

TEST_CASE("gzip: members in a row decompress, up to a limit") {
  std::string members;
  append_gzip(members, std::string(100'000, 'a'));
  append_gzip(members, "");
  append_gzip(members, "b");
  std::string out = ">";
  CHECK(append_inflated(out, members, 100'000).reason() == kDecompressedTooLarge.reason);
  CHECK(append_inflated(out, members.substr(0, members.size() - 1), 1 << 20).reason() ==
        "the compressed data is cut short");
  CHECK(append_inflated(out, members + "junk", 1 << 20).reason() == "it is not gzip or zlib data, or is damaged");
  CHECK(*append_inflated(out, members, 100'001) == 100'001);
  CHECK(*append_inflated(out, "\x78\x9c\xcb\xc8\x04\x00\x01\x3b\x00\xd2"s, 2) == 2);
  CHECK(out == ">" + std::string(100'000, 'a') + "bhi");
}

}  // namespace
}  // namespace lagline::test
