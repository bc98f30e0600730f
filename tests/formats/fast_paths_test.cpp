// Compares each fast path with the simple way to get the same result.

#include <charconv>
#include <cmath>
#include <random>

#include "formats/byte_scan.h"
#include "formats/json.h"
#include "formats/json_quick.h"
#include "formats/packed.h"
#include "formats/record.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "formats/time/java_pattern.h"
#include "formats/time/ruby_format.h"
#include "formats/time/same_second_cache.h"
#include "tests/support/basics.h"
#include "tests/support/random_json.h"

namespace lagline::test {
namespace {

TEST_CASE("the quick JSON reader gives what RapidJSON does, or declines") {
  std::mt19937_64 random(1);
  QuickJsonReader quick;
  JsonReader reader;
  int taken = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string text = random_json(random, 0);
    if (round % 4 == 0)
      text.replace(random() % text.size(), random() % 2, one_of(random, {"", ",", "\"", "0", "}", "."}));
    CAPTURE(text);
    // Of just that size, so that a sanitizer sees any read past its end.
    const std::vector<char> bytes(text.begin(), text.end());
    Arena arena;
    Value value;
    if (!quick.read({bytes.data(), bytes.size()}, arena, value)) continue;
    ++taken;
    const Result<Value> plain = reader.read_plainly(text, arena);
    REQUIRE(plain);
    REQUIRE(*plain == value);
  }
  CHECK(taken > 1500);
}

TEST_CASE("the lines of a batch give what RapidJSON does, or are declined, and are written as each is alone") {
  std::mt19937_64 random(5);
  JsonBatchReader quick;
  JsonReader reader;
  size_t taken = 0;
  for (int round = 0; round < 300; ++round) {
    Arena arena;
    std::vector<Record> records;
    std::vector<Value> plain;
    std::vector<std::vector<char>> lines;
    quick.start(arena, 30);
    for (std::string text : random_log_lines(random, 30)) {
      if (random() % 10 == 0) text.replace(random() % text.size(), random() % 2, one_of(random, {"", ",", "\"", "}"}));
      CAPTURE(text);
      const std::vector<char>& bytes = lines.emplace_back(text.begin(), text.end());
      if (!quick.read({bytes.data(), bytes.size()}, {}, records)) continue;
      const Result<Value> value = reader.read_plainly(text, arena);
      REQUIRE(value);
      plain.push_back(*value);
    }
    // A filter's fields must not reach into the next record.
    for (Record& record : records) {
      for (const std::string_view key : {"+1", "+2", "+3"}) record.append(key, {});
      for (const std::string_view key : {"+1", "+2", "+3"}) record.remove(key);
    }
    REQUIRE(std::ranges::equal(records, plain, {}, &Record::object));
    std::string together;
    std::string alone;
    append_json_lines(together, records, "\n");
    for (const Value& value : plain) alone += to_json(value) + '\n';
    REQUIRE(together == alone);
    taken += records.size();
  }
  CHECK(taken > 1500);
}

TEST_CASE("a search or a copy by 16 bytes finds what one by single bytes does") {
  for (size_t size = 0; size < 140; size += size < 50 ? 1 : 7) {
    for (size_t at = 0; at < size; ++at) {
      for (const char byte : {'"', '\\', '\0', '\x1F', ' ', '\x7F', '\x80', '\xFF'}) {
        std::vector<char> text(size, 'a');
        text[at] = byte;
        const char* const end = text.data() + size;
        const auto agrees = [&]<class Set>(Set) {
          std::vector<char> copy(size);
          const bool is_free = scan::copy_if_free<Set>(copy.data(), {text.data(), size});
          const char* const first = Set::has(byte) ? &text[at] : end;
          return scan::find<Set>(text.data(), end) == first && scan::find_rare<Set>(text.data(), end) == first &&
                 is_free != Set::has(byte) && (!is_free || copy == text);
        };
        REQUIRE((agrees(scan::JsonSpecial{}) && agrees(scan::NotAscii{}) && agrees(scan::JsonSpecialOrNotAscii{})));
      }
    }
  }
}

TEST_CASE("a real with few digits is spelt as the search for the shortest spells it") {
  std::mt19937_64 random(2);
  for (int round = 0; round < 20'000; ++round) {
    const double whole = static_cast<double>(random() >> (8 + random() % 56)) * (round % 2 == 0 ? 1 : -1);
    const double number = whole / std::pow(10, random() % 9);
    if (std::fabs(number) < 1e-4 || std::fabs(number) >= 1e16) continue;
    std::array<char, 40> buffer;
    std::string plain(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed).ptr);
    if (plain.find('.') == std::string::npos) plain += ".0";
    REQUIRE(to_json(Value::real(number)) == plain);
  }
}

