#include "tests/pipeline/buffer_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

const std::string kJoiner = R"(
  <filter **>
    @type joiner
  </filter>
)";
const std::string kCaptureAll = R"(
  <match **>
    @type capture
  </match>
)";

std::string marking(std::string_view field) {
  return fmt::format(R"(
    <filter **>
      @type record_transformer
      <record>
        {0} ${{record["{0}"]}}x
      </record>
    </filter>
  )",
                     field);
}

TEST_SUITE_BEGIN("ordered stage");

TEST_CASE_FIXTURE(BufferRig, "groups are joined across batches, and kept apart by tag and key") {
  start(kFeed + kJoiner + kCaptureAll);
  feed("a", {R"({"n":1,"more":1})", R"({"n":2,"more":1,"stream":"err"})"});
  feed("b", {R"({"n":3})"});
  CHECK(take_records() == Lines{R"({"n":3,"rest":""})"});
  CHECK(metric({"records_waiting", "joiner"}) == 2);
  feed("a", {R"({"n":4,"more":1})", R"({"n":5})", R"({"n":6,"stream":"err","alone":1})"});
  CHECK(take_records() == Lines{R"({"n":1,"rest":"+4+5"})", R"({"n":2,"stream":"err","rest":""})",
                                R"({"n":6,"stream":"err","alone":1})"});
  CHECK(metric({"records_waiting"}) == 0);
}

TEST_CASE_FIXTURE(BufferRig, "a group that times out goes on down the chain, through each filter once") {
  start(kFeed + marking("before") + kJoiner + marking("after") + kCaptureAll);
  feed("a", {R"({"n":1,"more":1})"});
  pass(59s);
  feed("a", {R"({"n":2,"more":1})"});
  pass(59s);
  CHECK(take_records().empty());
  pass(1s);
  CHECK(take_records() == Lines{R"({"n":1,"before":"x","rest":"+2","after":"x"})"});
}

TEST_CASE_FIXTURE(BufferRig, "time in which the source is blocked does not count towards a timeout") {
  start(kFeed + kJoiner + R"(
    <match **>
      @type stdout
      format json
    </match>
  )");
  feed("a", {R"({"n":1,"more":1})"});
  while_printing = [&] { clock.advance(1h); };
  feed("b", {R"({"n":2,"alone":1})"});
  feed("a", {R"({"n":3})"});
  CHECK(take_printed() == "{\"n\":2,\"alone\":1}\n{\"n\":1,\"rest\":\"+3\"}\n");
}

TEST_CASE_FIXTURE(BufferRig, "a crash, a stop and a reload split no group, also behind a new tag and a label") {
  const std::string text = kFeed + R"(
    <match a>
      @type record_modifier
      tag b
      @label @L
    </match>
    <label @L>
  )" + kJoiner + kCaptureAll +
                           "</label>";
  start(text);
  feed("a", {R"({"n":1,"more":1})"});
  crash();
  clock.advance(1h);
  start(text);
  feed("a", {R"({"n":2,"more":1})"});
  reload(text);
  feed("a", {R"({"n":3})"});
  start(text);
  pass(1h);
  CHECK(take_records() == Lines{R"({"n":1,"rest":"+2+3"})"});
}

TEST_CASE_FIXTURE(BufferRig, "held records outlast the removal of their filter or their source") {
  const std::string text = kFeed + marking("before") + kJoiner + marking("after") + kCaptureAll;
  start(text);
  feed("a", {R"({"n":1,"more":1})", R"({"n":2,"more":1})"});
  SUBCASE("the filter") {
    start(kFeed + marking("before") + marking("after") + kCaptureAll);
    CHECK(take_records() ==
          Lines{R"({"n":1,"more":1,"before":"x","after":"x"})", R"({"n":2,"more":1,"before":"x","after":"x"})"});
  }
  SUBCASE("the source") {
    start("<source>\n@id other\n" + text.substr(text.find("@type")));
    pass(60s);
    CHECK(take_records() == Lines{R"({"n":1,"before":"x","rest":"+2","after":"x"})"});
  }
  start(text);
  pass(1h);
  CHECK(take_records().empty());
}

TEST_CASE_FIXTURE(BufferRig, "a group that grows past the limit is ended, and nothing is lost") {
  start(kFeed + kJoiner + kCaptureAll);
  for (int n = 1; n <= 4; ++n) feed("a", {fmt::format(R"({{"n":{},"more":"{:{}}"}})", n, "", 1'500'000)});
  pass(60s);
  CHECK(take_records() == Lines{R"({"n":1,"rest":"+2+3"})", R"({"n":4,"rest":""})"});
  CHECK(metric({"events_total", "held_limit"}) == 1);
}

TEST_CASE_FIXTURE(BufferRig, "with workers, a long file's groups are whole and in order, and --once ends the last") {
  std::string lines;
  Lines wanted;
  for (int n = 0; n < 3001; ++n) {
    lines += fmt::format(R"({{"n":{},"{}":"{:{}}"}})", n, n % 3 == 2 ? "p" : "more", "", 500) + '\n';
    if (n % 3 == 2) wanted.push_back(fmt::format(R"({{"n":{},"rest":"+{}+{}"}})", n - 2, n - 1, n));
  }
  wanted.emplace_back(R"({"n":3000,"rest":""})");
  dir.write("in.log", lines);
  run_once(R"(
    <system>
      root_dir $DIR/state
      threads 3
    </system>
    <source>
      @type tail
      path $DIR/in.log
      read_from_head true
      format json
      tag a
    </source>
  )" + kJoiner +
           kCaptureAll);
  CHECK(take_records() == wanted);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
