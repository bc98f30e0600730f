#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

struct Parsing : TailRig {
  /// The events that `text` gives, each as "time JSON".
  Lines parse(std::string_view parser, std::string_view text) {
    std::filesystem::remove_all(dir / "state");
    write("app.log", std::string(text) + "\n");
    follow("read_from_head true", parser);
    Lines events = take_events();
    for (std::string& event : events) event.erase(event.find(" app "), 4);
    return events;
  }

  /// The time of a JSON record whose time field is `value`, or "bad".
  std::string time_of(std::string_view options, std::string_view value) {
    const Lines events = parse(fmt::format("@type json\n{}", options), fmt::format(R"({{"time":{}}})", value));
    return events.empty() ? "bad" : events[0].substr(0, events[0].find(' '));
  }

  /// What `types v:<type>` makes of a JSON value.
  std::string typed(std::string_view type, std::string_view value) {
    const std::string event =
        parse(fmt::format("@type json\ntypes {{\"v\":\"{}\"}}", type), fmt::format(R"({{"v":{}}})", value)).at(0);
    const size_t start = event.find("\"v\":") + 4;
    return event.substr(start, event.size() - start - 1);
  }

  bool refused(std::string_view parser, std::string_view why) {
    return errors_in(config("", parser)).find(why) != std::string::npos;
  }
};

TEST_SUITE_BEGIN("parsers");

TEST_CASE_FIXTURE(Parsing, "json reads objects and arrays of them, skips blank lines and refuses the rest") {
  CHECK(parse("@type json", "{\"a\":1}\n \n[{\"b\":2},{\"c\":3}]\n[{},1]\n42\n{\"a\":") ==
        Lines{R"(2021-01-01T00:00:00.000Z {"a":1})", R"(2021-01-01T00:00:00.000Z {"b":2})",
              R"(2021-01-01T00:00:00.000Z {"c":3})"});
  CHECK(dropped("unmatched_line") == 3);
}

TEST_CASE_FIXTURE(Parsing, "without a format, a time is read in any unambiguous form") {
  for (const char* value : {R"("2024-03-05T01:02:03.250Z")", R"("2024-03-05 10:02:03,250")", "1709600523.25",
                            "1709600523250", "1709600523250000000", R"("1709600523.250")"}) {
    CAPTURE(value);
    CHECK(time_of("", value) == "2024-03-05T01:02:03.250Z");
    CHECK(time_of("time_type float", value) == "2024-03-05T01:02:03.250Z");
  }
  CHECK(time_of("time_type unixtime", "1709600523.25") == "2024-03-05T01:02:03.000Z");
  CHECK(time_of("time_type unixtime", "1709600523250") == "2024-03-05T01:02:03.250Z");
  for (const char* value : {"null", "{}", "1e300", R"("")", R"("01/02/2024")"}) CHECK(time_of("", value) == "bad");
}

TEST_CASE_FIXTURE(Parsing, "an offset in the text wins over timezone, that over utc, and that over the local zone") {
  const std::string format = "time_format %d/%m/%Y %H:%M\n";
  CHECK(time_of(format, R"("01/08/2024 12:00")") == "2024-08-01T03:00:00.000Z");
  CHECK(time_of(format + "utc true", R"("01/08/2024 12:00")") == "2024-08-01T12:00:00.000Z");
  CHECK(time_of(format + "localtime false", R"("01/08/2024 12:00")") == "2024-08-01T12:00:00.000Z");
  CHECK(time_of(format + "utc true\ntimezone Europe/London", R"("01/08/2024 12:00")") == "2024-08-01T11:00:00.000Z");
  CHECK(time_of("timezone Europe/London", R"("2024-08-01T09:00:00+0900")") == "2024-08-01T00:00:00.000Z");
}

TEST_CASE_FIXTURE(Parsing, "a format takes a number too, and a missing year is the nearest") {
  CHECK(time_of("time_format %s", "1709600523") == "2024-03-05T01:02:03.000Z");
  CHECK(time_of("time_format %b %d %T\nutc true", R"("Dec 31 23:59:59")") == "2020-12-31T23:59:59.000Z");
}

