#include <cmath>
#include <random>

#include "formats/field_path.h"
#include "formats/json.h"
#include "formats/packed.h"
#include "formats/text.h"
#include "formats/units.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

std::string rewritten(std::string_view json) {
  Arena arena;
  const Result<Value> value = JsonReader().read(json, arena);
  return value ? to_json(*value) : std::string(value.reason());
}

Value random_value(std::mt19937_64& random, Arena& arena, int depth) {
  const auto text = [&] {
    std::string out;
    for (size_t left = random() % 40 == 0 ? 3000 : random() % 12; left > 0; --left)
      append_utf8(out, static_cast<char32_t>(random() % (left % 3 == 0 ? 0xD000 : 128)));
    return arena.copy(out);
  };
  switch (random() % (depth < 3 ? 7 : 5)) {
    case 0: return {};
    case 1: return Value::boolean(random() % 2 == 0);
    case 2: return Value::integer(static_cast<int64_t>(random()) >> (random() % 64));
    case 3:
      return Value::real(
          std::ldexp(static_cast<double>(random() % 100000) - 50000.5, static_cast<int>(random() % 200) - 100));
    case 4: return Value::text(text());
    case 5: {
      std::vector<Value> items(random() % 4);
      for (Value& item : items) item = random_value(random, arena, depth + 1);
      return Value::array(arena.copy<Value>(items));
    }
    default: {
      Record object(arena, {});
      for (size_t left = random() % 5; left > 0; --left) object.set(text(), random_value(random, arena, depth + 1));
      return object.object();
    }
  }
}

TEST_CASE("any value comes back the same from JSON and from its stored form") {
  std::mt19937_64 random(4);
  for (int round = 0; round < 500; ++round) {
    Arena arena;
    const Value value = random_value(random, arena, 0);
    CHECK_MESSAGE((parse_json(to_json(value), arena) == value), to_json(value));
    ByteWriter out;
    pack(out, value);
    ByteReader in(out.view());
    CHECK_MESSAGE((unpack(in, arena) == value && in.at_end()), to_json(value));
    ByteReader cut(out.view().substr(0, random() % out.size()));
    CHECK(error_of([&] { unpack(cut, arena); }) == "stored data is cut short or malformed");
  }
}

TEST_CASE("the fast JSON path agrees with the plain one, also on damaged text") {
  std::mt19937_64 random(9);
  const Lines splices{"\\u00e9", "\\ud83d", "\\ude00", "\xFF", "1e-999", "0",
                      "-",       ".",       "e",       "\"",   ",",      "99999999999999999999",
                      " ",       "\t"};
  for (int round = 0; round < 3000; ++round) {
    Arena arena;
    std::string text = to_json(random_value(random, arena, 1));
    if (round % 2 == 1) text.replace(random() % text.size(), random() % 2, splices[random() % splices.size()]);
    // Only the plain path reads NaN.
    const Result<Value> plain = JsonReader().read("[NaN," + text + "]", arena);
    const Result<Value> fast = JsonReader().read("[null," + text + "]", arena);
    CHECK_MESSAGE((fast ? plain && to_json(*fast) == to_json(*plain) : fast.reason() == plain.reason()),
                  printable(text));
  }
}

TEST_CASE("a reader unpacks only the fields that it selects, in any letter case") {
  Arena arena;
  ByteWriter out;
  pack(out, parse_json(R"({"a":{"x":[1,2]},"Ts":"t","b":1.5,"n":{"ts":2}})", arena));
  FieldSelection selection;
  selection.add("TS");
  selection.add("n");
  ByteReader in(out.view());
  CHECK(to_json(unpack_selected(in, selection, arena)) == R"({"Ts":"t","n":{"ts":2}})");
}

TEST_CASE("JSON keeps every digit, the last of a repeated key, and stays valid") {
  CHECK(rewritten(R"([18446744073709551616,-9223372036854775808,1e-400,2.0,1E20,0.00001])") ==
        "[18446744073709551616,-9223372036854775808,1e-400,2.0,1E20,0.00001]");
  CHECK(rewritten(R"({"a":1,"b":2,"a":3})") == R"({"a":3,"b":2})");
  CHECK(rewritten("[NaN,-Infinity]") == "[null,null]");
  CHECK(rewritten("\"a\xFF\xC3z\\u0001\"") == "\"a\xEF\xBF\xBD\xEF\xBF\xBDz\\u0001\"");
  CHECK(rewritten(std::string("{}\0{}", 5)) == "not JSON: more text follows the value");
  CHECK(rewritten(std::string(128, '[') + std::string(128, ']')).size() == 256);
  CHECK(rewritten(std::string(100'000, '[')) == "JSON nested more than 128 levels deep");
}

TEST_CASE("a field path finds and removes what it names, and leaves shared containers alone") {
  Arena arena;
  const Value original = parse_json(R"({"a.b":1,"a":{"b":[10,20,{"c d":30}]}})", arena);
  Record record(arena, {}, original);
  CHECK(FieldPath("a.b").find(record)->as_integer() == 1);
  CHECK(FieldPath("$.a.b[0]").find(record)->as_integer() == 10);
  CHECK(FieldPath("$['a'][\"b\"][-1]['c d']").find(record)->as_integer() == 30);
  CHECK(FieldPath("$.a.b[3]").find(record) == nullptr);
  FieldPath("$.a.b[1]").remove(record);
  FieldPath("$.a.nothing").remove(record);
  CHECK(to_json(record.object()) == R"({"a.b":1,"a":{"b":[10,{"c d":30}]}})");
  CHECK(original.find("a")->find("b")->items().size() == 3);
  CHECK(error_of([] { FieldPath("$.a[x]"); }) ==
        "the path $.a[x] has [x], which is neither an index nor a quoted name");
}

TEST_CASE("times and sizes mean what they say") {
  CHECK(parse_duration("0.5s") == 500ms);
  CHECK(parse_duration("500ms") == 500ms);
  CHECK(parse_duration("1.5m") == 90s);
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("0.25") == 250ms);
  CHECK(parse_size("1.5m").bytes == 1536 * 1024);
  CHECK(parse_size("4KiB").bytes == 4096);
  CHECK(error_of([] { parse_duration("5M"); }) ==
        "\"5M\" is not a length of time, such as 500ms, 10s, 1.5m, 24h or 7d");
}

}  // namespace
}  // namespace lagline::test
