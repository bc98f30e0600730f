// Buffers, consumers and streams across config edits, with no @id anywhere.

#include "tests/pipeline/buffer_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// An output whose chunks are labelled with their destination.
std::string remote_to(std::string_view destination) {
  return fmt::format(R"(
    @type remote
    to {0}
    label {0}
    <buffer>
      @type file
    </buffer>
  )",
                     destination);
}

std::string match_to(std::string_view pattern, std::string_view destination) {
  return fmt::format("<match {}>\n{}</match>\n", pattern, remote_to(destination));
}

std::string copy_to(const Lines& destinations) {
  std::string stores;
  for (const std::string& destination : destinations) stores += "<store>\n" + remote_to(destination) + "</store>\n";
  return "<match app.**>\n@type copy\n" + stores + "</match>\n";
}

struct FailsToStart final : Source {
  static void describe(Schema<FailsToStart>& /*schema*/) {}
  void start(Emitter& /*emitter*/) override { fail("it cannot start"); }
  Duration poll() override { return kSleepUntilWoken; }
};
const Register<FailsToStart> failing_registered{"failing"};

struct EditRig : BufferRig {
  /// Leaves records 1 and 2 in the buffers of `before`, and reloads with `after`.
  void edit(const std::string& before, const std::string& after) {
    start(kFeed + before);
    feed_numbers(1, 2, "app.web");
    reload(kFeed + after);
  }
  Lines flushed() {
    flush();
    return sent();
  }
  bool is_healthy() { return metric({"lagline_health_problems"}) == 0; }
};

TEST_CASE_FIXTURE(EditRig, "an output keeps its records when its destination, pattern, label or @id is edited") {
  std::string after;
  SUBCASE("port") { after = match_to("app.**", "a:2"); }
  SUBCASE("port and pattern") { after = match_to("web.** app.**", "a:2"); }
  SUBCASE("port, and a wider pattern") { after = match_to("**", "a:2"); }
  SUBCASE("port, within a new copy") { after = copy_to({"b:1", "a:2"}); }
  SUBCASE("port, beside a new output") { after = match_to("db", "a:1x") + match_to("app.**", "a:2"); }
  SUBCASE("port and @id") { after = "<match app.**>\n@id out\n" + remote_to("a:2") + "</match>"; }
  edit(match_to("app.**", "a:1"), after);
  CHECK(flushed() == Lines{"a:2 1 2"});
  CHECK(is_healthy());
}

TEST_CASE_FIXTURE(EditRig, "an output keeps its records when it moves to another pattern and label") {
  edit(match_to("app.**", "a:1"), "<label @L>\n" + match_to("other", "a:1") + "</label>");
  CHECK(flushed() == Lines{"a:1 1 2"});
}

TEST_CASE_FIXTURE(EditRig, "records follow a port that is spoilt and put back, also through kills") {
  start(kFeed + match_to("app", "a:1"));
  for (int n = 1; n <= 4; ++n) {
    feed_numbers(n, n);
    start(kFeed + match_to("app", n % 2 == 1 ? "a:9" : "a:1"));
  }
  CHECK(flushed() == Lines{"a:1 1 2 3 4"});
  CHECK(files_in("state/buffers").size() == 1);
}

TEST_CASE_FIXTURE(EditRig, "the stores of a copy each keep their own records") {
  std::string after = copy_to({"b:2", "a:2"});
  SUBCASE("under the same pattern") {}
  SUBCASE("under a wider one") { after.insert(after.find("app.**"), "web.** "); }
  SUBCASE("beside a new match that takes any tag") {
    after.insert(after.find("app.**"), "web.** ") += match_to("**", "c:1");
  }
  edit(copy_to({"a:1", "b:1"}), after);
  CHECK(flushed() == Lines{"b:2 1 2", "a:2 1 2"});
}

TEST_CASE_FIXTURE(EditRig, "outputs that are joined into one bring their records") {
  start(kFeed + match_to("a", "x:1") + match_to("b", "y:1"));
  feed_numbers(1, 1, "a");
  feed_numbers(2, 2, "b");
  reload(kFeed + match_to("a b", "z:1"));
  CHECK(flushed() == Lines{"z:1 1 2"});
  CHECK(files_in("state/buffers").size() == 1);
}