TEST_CASE_FIXTURE(Parsing, "time_type mixed tries each way in order") {
  const std::string mixed = "time_type mixed\nutc true\ntime_format %d.%m.%Y\ntime_format_fallbacks unixtime,%Y/%m/%d";
  CHECK(time_of(mixed, R"("05.03.2024")") == "2024-03-05T00:00:00.000Z");
  CHECK(time_of(mixed, "1709600523") == "2024-03-05T01:02:03.000Z");
  CHECK(time_of(mixed, R"("2024/03/05")") == "2024-03-05T00:00:00.000Z");
  CHECK(time_of(mixed, R"("2024-03-05")") == "bad");
}

TEST_CASE_FIXTURE(Parsing, "a bad time costs its record alone, and the message shows it") {
  CHECK(parse("@type json\ntime_key t\nkeep_time_key true", R"([{"t":"soon"},{"t":1709600523}])") ==
        Lines{R"(2024-03-05T01:02:03.000Z {"t":1709600523})"});
  CHECK(dropped("bad_time") == 1);
  CHECK(logged(R"(app.log:1: the field t holds "soon", which is not a time)") == 1);
}

TEST_CASE_FIXTURE(Parsing, "without estimate_current_event, a record needs a time") {
  CHECK(parse("@type json\nestimate_current_event false", "{}").empty());
  CHECK(logged("there is no field time") == 1);
}

TEST_CASE_FIXTURE(Parsing, "types convert as in fluentd") {
  CHECK(typed("integer", R"(" +12ms")") == "12");
  CHECK(typed("integer", R"("-")") == "0");
  CHECK(typed("integer", "-1.9") == "-1");
  CHECK(typed("integer", R"("0123456789012345678901234")") == "123456789012345678901234");
  CHECK(typed("integer", "null") == "null");
  CHECK(typed("float", R"("1.5s")") == "1.5");
  CHECK(typed("float", R"("nan")") == "0.0");
  CHECK(typed("float", "2") == "2.0");
  CHECK(typed("string", "12") == R"("12")");
  CHECK(typed("bool", R"("YES")") == "true");
  CHECK(typed("bool", R"("on")") == "false");
  CHECK(typed("array", R"("a,,b,")") == R"(["a","","b"])");
  CHECK(typed("array:::", R"("a::b")") == R"(["a","b"])");
  CHECK(typed("time:+09:00:%F %H:%M", R"("1970-01-01 09:01")") == typed("time:unixtime", "60"));
  CHECK(typed("time:Etc/UTC:%F %H:%M", R"("1970-01-01 00:01")") == typed("time:%H:%M %F", R"("09:01 1970-01-01")"));
  CHECK(typed("time", R"("1970-01-01T00:01:00Z")").starts_with("60"));
  CHECK(typed("time", R"("never")") == "null");
}

TEST_CASE_FIXTURE(Parsing, "regexp keeps the groups that took part, and nulls come before types") {
  const std::string parser =
      "@type regexp\nexpression /^(?<time>\\S+) (?<user>\\w*) (?<size>\\S+)( (?<note>.*))?$/\n"
      "null_empty_string true\nnull_value_pattern ^-$\ntypes size:integer";
  CHECK(parse(parser, "2024-03-05T01:02:03Z ann 12 hi\n2024-03-05T01:02:04Z  -\nshort\nnever ann 1") ==
        Lines{R"(2024-03-05T01:02:03.000Z {"user":"ann","size":12,"note":"hi"})",
              R"(2024-03-05T01:02:04.000Z {"user":null,"size":null})"});
  CHECK(dropped("unmatched_line") == 1);
  CHECK(dropped("bad_time") == 1);
}

TEST_CASE_FIXTURE(Parsing, "none puts the line under message_key") {
  CHECK(parse("@type none\nmessage_key log", "{ x") == Lines{R"(2021-01-01T00:00:00.000Z {"log":"{ x"})"});
}

TEST_CASE_FIXTURE(Parsing, "mistakes in a parser's options are found at load") {
  CHECK(refused("@type regexp\nexpression /(.*)/", "expression has no named group"));
  CHECK(refused("@type json\ntypes a:intger", "did you mean integer?"));
  CHECK(refused("@type json\ntime_type mixed", "needs time_format or time_format_fallbacks"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
