// JSON as programs really write it.

#include "formats/json.h"

#include <random>

#include "formats/msgpack.h"
#include "formats/text.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

/// The record that `text` gives, and how many faults were repaired for it.
std::string repaired(std::string_view text) {
  Arena arena;
  JsonReader reader(JsonReader::Faults::Repaired);
  const Result<Value> value = reader.read(text, arena);
  return value ? fmt::format("{} {}", to_json(*value), reader.take_repairs()) : "refused";
}

TEST_CASE("one bad piece of a JSON record costs that piece") {
  CHECK(repaired(R"({"m":"cut \ud83d"})") == R"({"m":"cut �"} 1)");
  CHECK(repaired(R"({"m":"\ude00\ud83d\ud83d\ude00\ud83dx"})") == R"({"m":"��😀�x"} 3)");
  CHECK(repaired(R"({"agent":"\xC3\xA3 \x22q\x22 \x5C \x1b"})") == R"({"agent":"ã \"q\" \\ \u001b"} 6)");
  CHECK(repaired(R"({"p":"it\'s\n\u12"})") == R"({"p":"it's\n\\u12"} 2)");
  CHECK(repaired(R"({"p":"C:\Users\new\temp\bob","q":"a\nb"})") == R"({"p":"C:\\Users\\new\\temp\\bob","q":"a\nb"} 1)");
  CHECK(repaired(R"({"p":"\\host\users\new"})") == R"({"p":"\\\\host\\users\\new"} 1)");
  CHECK(repaired(R"({"dir":"C:\logs\","b":1})") == R"({"dir":"C:\\logs\\","b":1} 1)");
  CHECK(repaired(R"({"a":["C:\temp\","D:\"],"b":"C:\new\"})") == R"({"a":["C:\\temp\\","D:\\"],"b":"C:\\new\\"} 3)");
  CHECK(repaired(R"({"s":502,"t":0.001, 0.002,"b":2,"u":-, 1 : 2})") ==
        R"({"s":502,"t":"0.001, 0.002","b":2,"u":"-, 1 : 2"} 2)");
  CHECK(repaired(R"({"a":"say "hi" ok","b":2})") == R"({"a":"say \"hi\" ok","b":2} 2)");
  CHECK(repaired(R"({"a":"say "x", "y"","b":2})") == R"({"a":"say \"x\", \"y\"","b":2} 4)");
  CHECK(repaired(R"({"a":[1,,2],,"b":[-,[]]})") == R"({"a":[1,null,2],"b":["-",[]]} 3)");
  CHECK(repaired("{\"m\":\"a\tb\x1b[0m\"}") == R"({"m":"a\tb\u001b[0m"} 2)");
  CHECK(repaired(R"({"a":-,"b":000,"c":,"d":None,"e":1e999,"f":[1,],"g":1.,})") ==
        R"({"a":"-","b":"000","c":null,"d":"None","e":"1e999","f":[1],"g":"1."} 8)");
  CHECK(repaired(R"({"a":"x:y,}","b":NaN,"c":-0.5e-3})") == R"({"a":"x:y,}","b":null,"c":-0.5e-3} 0)");
}

TEST_CASE("what is cut short, run together or no JSON at all is not passed off as a record") {
  for (const char* text : {R"({"a":"x)", R"({"a":1)", R"({"a":1{"b":2})", R"({"a":"x\"})", "a: b, c}", "{a:1}",
                           R"({"a":"x{"b":"y"})", R"({"a":"x" "b":"y"})", R"({"a":1,b:2})"}) {
    CHECK_MESSAGE(repaired(text) == "refused", text);
  }
  Arena arena;
  CHECK(!JsonReader().read(R"({"a":-})", arena));
}

TEST_CASE("a JSON number is written again with the digits that it came with") {
  std::mt19937_64 random(15);
  const auto digits = [&](size_t most) {
    std::string text(1 + random() % most, '0');
    for (char& c : text) c = "0001234567899"[random() % 13];
    return text;
  };
  JsonReader reader;
  for (int i = 0; i < 5000; ++i) {
    std::string number = random() % 3 == 0 ? "0" : "7" + digits(i % 2 == 0 ? 4 : 24);
    if (random() % 4 != 0) number += '.' + digits(i % 3 == 0 ? 20 : 6);
    if (random() % 5 == 0) number += std::string(random() % 2 == 0 ? "e" : "E-") + digits(2);
    if (random() % 2 == 0 && number != "0") number.insert(0, "-");
    Arena arena;
    const Value quick = *reader.read(number, arena);
    REQUIRE(to_json(quick) == number);
    REQUIRE(quick == *reader.read_plainly(number, arena));
  }
}

TEST_CASE("in MessagePack a number is a float, unless that would change its digits") {
  Arena arena;
  std::string encoded;
  append_msgpack(encoded, parse_json("[1.50,1e3,0.10000000000000001,1234567890123456.78,18446744073709551616]", arena));
  CHECK(to_json(*MsgpackReader(encoded).read(arena)) ==
        R"([1.5,1000.0,0.1,"1234567890123456.78","18446744073709551616"])");
}

}  // namespace
}  // namespace lagline::test
