// What a buffer keeps across stops, reloads and changes of config.

#include "tests/pipeline/buffer_rig.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(BufferRig, "after a restart just the unsent chunks come back, with their age") {
  const std::string text = config("@type file\nchunk_limit_records 3", "tag", "label ${tag}");
  start(text);
  const Instant first = clock.now();
  feed_numbers(1, 1, "slow");
  feed_numbers(2, 3, "fast");
  feed_numbers(4, 4, "slow");
  feed_numbers(5, 5, "fast");
  feed_numbers(6, 6, "fast");
  CHECK(sent() == Lines{"fast 2 3 5"});
  SUBCASE("clean") { stop(); }
  SUBCASE("killed") { crash(); }
  clock.advance(10s);
  start(text);
  CHECK(backlog()->since == first);
  CHECK(waiting() == 3);
  CHECK(counters_agree());
  feed_numbers(7, 7, "fast");
  pass(50s);
  CHECK(sent() == Lines{"slow 1 4", "fast 6 7"});
}

TEST_CASE_FIXTURE(BufferRig, "flush_at_shutdown sends what waits, and is the default unless the type is file") {
  for (const std::string options : {"", "@type memory", "@type file\nflush_at_shutdown true"}) {
    start(config(options));
    feed_numbers(1, 2);
    stop();
    CHECK(sent() == Lines{"1 2"});
  }
}

TEST_CASE_FIXTURE(BufferRig, "stored records follow a config with other keys, limits and type") {
  start(config("@type file"));
  feed("a", {R"({"n":1,"k":"x"})", R"({"n":2,"k":"y"})", R"({"n":3,"k":"x"})"});
  feed("b", {R"({"n":4,"k":"x"})"});
  stop();
  const std::string changed = config("@type memory", "k", "label ${k}");
  start(changed);
  start(changed);
  CHECK(counters_agree());
  pass(1min);
  CHECK(sent() == Lines{"x 1 3 4", "y 2"});
}

TEST_CASE_FIXTURE(BufferRig, "a memory buffer that cannot be sent outlives a reload and a stop") {
  far.status = Peer::Status::Down;
  start(config("@type memory"));
  feed_numbers(1, 2);
  reload(config("@type memory", "tag", "label ${tag}"));
  CHECK(waiting() == 2);
  CHECK(counters_agree());
  stop();
  CHECK(logged("2 unsent records of the memory buffer are kept on disk"));
  far.status = Peer::Status::Up;
  start("");
  CHECK(logged("holds 2 unsent records, and no output owns it"));
  start(config("@type memory"));
  flush();
  CHECK(sent() == Lines{"1 2"});
}

TEST_CASE_FIXTURE(BufferRig, "only what is sent leaves the page cache") {
  MemoryDisk memory;
  disk = &memory;
  start(config("@type file\nflush_interval 10s", "tag"));
  for (int n = 0; n < 24; ++n) feed_numbers(n, n, "early", 512 << 10);
  pass(5s);
  feed_numbers(24, 24, "late");
  CHECK(memory.cached() == memory.used());
  pass(5s);
  CHECK(waiting() == 1);
  CHECK(memory.used() > 12 << 20);
  CHECK(memory.cached() < 5 << 20);
  crash();
}

TEST_CASE_FIXTURE(BufferRig, "a memory buffer that is lost says so") {
  MemoryDisk memory;
  disk = &memory;
  far.status = Peer::Status::Down;
  start(config("@type memory"));
  feed_numbers(1, 3);
  memory.changes_until_failure = 0;
  CHECK(error_of([&] { stop(); }) == "the disk has failed");
  CHECK(dropped("lost_at_shutdown") == 3);
  crash();
}

TEST_CASE_FIXTURE(BufferRig, "a buffer that no output owns is reported, with the @id that sends it") {
  start(R"(
    <source>
      @type feed
    </source>
    <match a>
      @type stdout
      <buffer>
        @type file
      </buffer>
    </match>
  )");
  feed_numbers(1, 2, "a");
  start("");
  const std::string name = files_in("state/buffers").at(0);
  CHECK(logged("holds 2 unsent records, and no output owns it; an output with @id " + name + " would send them"));
  start(fmt::format(R"(
    <match b>
      @type remote
      @id {}
    </match>
  )",
                    name));
  flush();
  CHECK(sent() == Lines{"1 2"});
  log.clear();
  start("");
  CHECK(!logged("unsent"));
}

std::string to_file(std::string_view pattern, std::string_view options) {
  return fmt::format(R"(
    <match {}>
      @type file
      append true
      format json
      {}
    </match>
  )",
                     pattern, options);
}