TEST_CASE("selected fields are those of the whole record, and an exact name beats another spelling") {
  std::mt19937_64 random(3);
  const Lines names{"ts", "TS", "Ts", "a", "b", "", "level", "LEVEL", "a_name_of_18_bytes"};
  for (int round = 0; round < 1000; ++round) {
    Arena arena;
    Record record(arena, {});
    for (size_t left = random() % 8; left > 0; --left) {
      record.set(names[random() % names.size()], parse_json(one_of(random, {"1", "\"x\"", "[2.5,{}]", "null"}), arena));
    }
    FieldSelection selection;
    const Lines wanted{one_of(random, names), one_of(random, names)};
    for (const std::string& name : wanted) selection.add(name);
    ByteWriter out;
    pack(out, record.object());
    ByteReader in(out.view());
    const Value selected = unpack_selected(in, selection, arena);
    REQUIRE(in.at_end());

    const auto look_up = [](const Value& object, std::string_view name) -> std::string {
      if (const Value* exact = object.find(name)) return to_json(*exact);
      for (const Field& field : object.fields()) {
        if (equal_ignoring_case(field.key, name)) return to_json(field.value);
      }
      return "absent";
    };
    for (const std::string& name : wanted) REQUIRE(look_up(selected, name) == look_up(record.object(), name));
  }
}

TEST_CASE("a remembered second gives what parsing does, and spares most of it") {
  using Parse = std::function<Result<Moment>(std::string_view)>;
  const TimeContext context{TimeZone::utc()};
  const auto java = [&](std::string_view pattern) -> Parse {
    return [=, compiled = JavaPattern(pattern, {})](std::string_view text) { return compiled.parse(text, context); };
  };
  const Parse any = [&](std::string_view text) { return read_any_time(Value::text(text), context); };
  const Parse ruby = [&](std::string_view text) { return Strptime("%d.%m.%Y %T,%N").parse(text, context); };
  struct Form {
    std::string text;  // each # is a random digit, and each ? seldom changes
    Parse parse;
    bool is_remembered;
  };
  std::mt19937_64 random(4);
  for (const auto& [form, parse, is_remembered] : std::vector<Form>{
           {"202?-03-05T10:02:0?.###+0?00", any, true},
           {"2024-03-05 10:02:?3.#########Z", any, true},
           {"170963292?.######", any, true},
           {"170963292?###", any, false},
           {"05.03.2?00 10:02:03,####", ruby, true},
           {"2024-03-05T10:02:0?.###", java("yyyy-MM-dd'T'HH:mm:ss.SSS"), true},
           {"10:02:0?.##", java("HH:mm:ss.S"), false},
           {"10020?###", java("HHmmssSSS"), false},
           {"10:02:0?.### ###", java("HH:mm:ss.SSS"), false},
       }) {
    SameSecondCache memo;
    std::string text = form;
    const std::string name = form;
    CAPTURE(name);
    int parsed = 0;
    for (int round = 0; round < 1000; ++round) {
      for (size_t i = 0; i < form.size(); ++i) {
        const bool changes = form[i] == '#' || (form[i] == '?' && (round == 0 || random() % 50 == 0));
        if (changes) text[i] = random() % 400 == 0 ? 'x' : static_cast<char>('0' + random() % 10);
      }
      CAPTURE(text);
      const Result<Moment> plain = parse(text);
      const Result<Moment> quick = memo.read(text, [&, &parse = parse] {
        parsed += plain ? 1 : 0;
        return parse(text);
      });
      REQUIRE(bool{quick} == bool{plain});
      if (plain) REQUIRE((quick->seconds == plain->seconds && quick->nanos == plain->nanos));
    }
    if (is_remembered) CHECK(parsed < 300);
  }
}

}  // namespace
}  // namespace lagline::test