TEST_CASE_FIXTURE(EditRig, "waiting records go where the config now sends their tags") {
  const auto edit_both = [&](const std::string& before, const std::string& after) {
    start(kFeed + before);
    feed_numbers(1, 1, "a");
    feed_numbers(2, 2, "b");
    reload(kFeed + after);
    Lines chunks = flushed();
    std::ranges::sort(chunks);
    return chunks;
  };
  SUBCASE("swapped") {
    CHECK(edit_both(match_to("a", "x:1") + match_to("b", "y:1"), match_to("a", "y:1") + match_to("b", "x:1")) ==
          Lines{"x:1 2", "y:1 1"});
  }
  SUBCASE("split") {
    CHECK(edit_both(match_to("a b", "x:1"), match_to("a", "x:1") + match_to("b", "y:1")) == Lines{"x:1 1", "y:1 2"});
  }
  SUBCASE("split, to new destinations") {
    CHECK(edit_both(match_to("**", "x:1"), match_to("b", "y:1") + match_to("*", "z:1")) == Lines{"y:1 2", "z:1 1"});
  }
  SUBCASE("left to a later match") {
    CHECK(edit_both(match_to("a", "x:1") + match_to("**", "x:1"), match_to("**", "x:1")) == Lines{"x:1 2 1"});
  }
  SUBCASE("moved into a label, with another port") {
    CHECK(edit_both(match_to("a b", "x:1"), "<label @L>\n" + match_to("a b", "x:2") + "</label>") == Lines{"x:2 1 2"});
  }
  CHECK(is_healthy());
}

TEST_CASE_FIXTURE(EditRig, "a config that fails to start joins no buffers") {
  const std::string apart = kFeed + match_to("a", "x:1") + match_to("b", "y:1");
  start(apart);
  feed_numbers(1, 1, "a");
  feed_numbers(2, 2, "b");
  CHECK(error_of([&] {
          start(kFeed + R"(
    <source>
      @type failing
    </source>
  )" + match_to("a b", "x:1"));
        }) == "it cannot start");
  start(apart);
  CHECK(flushed() == Lines{"x:1 1", "y:1 2"});
}

TEST_CASE_FIXTURE(EditRig, "the records of a store that is removed go to no other, not even after that is edited") {
  edit(copy_to({"a:1", "b:1"}), copy_to({"a:1"}));
  CHECK(logged("holds 2 unsent records, and no output owns it"));
  reload(kFeed + copy_to({"a:2"}));
  reload(kFeed + copy_to({"a:2"}));
  CHECK(flushed() == Lines{"a:2 1 2"});
  CHECK(!is_healthy());

  SUBCASE("it comes back") {
    reload(kFeed + copy_to({"a:2", "b:2"}));
    CHECK(flushed() == Lines{"b:2 1 2"});
  }
  SUBCASE("its folder is deleted") {
    for (const std::string& name : files_in("state/buffers")) {
      if (name.find("b_1") != std::string::npos) std::filesystem::remove_all(dir / ("state/buffers/" + name));
    }
    reload(kFeed + copy_to({"a:2"}));
  }
  CHECK(is_healthy());
}

TEST_CASE_FIXTURE(EditRig, "an ambiguous owner is a health problem until it is settled") {
  edit(match_to("app.**", "a:1"), copy_to({"b:1", "c:1"}));
  reload(kFeed + copy_to({"b:1", "c:1"}));
  CHECK(flushed().empty());
  CHECK(status().find("it is not clear whether it belongs to remote or to remote#2") != std::string::npos);
  CHECK(!is_healthy());
  feed_numbers(3, 3, "app.web");
  flush();
  sent();
  reload(kFeed + copy_to({"c:1"}));
  CHECK(flushed() == Lines{"c:1 1 2"});
  CHECK(is_healthy());
}

