#include "tests/plugins/parser/parser_rig.h"

namespace lagline::test {
namespace {

TEST_SUITE_BEGIN("parsers");

TEST_CASE_FIXTURE(Parsing, "json reads objects and arrays of them, skips blank lines and refuses the rest") {
  CHECK(parse("@type json", "{\"a\":1}\n \n[{\"b\":2},{\"c\":3}]\n[{},1]\n42\n{\"a\":") ==
        Lines{R"(2021-01-01T00:00:00.000Z {"a":1})", R"(2021-01-01T00:00:00.000Z {"b":2})",
              R"(2021-01-01T00:00:00.000Z {"c":3})", "2021-01-01T00:00:00.000Z {}"});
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
  CHECK(typed("integer", R"("1.2E+03")") == "1200");
  CHECK(typed("integer", R"("12 errors")") == "12");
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
  const std::string parser = R"(
    @type regexp
    expression /^(?<time>\S+) (?<user>\w*) (?<size>\S+)( (?<note>.*))?$/
    null_empty_string true
    null_value_pattern ^-$
    types size:integer
  )";
  CHECK(parse(parser, "2024-03-05T01:02:03Z ann 12 hi\n2024-03-05T01:02:04Z  -\nshort\nnever ann 1") ==
        Lines{R"(2024-03-05T01:02:03.000Z {"user":"ann","size":12,"note":"hi"})",
              R"(2024-03-05T01:02:04.000Z {"user":null,"size":null})"});
  CHECK(dropped("unmatched_line") == 1);
  CHECK(dropped("bad_time") == 1);
}

TEST_CASE_FIXTURE(Parsing, "none puts the line under message_key") {
  CHECK(parse("@type none\nmessage_key log", "{ x") == Lines{R"(2021-01-01T00:00:00.000Z {"log":"{ x"})"});
}

TEST_CASE_FIXTURE(Parsing, "regexp takes the old spellings of its flags") {
  CHECK(record_of("@type regexp\nexpression /a(?<x>.)/\nignorecase true", "Ab") == R"({"x":"b"})");
  CHECK(record_of(R"(
    @type regexp
    expression /a/(?<x>.)
    ignorecase true
    multiline true
  )",
                  "/A/b") == R"({"x":"b"})");
}

TEST_CASE_FIXTURE(Parsing, "a line with another separator is passed on, with a warning") {
  CHECK(record_of("@type csv\nkeys a,b", "1;2") == R"({"a":"1;2","b":null})");
  CHECK(metric({"events_total", "column_count"}) == 1);
}

TEST_CASE_FIXTURE(Parsing, "csv has quoting and nulls, and a time only if told") {
  const std::string csv = "@type csv\nkeys time,b,c\n";
  CHECK(record_of(csv, R"(1,"","x,""y""",extra)") == R"({"time":"1","b":"","c":"x,\"y\""})");
  CHECK(record_of(csv, ",2") == R"({"time":null,"b":"2","c":null})");
  CHECK(record_of(csv + "delimiter ||", "a||b|c") == R"({"time":"a","b":"b|c","c":null})");
  CHECK(parse(csv + "time_key time\ntypes b:integer", "1709600523,2,3\n\n") ==
        Lines{R"(2024-03-05T01:02:03.000Z {"b":2,"c":"3"})"});
  CHECK(dropped("unmatched_line") == 0);
  CHECK(parse(csv, "1,\"two\nlines\",3\na\rb").empty());
  CHECK(dropped("unmatched_line") == 3);
}

TEST_CASE_FIXTURE(Parsing, "tsv gives the rest of the line to the last key") {
  const std::string tsv = "@type tsv\nkeys a,b,c\n";
  CHECK(record_of(tsv, "\t\"2\t3\t4") == R"({"a":"","b":"\"2","c":"3\t4"})");
  CHECK(record_of(tsv, "1\t") == R"({"a":"1","b":"","c":null})");
  CHECK(record_of(tsv + "delimiter \" \"", "  1  2 3  4") == R"({"a":"1","b":"2","c":"3  4"})");
}

TEST_CASE_FIXTURE(Parsing, "ltsv splits a pair at its first colon") {
  CHECK(parse("@type ltsv", "time:2024-03-05T01:02:03Z\turl:http://a\tbare\tempty:\t\n\nno label") ==
        Lines{R"(2024-03-05T01:02:03.000Z {"url":"http://a","empty":""})"});
  CHECK(dropped("unmatched_line") == 1);
  CHECK(record_of("@type ltsv\ntime_key \"#{use_nil}\"\ndelimiter ,", "time:1,a:1,a:2") == R"({"time":"1","a":"2"})");
  CHECK(record_of("@type ltsv\ndelimiter_pattern /(?=#)/", "#a:1#b:2") == R"({"#a":"1","#b":"2"})");
}

TEST_CASE_FIXTURE(Parsing, "the access log parsers read odd requests") {
  const std::string start = "::1 - - [05/Mar/2024:10:02:03 +0900] ";
  CHECK(
      parse("@type apache", start + R"("GET /" 200 -)") ==
      Lines{R"(2024-03-05T01:02:03.000Z {"host":"::1","user":"-","method":"GET","path":"/","code":"200","size":"-"})"});
  CHECK(record_of("@type apache2", start + R"("-" 408 -)") ==
        R"({"host":"::1","user":null,"method":"-","path":null,"code":408,"size":null,"referer":null,"agent":null})");
  CHECK(
      record_of("@type apache2", start + R"("GET /a\" b HTTP/1.1" 200 0 "c:\\" "x \"y\"")") ==
      R"({"host":"::1","user":null,"method":"GET","path":"/a\\\" b","code":200,"size":0,"referer":"c:\\\\","agent":"x \\\"y\\\""})");
  const std::string fields =
      R"({"remote":"::1","host":"-","user":"-","code":"400","size":"0","referer":"-","agent":"")";
  CHECK(record_of("@type nginx", start + R"("" 400 0 "-" "")") == fields + "}");
  CHECK(record_of("@type nginx", start + R"("" 400 0 "-" "" -)") == fields + R"(,"http_x_forwarded_for":"-"})");
  CHECK(record_of("@type nginx", start + R"("" 400 0 "-" "" "::2, ::3")") ==
        fields + R"(,"http_x_forwarded_for":"::2, ::3"})");
  CHECK(record_of("@type nginx", start + "GET / 200 0\n\n ") == "none");
  CHECK(dropped("unmatched_line") == 1);
  CHECK(parse("@type nginx\nexpression /(?<time>.*)/", "05/Mar/2024:10:02:03 +0900") ==
        Lines{"2024-03-05T01:02:03.000Z {}"});
}

TEST_CASE_FIXTURE(Parsing, "apache_error reads the times of Apache 2.2 and 2.4") {
  CHECK(parse("@type apache_error\nutc true",
              "[Tue Mar  5 01:02:03 2024] [notice] up\n[Tue Mar 05 01:02:03.250000 2024] [a:b] [pid 1:tid 2] [x] y") ==
        Lines{R"(2024-03-05T01:02:03.000Z {"level":"notice","message":"up"})",
              R"(2024-03-05T01:02:03.250Z {"level":"a:b","pid":"1:tid 2","message":"[x] y"})"});
}

TEST_CASE_FIXTURE(Parsing, "multiline matches again on what is left, and accounts for the rest") {
  const std::string parser = R"(
    @type multiline
    utc true
    format_firstline /^--/
    format1 /^at (?<time>[^\n]+)/
  )";
  const std::string text = "--\nat 2024-3-05 01:02:03\nat 2024-3-05 01:02:04\nrest\n--";
  CHECK(parse(parser, text) == Lines{"2024-03-05T01:02:03.000Z {}", "2024-03-05T01:02:04.000Z {}"});
  CHECK(logged("does not match; the line is: rest") == 1);
  CHECK(record_of(parser + "unmatched_lines true", text) == R"({"unmatched_line":"rest"})");
}

struct Filtering : Rig {
  /// What the filter passes on, each as "time JSON". What goes to @ERROR has the field `error` added.
  Lines filtered(std::string_view options, const Lines& records, std::string_view parser = "@type json") {
    clock.set(at("2021-01-01T00:00:00Z"));
    // The first filter gives the records a time that is not the clock's.
    start(fmt::format(R"(
      <source>
        @type feed
      </source>
      <filter **>
        @type parser
        key_name t
        reserve_data true
        remove_key_name_field true
        <parse>
          @type csv
          keys t
          time_key t
        </parse>
      </filter>
      <filter **>
        @type parser
        key_name log
        {}
        <parse>
          {}
        </parse>
      </filter>
      <match **>
        @type capture
      </match>
      <label @ERROR>
        <filter **>
          @type record_modifier
          <record>
            error 1
          </record>
        </filter>
        <match **>
          @type capture
        </match>
      </label>
    )",
                      options, parser));
    Lines timed;
    for (const std::string& record : records) timed.push_back(R"({"t":"2020-01-01T00:00:07Z",)" + record.substr(1));
    feed("app", timed);
    Lines events = take_events();
    for (std::string& event : events) event = event.substr(0, 4) + event.substr(event.find(" app ") + 4);
    return events;
  }
};

TEST_CASE_FIXTURE(Filtering, "the parser filter keeps a record's time unless the text has one") {
  const Lines records{R"({"k":0,"log":"[{\"a\":1},{\"a\":2,\"time\":1709600523}]"})", R"({"k":1,"log":"{}"})"};
  CHECK(filtered("", records) == Lines{R"(2020 {"a":1})", R"(2024 {"a":2})", "2020 {}"});
  CHECK(filtered("", records, "@type json\nestimate_current_event false") == filtered("", records));
  CHECK(filtered("reserve_time true\nreserve_data true\nremove_key_name_field true\ninject_key_prefix p.", records) ==
        Lines{R"(2020 {"k":0,"p.a":1})", R"(2020 {"k":0,"p.a":2})", R"(2020 {"k":1})"});
  CHECK(filtered("hash_value_field h", records) ==
        Lines{R"(2020 {"h":{"a":1}})", R"(2024 {"h":{"a":2}})", R"(2020 {"h":{}})"});
  CHECK(filtered("", {R"({"log":"x"})"}, "@type none") == Lines{R"(2020 {"message":"x"})"});
}

TEST_CASE_FIXTURE(Filtering, "the parser filter accounts for each record that it cannot parse") {
  const Lines records{R"({"k":0})",    R"({"log":"x"})", R"({"log":"{\"a\":1}"})",
                      R"({"log":""})", R"({"log":5})",   R"({"log":"{\"time\":[]}"})"};
  CHECK(filtered("", records) == Lines{R"(2020 {"a":1})", R"(2020 {"k":0,"error":"1"})",
                                       R"(2020 {"log":"x","error":"1"})", R"(2020 {"log":"","error":"1"})",
                                       R"(2020 {"log":5,"error":"1"})", R"(2020 {"log":"{\"time\":[]}","error":"1"})"});
  CHECK(metric({R"(reason="missing_key")"}) == 1);
  CHECK(metric({R"(reason="unmatched_line")"}) == 3);
  CHECK(metric({R"(reason="bad_time")"}) == 1);
  CHECK(take_log().find("cannot parse the field log: not JSON") != std::string::npos);

  CHECK(filtered("reserve_data true", records).size() == 11);
  take_log();
  CHECK(filtered("reserve_data true\nremove_key_name_field true\nemit_invalid_record_to_error false", records) ==
        Lines{R"(2020 {"k":0})", R"(2020 {"log":"x"})", R"(2020 {"a":1})", R"(2020 {"log":""})", R"(2020 {"log":5})",
              R"(2020 {"log":"{\"time\":[]}"})"});
  CHECK(metric({"records_dropped"}) == 0);
  CHECK(metric({R"(event="unmatched_line")"}) == 3);
  CHECK(take_log().find("cannot parse") == std::string::npos);
}

TEST_CASE_FIXTURE(Filtering, "the parser filter reads nested fields, container lines and bytes that are not UTF-8") {
  CHECK(filtered("key_name $.a.b\nreserve_data true\nremove_key_name_field true", {R"({"a":{"b":"x:1\n","c":2}})"},
                 "@type ltsv") == Lines{R"(2020 {"a":{"c":2},"x":"1"})"});
  CHECK(filtered("replace_invalid_sequence true", {"{\"log\":\"é\xFF\"}"}, "@type none") ==
        Lines{R"(2020 {"message":"é?"})"});
  CHECK(filtered("", {R"({"log":"x"})", R"({"log":"1 2024-03-05T01:02:03Z h a - - - m"})"}, "@type syslog")
            .at(0)
            .starts_with(R"(2024 {"host":"h")"));
}

TEST_CASE_FIXTURE(Parsing, "multiline reads a traceback with a format that has several greedy .*") {
  const std::string parser = R"(@type multiline
    format_firstline /^\d{4}/
    format1 /^(?<time_of_day>.*) - (?<a>.*) (?<b>.*) (?<c>.*) (?<d>.*) (?<last>.*)\n(?<trace>Traceback.*)/)";
  const std::string event = record_of(parser, R"(2024-03-05 10:02:03 - shop - web1 - ERROR - checkout failed
Traceback (most recent call last):
  File "/srv/shop/step1.py", line 11, in run
    return self.next(cart, user)
  File "/srv/shop/step2.py", line 12, in run
    return self.next(cart, user)
  File "/srv/shop/step3.py", line 13, in run
    return self.next(cart, user)
ValueError: bad value
2024-03-05 starts the next record, and so ends this one)");
  CHECK(event.find(R"("last":"failed","trace":"Traceback)") != std::string::npos);
  CHECK(event.ends_with(R"(ValueError: bad value"})"));
}

TEST_CASE_FIXTURE(Parsing, "mistakes in a parser's options are found at load") {
  CHECK(refused("@type regexp\nexpression /(.*)/", "expression has no named group"));
  CHECK(refused("@type multiline\nformat1 /(?<a>.)/\nformat3 /b/", "format3 needs a format2 before it"));
  CHECK(refused("@type multiline\nformat1 /(?<a>.)", "format1 must stand between slashes"));
  CHECK(refused("@type multiline\nformat1 /a/", "format1 has no named group"));
  CHECK(refused("@type csv\nkeys a\ndelimiter \"\"", "delimiter cannot be empty"));
  CHECK(refused("@type json\ntypes a:intger", "did you mean integer?"));
  CHECK(refused("@type json\ntime_type mixed", "needs time_format or time_format_fallbacks"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
