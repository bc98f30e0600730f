// How a buffer divides records into chunks, and when it sends them.

#include "pipeline/buffer/figures.h"
#include "pipeline/buffer/placeholders.h"
#include "tests/pipeline/buffer_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(BufferRig, "a chunk is sent when it is flush_interval old, and says why it waits until then") {
  for (const std::string type : {"@type file", "@type memory"}) {
    start(config(type));
    const Instant first = clock.now();
    feed_numbers(1, 2);
    pass(59s);
    feed_numbers(3, 3);
    CHECK(sent().empty());
    CHECK(backlog()->place == "buffer of out");
    CHECK(backlog()->records == 3);
    CHECK(backlog()->since == first);
    CHECK(backlog()->why == "it waits for its flush_interval of 60.0 s");
    CHECK(metric({"lagline_buffer_oldest_record_age_seconds"}) == 59);
    CHECK(counters_agree());
    pass(1s);
    CHECK(sent() == Lines{"1 2 3"});
    CHECK(!backlog());
    CHECK(counters_agree());
  }
}

TEST_CASE_FIXTURE(BufferRig, "immediate sends at once, and lazy only when full or told to") {
  start(config("flush_mode immediate"));
  feed_numbers(1, 2);
  CHECK(sent() == Lines{"1 2"});
  start(config("flush_mode lazy\nchunk_limit_records 3"));
  feed_numbers(1, 7);
  pass(1000h);
  CHECK(sent() == Lines{"1 2 3", "4 5 6"});
  flush();
  CHECK(sent() == Lines{"7"});
}

TEST_CASE_FIXTURE(BufferRig, "a chunk keeps to chunk_limit_size, and a record above it travels alone") {
  start(config("chunk_limit_size 300"));
  feed_numbers(1, 5, "app", 100);
  feed_numbers(6, 6, "app", 1000);
  CHECK(sent() == Lines{"1 2", "3 4", "5", "6"});
}

TEST_CASE_FIXTURE(BufferRig, "a clock that is set back does not hold a chunk") {
  start(config(""));
  feed_numbers(1, 1);
  clock.set(clock.now() - 24h);
  settle();
  CHECK(sent() == Lines{"1"});
}

TEST_CASE_FIXTURE(BufferRig, "chunk keys divide records and fill placeholders") {
  start(config("", "tag, $.k.v", "label ${tag}/${tag[-1]}/${tag[5]}/${$.k.v}:"));
  feed("a.b", {R"({"n":1,"k":{"v":"x"}})", R"({"n":2})", R"({"n":3,"k":{"v":"x"}})"});
  feed("c", {R"({"n":4,"k":{"v":7}})"});
  flush();
  CHECK(sent() == Lines{"a.b/b//x: 1 3", "a.b/b//: 2", "c/c//7: 4"});
}

TEST_CASE_FIXTURE(BufferRig, "a time slot is sent timekey_wait after its end") {
  start(config("timekey 1h\ntimekey_wait 5m", "time", "label %H:%M"));
  pass(59min);
  feed_numbers(1, 1);
  pass(1min);
  feed_numbers(2, 2);
  CHECK(figures().timekeys == std::vector<int64_t>{1609459200, 1609462800});
  pass(299s);
  CHECK(sent().empty());
  pass(1s);
  CHECK(sent() == Lines{"00:00 1"});
  pass(1h);
  CHECK(sent() == Lines{"01:00 2"});
}

TEST_CASE("a day's slot starts at its own midnight when the clocks change") {
  const ChunkKeys keys{.timekey = 86400, .zone = TimeZone::parse("Europe/London")};
  Batch batch("");
  for (const char* time : {"2021-03-28T00:30:00Z", "2021-03-28T22:30:00Z"}) {
    ByteWriter key;
    keys.encode(key, "", batch.add(at(time)));
    CHECK(keys.decode(key.view()).slot == Moment::of(at("2021-03-28T00:00:00Z")).seconds);
  }
}

TEST_CASE("a value cannot leave its place in a path, an address or a header") {
  using enum Placeholders::Context;
  const ChunkKeys keys{.timekey = 60, .fields = {FieldPath("a")}};
  const auto fill = [&](const std::string& text, Placeholders::Context context, const std::string& value) {
    return Placeholders({.value = text}, keys, context).fill({.slot = 0, .fields = {value}}, "id");
  };
  CHECK(fill("/d/${a}/x", Path, "../../etc") == "/d/..%2F..%2Fetc/x");
  CHECK(fill("/d/${a}/x", Path, "..") == "/d/__/x");
  CHECK(fill("../${a}${a}", Path, ".") == "../__");
  CHECK(fill("/d/.${a}./x", Path, "") == "/d/__/x");
  CHECK(fill("${a}/x", Path, "") == "_/x");
  CHECK(fill("/d/${a}/${a}${a}", Path, "") == "/d/_/_");
  CHECK(fill("/d/x${a}/y", Path, "") == "/d/x/y");
  CHECK(fill("/d/${a}", Path, std::string("a\0%Y", 4)) == "/d/a%00%Y");
  CHECK(fill("/d/${a}/x", Path, std::string(5000, 'y')).size() == 205);
  CHECK(fill("${a}", Path, std::string(5000, 'y')) != fill("${a}", Path, std::string(5001, 'y')));
  CHECK(fill("http://h/%Y/a%2Fb/${a}?q=1", Url, "x/y?z&@ #") == "http://h/1970/a%2Fb/x%2Fy%3Fz%26%40%20%23?q=1");
  CHECK(fill("http://h/a/${a}?q=1", Url, "..") == "http://h/a/__?q=1");
  CHECK(fill("${a} ${chunk_id}", Header, "x\r\nEvil: 1") == "x%0D%0AEvil: 1 id");
}

TEST_CASE_FIXTURE(BufferRig, "mistakes in a buffer's config are named") {
  const auto fails_with = [&](const std::string& text, std::string_view wanted) {
    const std::string errors = errors_in(text);
    CHECK_MESSAGE(errors.find(wanted) != std::string::npos, errors);
  };
  fails_with(config("", "time"), "the chunk key time needs timekey");
  fails_with(config("", "", "label ${tag[0]}"), "test.conf:7:7: ${tag[0]} needs tag among the chunk keys");
  fails_with(config("flush_mode lazy\nflush_interval 1"), "flush_interval needs flush_mode interval");
  fails_with(config("@type disk"), "\"disk\" is not allowed");
  fails_with(config("", "", R"(
    <secondary>
      @type null
      <buffer>
      </buffer>
    </secondary>
  )"),
             "no <buffer>");
  fails_with(config("", "", R"(
    <secondary>
      @type secondary_file
      directory ${tag}
    </secondary>
  )"),
             "needs tag");
  const std::string twin = R"(
    <match a>
      @type null
      <buffer>
      </buffer>
    </match>
  )";
  fails_with(twin + twin, "give each its own @id");
}

}  // namespace
}  // namespace lagline::test