TEST_CASE_FIXTURE(EditRig, "an output with nothing in common gets no other's records") {
  edit(match_to("app.**", "a:1"), match_to("db.**", "b:1"));
  CHECK(flushed().empty());
  CHECK(!is_healthy());
}

std::string stream_config(std::string_view name, std::string_view reader) {
  return fmt::format(R"(
    <stream {0}>
    </stream>
    <source>
      @type feed
    </source>
    {1}
    <match in>
      @type stream
      stream {0}
    </match>
    <match **>
      @type capture
    </match>)",
                     name, reader);
}

std::string reader_of(std::string_view type, std::string_view options) {
  return fmt::format(R"(
    <source>
      @type {}
      stream s
      {}
    </source>
  )",
                     type, options);
}

TEST_CASE_FIXTURE(BufferRig, "a query carries on, with its open window, under another tag or a new @id") {
  dir.write("q.sql", R"(
    CREATE STREAM S ("n" INTEGER);
    CREATE PUMP P AS INSERT INTO OUT SELECT STREAM COUNT(*) AS C FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '10' SECOND))");
  start(stream_config("s", reader_of("stream_sql", "files q.sql\ntag one")));
  feed_numbers(1, 500, "in");
  pass(10s);
  feed_numbers(1, 20, "in");
  reload(stream_config("s", reader_of("stream_sql", "files q.sql\ntag two")));
  feed_numbers(1, 3, "in");
  pass(2s);
  start(stream_config("s", reader_of("stream_sql", "files q.sql\ntag three\n@id counts")));
  pass(8s);
  CHECK(take_events() ==
        Lines{R"(2021-01-01T00:00:10.000Z one.OUT {"C":500})", R"(2021-01-01T00:00:20.000Z three.OUT {"C":23})"});

  reload(stream_config("s", reader_of("stream_sql", "files q.sql\ntag three\n@id afresh")));
  pass(10s);
  CHECK(take_records() == Lines{R"({"C":523})"});
}

TEST_CASE_FIXTURE(BufferRig, "a plain reader carries on under another tag, and one that is added starts by itself") {
  start(stream_config("s", reader_of("stream", "tag one")));
  feed_numbers(1, 5, "in");
  CHECK(take_records().size() == 5);
  reload(stream_config("s", reader_of("stream", "tag two")));
  CHECK(take_records().empty());
  reload(stream_config("s", reader_of("stream", "tag two") + reader_of("stream", "tag three")));
  CHECK(take_records().size() == 5);
}

TEST_CASE_FIXTURE(BufferRig, "several consumers carry on through one edit, however start_from is spelt") {
  const std::string sql = R"(CREATE STREAM S ("n" INTEGER); CREATE PUMP P AS INSERT INTO OUT SELECT STREAM * FROM S)";
  dir.write("old.sql", sql);
  dir.write("new.sql", sql);
  start(stream_config("s", reader_of("stream", "tag o") + reader_of("stream", "tag p") +
                               reader_of("stream_sql", "files old.sql\ntag q")));
  feed_numbers(1, 5, "in");
  CHECK(take_records().size() == 15);
  reload(stream_config("s", reader_of("stream", "tag x\nstart_from TRIM_HORIZON") + reader_of("stream", "tag y") +
                                reader_of("stream_sql", "files new.sql\ntag z")));
  CHECK(take_records().empty());
  reload(stream_config("s", ""));
  reload(stream_config("s", reader_of("stream", "tag archive")));
  CHECK(take_records().size() == 5);
}

TEST_CASE_FIXTURE(BufferRig, "a stream that has left the config is reported, and expires") {
  start(stream_config("s", ""));
  feed_numbers(1, 7, "in");
  reload(stream_config("t", ""));
  CHECK(logged("The embedded stream s is no longer in the config. The 7 records"));
  CHECK(status().find("The embedded stream s is no longer") != std::string::npos);
  pass(23h);
  CHECK(files_in("state/streams/s").front().ends_with(".log"));
  pass(2h);
  CHECK(disk->size_under(dir / "state/streams/s") <= kPreambleSize);
}

}  // namespace
}  // namespace lagline::test
