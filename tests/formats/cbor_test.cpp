#include "formats/cbor.h"

#include "formats/json.h"
#include "formats/value_limit.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

using namespace std::string_literals;

std::string json_from_cbor(const std::string& bytes) {
  Arena arena;
  const Result<Value> value = read_cbor(bytes, arena);
  return value ? to_json(*value) : std::string(value.reason());
}

TEST_CASE("cbor: it reads every kind of item, with a length or without") {
  CHECK(json_from_cbor("\x85\x00\x18\x64\x19\x03\xe8\x20\x39\x03\xe7"s) == "[0,100,1000,-1,-1000]");
  CHECK(json_from_cbor("\x3b\x7f\xff\xff\xff\xff\xff\xff\xff") == "-9223372036854775808");
  CHECK(json_from_cbor("\x85\xf4\xf5\xf6\xf7\xf9\x3e\x00"s) == "[false,true,null,null,1.5]");
  CHECK(json_from_cbor("\xbf\x61k\x9f\x42xy\xc1\x01\xa0\xff\xff") == R"({"k":["xy",1,{}]})");
  CHECK(json_from_cbor("\x7f\x62xy\x60\x61z\xff") == R"("xyz")");
}

TEST_CASE("cbor: it says why it refuses, and trusts no length") {
  const std::string huge(8, '\xff');
  for (const std::string& bytes : {""s, "\x82\x01"s, "\xc1"s, "\x9f"s, '\x9b' + huge, '\xbb' + huge, '\x5b' + huge}) {
    CHECK(json_from_cbor(bytes) == "it is cut short");
  }
  CHECK(json_from_cbor("\x01\x01") == "more follows its end");
  CHECK(json_from_cbor("\x1c") == "it has a reserved byte");
  CHECK(json_from_cbor("\x81\xff") == "a break stands where a value must");
  CHECK(json_from_cbor("\xa1\x01\x01") == "a key is no string");
  CHECK(json_from_cbor("\x7f\x01\xff") == "a piece of a string is no string");
  CHECK(json_from_cbor(std::string(kMaxNesting, '\x81') + '\x01').ends_with("]"));
  CHECK(json_from_cbor(std::string(kMaxNesting + 1, '\x81') + '\x01') == "it is nested too deeply");
  CHECK(json_from_cbor('\x9f' + std::string(kMaxValues, '\x01')) == kTooManyValues.reason);
}

TEST_CASE("cbor: it writes bytes as they are, text as UTF-8 and times in milliseconds") {
  const std::array<Field, 4> fields{{{"x", Value::text("\xff")},
                                     {"y", Value::text("\xff")},
                                     {"t", Value::time(instant_from_millis(1000))},
                                     {"n", Value::integer(-1000)}}};
  CHECK(to_cbor(Value::object(fields), "x") ==
        "\xa4\x61x\x41\xff\x61y\x63\xef\xbf\xbd\x61t\xc1\x19\x03\xe8\x61n\x39\x03\xe7");
}

}  // namespace
}  // namespace lagline::test
