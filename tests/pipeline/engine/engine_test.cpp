#include "tests/support/rig.h"

namespace lagline::test {
namespace {

std::string marker(std::string_view pattern, std::string_view key, std::string_view value = "1") {
  return fmt::format(R"(
    <filter {}>
      @type record_modifier
      <record>
        {} {}
      </record>
    </filter>
  )",
                     pattern, key, value);
}

const std::string kCaptureAll = R"(
  <match **>
    @type capture
  </match>
)";

TEST_CASE("a record passes the filters above the first match that takes it") {
  Rig rig;
  rig.start(kFeed + marker("a.*", "first") + R"(
    <match a.stop>
      @type capture
    </match>
  )" + marker("**", "second") +
            R"(
      <match a.**>
        @type capture
      </match>
    )");
  rig.feed("a.stop", {"{}"});
  rig.feed("a.go", {"{}"});
  rig.feed("b", {"{}", "{}"});
  CHECK(rig.take_records() == Lines{R"({"first":"1"})", R"({"first":"1","second":"1"})"});
  CHECK(rig.metric({"dropped_total", "no_match"}) == 2);
  CHECK(rig.take_log() == "[warn]: [feed] no <match> takes the tag b\n");
}

TEST_CASE("a source is charged with no more unmatched records than it read, though a filter made more of them") {
  Rig rig;
  rig.start(kFeed + R"(
    <filter **>
      @type parser
      key_name log
      <parse>
        @type json
      </parse>
    </filter>
  )");
  rig.feed("b", {R"({"log":"[{},{},{}]"})"});
  CHECK(rig.metric({"records_in_total", "type=\"feed\""}) == 1);
  CHECK(rig.metric({"dropped_total", "no_match"}) == 1);
  CHECK(rig.metric({"events_total", "no_match"}) == 2);
}

TEST_CASE("a label has its own rules, and what fails in it goes to @ERROR") {
  Rig rig;
  rig.start(R"(
    <source>
      @type feed
      @label @IN
    </source>
  )" + marker("**", "top") +
            "<label @IN>\n" + marker("**", "sum", "${record['n'] + 1}") + kCaptureAll + "</label>\n<label @ERROR>\n" +
            marker("**", "failed") + kCaptureAll + "</label>\n");
  rig.feed("t", {R"({"n":1})", R"({"n":null})"});
  CHECK(rig.take_records() == Lines{R"({"n":1,"sum":2})", R"({"n":null,"failed":"1"})"});
  CHECK(rig.metric({"dropped_total", "filter_failed"}) == 1);
}

TEST_CASE("one load reports every problem, each with its place and the nearest word") {
  Rig rig;
  CHECK(split_lines(rig.errors_in(R"(<sorce>
</sorce>
<source>
  @type tial
</source>
<stream logs>
  shard 4
</stream>
<stream more>
  shards 0
</stream>
<match a>
  @type stream
  stream lgos
</match>
<match b>
  @type stream
</match>
<source>
  @type feed
  @label @NONE
</source>
)")) == Lines{"test.conf:1:1: <sorce> is not known here; did you mean source?",
              "test.conf:4:9: there is no input plugin tial; did you mean tail?",
              "test.conf:7:3: <stream> has no option shard; did you mean shards?",
              "test.conf:10:10: shards: it must be at least 1",
              "test.conf:14:10: there is no <stream lgos>; did you mean logs?", "test.conf:16:1: stream needs stream",
              "test.conf:21:10: there is no <label @NONE>; expected @ROOT"});
}

TEST_CASE("an unknown option of one of fluentd's plugins is a warning") {
  Rig rig;
  CHECK(rig.errors_in(R"(<match a>
  @type stdout
  <inject>
    tag_kye t
  </inject>
</match>)") == "no error");
  CHECK(rig.take_log() ==
        "[warn]: $DIR/test.conf:4:5: <inject> has no option tag_kye, so it has no effect; did you mean tag_key?\n");
}

TEST_CASE("stdout injects the tag and the event time") {
  Rig rig;
  rig.clock.set(at("2024-03-05T01:02:03.045678912Z"));
  const auto printed_with = [&](std::string_view options) {
    rig.start(kFeed + fmt::format(R"(
      <match **>
        @type stdout
        <inject>
          tag_key tag
          time_key t
          {}
        </inject>
      </match>
    )",
                                  options));
    rig.feed("app", {"{}"});
    return rig.take_printed();
  };
  const std::string prefix = R"(2024-03-05 10:02:03.045678912 +0900 app: {"tag":"app","t":)";
  CHECK(printed_with("") == prefix + "1709600523.045678}\n");
  CHECK(printed_with("time_type unixtime_millis") == prefix + "1709600523045}\n");
  CHECK(printed_with("time_type string\nutc true") == prefix + "\"2024-03-05T01:02:03Z\"}\n");
  CHECK(printed_with("time_type string\ntime_format %H:%M %Z\ntimezone America/New_York") ==
        prefix + "\"20:02 EST\"}\n");
}

TEST_CASE("with workers and a small memory limit, records keep their order") {
  Rig rig;
  std::string lines;
  Lines expected;
  for (int n = 0; n < 20'000; ++n)
    lines += expected.emplace_back(fmt::format(R"({{"n":{},"pad":"{:40}"}})", n, "")) + '\n';
  rig.dir.write("in.log", lines);
  rig.run_once(R"(
      <system>
        root_dir $DIR/state
        threads 3
        memory_limit 1m
      </system>
      <stream s>
        shards 3
      </stream>
      <source>
        @type stream
        stream s
        tag out
      </source>
      <source>
        @type tail
        path $DIR/in.log
        read_from_head true
        tag in
        <parse>
          @type json
        </parse>
      </source>
      <match in>
        @type stream
        stream s
      </match>
    )" + kCaptureAll);
  CHECK((rig.take_records() == expected));
  CHECK(rig.metric({"lagline_batch_memory_bytes"}) == 0);
}

}  // namespace
}  // namespace lagline::test