TEST_CASE_FIXTURE(BufferRig, "a file's records outlast a new pattern, a new @id and then a new path") {
  start(kFeed + to_file("a", "path $DIR/x"));
  feed("a", {R"({"n":1})"});
  reload(kFeed + to_file("a b", "path $DIR/x"));
  feed("b", {R"({"n":2})"});
  reload(kFeed + to_file("a b", "@id out\npath $DIR/x"));
  CHECK(waiting() == 2);
  CHECK(counters_agree());
  crash();
  start(kFeed + to_file("a b", "@id out\npath $DIR/y") + to_file("c", "path $DIR/x"));
  flush();
  CHECK(dir.read("y.20210101.log") == "{\"n\":1}\n{\"n\":2}\n");
  CHECK(metric({"records_out_total", "file"}) == 2);
  CHECK(!logged("no output owns it"));
}

TEST_CASE_FIXTURE(BufferRig, "a new @id takes no records that another output owns, and files may share a path") {
  start(kFeed + to_file("a", "path $DIR/x"));
  feed_numbers(1, 2, "a");
  reload(kFeed + to_file("b", "@id out\npath $DIR/x") + to_file("a", "path $DIR/x") + to_file("c", "path $DIR/x"));
  CHECK(waiting() == 2);
  CHECK(metric({"lagline_buffer_records{", "\"out\""}) == 0);
}

TEST_CASE_FIXTURE(BufferRig, "a path that a record spoils holds up no other, while one that the config spoils waits") {
  const std::string options = R"(
    @id out
    add_path_suffix false
    <buffer a,b>
      flush_mode immediate
    </buffer>
    path )";
  start(kFeed + to_file("a", options + "$DIR/${a}"));
  feed("a", {R"({"a":"file"})"});
  reload(kFeed + to_file("a", options + "$DIR/${a}/${b}"));
  feed("a", {R"({"a":"file","b":"x"})", R"({"b":"x"})"});
  CHECK(dropped("unrecoverable") == 1);
  CHECK(dir.read("_/x") == "{\"b\":\"x\"}\n");
  reload(kFeed + to_file("a", options + "$DIR/${a}"));
  feed("a", {R"({"a":"_"})"});
  CHECK(dropped("unrecoverable") == 1);
  reload(kFeed + to_file("a", options + "$DIR/file/${a}"));
  feed("a", {R"({"a":"x"})"});
  CHECK(dropped() == 0);
  CHECK(waiting() == 1);
}

TEST_CASE_FIXTURE(BufferRig, "chunks that fluentd has left are reported at the start") {
  const std::string id = "5b8e1d0c7a3f49e2b6d1c0a9f8e7d6c5";
  for (const std::string& name : {"old/buffer.b" + id + ".log", "old/worker1/buffer.q" + id + ".log",
                                  "x.q" + id + ".buf", "state/worker0/out/buffer/buffer.b" + id + ".log"}) {
    dir.write(name, "12345");
    dir.write(name + ".meta", "meta");
  }
  start(config("path $DIR/old"));
  CHECK(logged("fluentd has left 2 unsent chunks (10 B) at $DIR/old,"));
  CHECK(logged("fluentd has left 1 unsent chunk (5 B) at $DIR/state/worker0/out/buffer,"));
  start(config("path $DIR/x.*.buf"));
  CHECK(logged("fluentd has left 1 unsent chunk (5 B) at $DIR/x.*.buf,"));
}

TEST_CASE_FIXTURE(BufferRig, "segments go once sent, also behind a chunk that stays") {
  const std::string text = config("flush_mode lazy\ntotal_limit_size 1m\nchunk_limit_records 2", "tag");
  start(text);
  feed_numbers(0, 0, "stays");
  for (int n = 1; n < 40; n += 2) feed_numbers(n, n + 1, "app", 30'000);
  pass(1min);
  CHECK(sent().size() == 20);
  CHECK(files_in("state/buffers/out").size() == 1);
  start(text);
  feed_numbers(41, 41, "stays");
  pass(1min);
  CHECK(sent() == Lines{"0 41"});
  CHECK(files_in("state/buffers/out").empty());
  CHECK(!logged("skipping"));
}

TEST_CASE_FIXTURE(BufferRig, "what is sent at a stop does not stay on disk") {
  start(config(""));
  feed_numbers(1, 1, "app", 2'000'000);
  stop();
  CHECK(sent() == Lines{"1"});
  CHECK(files_in("state/buffers/out").empty());
}

}  // namespace
}  // namespace lagline::test
