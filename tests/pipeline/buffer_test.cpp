#include <algorithm>
#include <future>
#include <thread>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/figures.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/plugin/roster.h"
#include "pipeline/plugin/source.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// The far end of the output `remote`.
struct Peer {
  enum class Mood { Up, Down, Refusing };

  std::atomic<Mood> mood = Mood::Up;
  std::atomic<int> tries = 0;
  std::function<void(Chunk&)> on_send;
  Lines chunks;  // each as its label, and the field n of its records
  Lines ids;
  const Roster* roster = nullptr;
};
Peer* peer = nullptr;

struct Remote final : BufferedOutput {
  Parameter label;

  static void describe(Schema<Remote>& s) {
    s.option("label", &Remote::label);
    describe_buffer(s);
  }
  void configure(const Setup& setup) {
    peer->roster = &setup.roster();
    configure_buffer(setup, "");
  }
  void use_chunk_keys(const ChunkKeys& keys) override {
    filled = Placeholders(label, keys, Placeholders::Context::Text);
  }

  void encode(Batch& batch, std::string& out) const override {
    for (const Record& record : batch.records) append_text(out += ' ', *record.find("n"));
  }
  void send(Chunk& chunk) override {
    if (peer->on_send) peer->on_send(chunk);
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    peer->ids.push_back(chunk.id());
    ++peer->tries;
    if (peer->mood == Peer::Mood::Down) fail("the peer is down");
    if (peer->mood == Peer::Mood::Refusing) throw Unrecoverable("the peer says no");
    peer->chunks.emplace_back(trim(filled.fill(chunk.key(), chunk.id()) + encoded(chunk)));
  }

  Placeholders filled;
};
const Register<Remote> remote_registered{"remote"};

std::string config(std::string_view options, std::string_view keys = "", std::string_view more = "") {
  return fmt::format(
      "<source>\n@type feed\n</source>\n<match **>\n@type remote\n@id out\n{}\n"
      "<buffer {}>\nretry_randomize false\ntimekey_use_utc true\n{}\n</buffer>\n</match>\n",
      more, keys, options);
}

struct BufferRig : Rig {
  BufferRig() { peer = &far; }
  ~BufferRig() { crash(); }

  void feed_numbers(int first, int last, std::string_view tag = "app", size_t padding = 0) {
    Lines records;
    for (int n = first; n <= last; ++n) records.push_back(fmt::format(R"({{"n":{},"p":"{:{}}"}})", n, "", padding));
    feed(tag, records);
  }
  Lines sent() { return std::exchange(far.chunks, {}); }

  [[nodiscard]] const Source& sender() const {
    return std::ranges::find(far.roster->stations, Role::Sender, &Station::role)->source;
  }
  [[nodiscard]] std::optional<Backlog> backlog() const { return sender().backlog(clock.now()); }
  double waiting() { return metric({"lagline_buffer_records{"}); }
  double dropped(const std::string& reason = "") { return metric({"dropped_total", "\"out\"", reason}); }
  bool books_balance() {
    return metric({"records_in_total", "\"out\""}) == metric({"records_out_total", "\"out\""}) + waiting() + dropped();
  }
  bool logged(std::string_view text) {
    log += take_log();
    return log.find(text) != std::string::npos;
  }
  [[nodiscard]] Lines files_in(std::string_view folder) const { return disk->list(dir / folder); }

  Peer far;
  std::string log;
};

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
    CHECK(books_balance());
    pass(1s);
    CHECK(sent() == Lines{"1 2 3"});
    CHECK(!backlog());
    CHECK(books_balance());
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
  pass(-24h);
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
  CHECK(dynamic_cast<const BufferGauge&>(sender()).figures().timekeys == std::vector<int64_t>{1609459200, 1609462800});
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
  fails_with(config("", "", "<secondary>\n@type null\n<buffer>\n</buffer>\n</secondary>"), "no <buffer>");
  fails_with(config("", "", "<secondary>\n@type secondary_file\ndirectory ${tag}\n</secondary>"), "needs tag");
  const std::string twin = "<match a>\n@type null\n<buffer>\n</buffer>\n</match>\n";
  fails_with(twin + twin, "give each its own @id");
}

TEST_CASE_FIXTURE(BufferRig, "retries back off, keep their order and their id, and hurry on USR1") {
  start(config("flush_mode immediate\nretry_max_interval 5"));
  far.mood = Peer::Mood::Down;
  feed_numbers(1, 1);
  feed_numbers(2, 2);
  std::vector<int> seconds;
  for (int second = 1; second <= 18; ++second) {
    const int before = far.tries;
    pass(1s);
    if (far.tries > before) seconds.push_back(second);
  }
  CHECK(seconds == std::vector{1, 3, 7, 12, 17});
  CHECK(std::set(far.ids.begin(), far.ids.end()).size() == 1);
  CHECK(backlog()->failing);
  CHECK(backlog()->why == "the peer is down");
  CHECK(metric({"lagline_buffer_retries_total"}) == 6);
  const BufferFigures figures = dynamic_cast<const BufferGauge&>(sender()).figures();
  CHECK(figures.retry->steps == 6);
  CHECK(figures.retry->next_time == clock.now() + 4s);
  CHECK(figures.queue_length + figures.stage_length == 2);
  far.mood = Peer::Mood::Up;
  flush();
  CHECK(sent() == Lines{"1", "2"});
  CHECK(metric({"lagline_buffer_retrying"}) == 0);
}

TEST_CASE_FIXTURE(BufferRig, "at a retry limit the queue is set aside on disk") {
  std::string limit;
  SUBCASE("of times") { limit = "retry_max_times 2"; }
  SUBCASE("of time") { limit = "retry_timeout 3\n@type memory"; }
  start(config("flush_mode immediate\n" + limit));
  far.mood = Peer::Mood::Down;
  feed("a\"b", {R"({"n":1})"});
  feed_numbers(2, 3);
  pass(1s);
  CHECK(waiting() == 3);
  pass(2s);
  CHECK(dropped("retry_limit") == 3);
  CHECK(books_balance());
  CHECK(files_in("state/backup/out").size() == 2);
  const std::string path = "state/backup/out/" + far.ids.front() + ".jsonl";
  CHECK(dir.read(path) == "{\"time\":\"2021-01-01T00:00:00.000000000Z\",\"tag\":\"a\\\"b\",\"record\":{\"n\":1}}\n");
  CHECK(logged("is set aside in $DIR/" + path));
}

TEST_CASE_FIXTURE(BufferRig, "retry_forever outlasts the limits") {
  start(config("flush_mode immediate\nretry_forever true\nretry_max_times 1"));
  far.mood = Peer::Mood::Down;
  feed_numbers(1, 1);
  for (int i = 0; i < 20; ++i) pass(1000h);
  CHECK(far.tries == 21);
  CHECK(waiting() == 1);
}

TEST_CASE_FIXTURE(BufferRig, "a secondary takes over at its threshold, and takes refused chunks at once") {
  start(config("flush_mode immediate\nretry_timeout 100\nretry_type periodic\nretry_wait 30", "",
               "<secondary>\n@type capture\n</secondary>"));
  far.mood = Peer::Mood::Down;
  feed("app", {R"({"n":1})"});
  for (const Duration step : {30s, 30s, 19s}) pass(step);
  CHECK(take_records().empty());
  pass(1s);
  CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z app {"n":1})"});
  far.mood = Peer::Mood::Refusing;
  feed("app", {R"({"n":2})"});
  CHECK(take_records() == Lines{R"({"n":2})"});
  CHECK(dropped("secondary") == 2);
  CHECK(metric({"records_out_total", "capture"}) == 2);
  CHECK(books_balance());
}

TEST_CASE_FIXTURE(BufferRig, "a refused chunk goes to secondary_file, else is set aside, else is counted") {
  far.mood = Peer::Mood::Refusing;
  const auto refuse_one = [&](const std::string& options, const std::string& directory) {
    start(config("flush_mode immediate\n" + options, "tag",
                 "<secondary>\n@type secondary_file\ndirectory " + directory + "\n</secondary>"));
    feed("app", {R"({"n":1})"});
  };
  CHECK(errors_in("<match>\n@type secondary_file\ndirectory d\n</match>").ends_with("use file here"));
  refuse_one("", "$DIR/${tag}");
  CHECK(dir.read("app/dump.bin.0").ends_with("\tapp\t{\"n\":1}\n"));
  refuse_one("disable_chunk_backup true", "$DIR/app/dump.bin.0/in-a-file");
  CHECK(dropped("unrecoverable") == 1);
  CHECK(files_in("state/backup/out").empty());
  refuse_one("", "$DIR/app/dump.bin.0/in-a-file");
  CHECK(files_in("state/backup/out").size() == 1);
}

TEST_CASE_FIXTURE(BufferRig, "a full buffer is flushed at once, whatever its mode") {
  for (const std::string action : {"throw_exception", "block", "drop_oldest_chunk"}) {
    start(config("flush_mode lazy\ntotal_limit_size 1k\nchunk_limit_size 1m\noverflow_action " + action));
    for (int n = 1; n <= 20; ++n) {
      feed_numbers(n, n, "app", 200);
      CHECK(metric({"lagline_buffer_bytes"}) <= 1024);
    }
    CHECK(sent().size() == 5);
    CHECK(dropped() == 0);
  }
}

TEST_CASE_FIXTURE(BufferRig, "drop_oldest_chunk counts what it drops, which stays dropped") {
  const std::string text = config("total_limit_size 1k\nchunk_limit_records 1\noverflow_action drop_oldest_chunk");
  start(text);
  far.mood = Peer::Mood::Down;
  for (int n = 1; n <= 7; ++n) feed_numbers(n, n, "app", 200);
  CHECK(dropped("overflow") == 3);
  CHECK(books_balance());
  far.mood = Peer::Mood::Up;
  start(text);
  CHECK(sent() == Lines{"4", "5", "6", "7"});
}

TEST_CASE_FIXTURE(BufferRig, "a full buffer holds its source, in the output's name, until there is room") {
  start(config("total_limit_size 1k"));
  far.mood = Peer::Mood::Down;
  feed_numbers(1, 1, "app", 600);
  auto feeding = std::async(std::launch::async, [&] { feed_numbers(2, 2, "app", 600); });
  const Station& source = *std::ranges::find(far.roster->stations, Role::Intake, &Station::role);
  while (metric({"buffer_full"}) == 0) std::this_thread::sleep_for(1ms);
  CHECK(source.hold()->output == "out");
  CHECK(backlog()->records == 1);
  far.mood = Peer::Mood::Up;
  clock.advance(1s);
  feeding.get();
  flush();
  CHECK(sent() == Lines{"1", "2"});
}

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
  CHECK(books_balance());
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
  CHECK(books_balance());
  pass(1min);
  CHECK(sent() == Lines{"x 1 3 4", "y 2"});
}

TEST_CASE_FIXTURE(BufferRig, "a memory buffer that cannot be sent outlives a reload and a stop") {
  far.mood = Peer::Mood::Down;
  start(config("@type memory"));
  feed_numbers(1, 2);
  reload(config("@type memory", "tag", "label ${tag}"));
  CHECK(waiting() == 2);
  CHECK(books_balance());
  stop();
  CHECK(logged("2 unsent records of the memory buffer are kept on disk"));
  far.mood = Peer::Mood::Up;
  start("");
  CHECK(logged("holds 2 unsent records, and no output owns it"));
  start(config("@type memory"));
  flush();
  CHECK(sent() == Lines{"1 2"});
}

TEST_CASE_FIXTURE(BufferRig, "a memory buffer that is lost says so") {
  MemoryDisk memory;
  disk = &memory;
  far.mood = Peer::Mood::Down;
  start(config("@type memory"));
  feed_numbers(1, 3);
  memory.changes_until_failure = 0;
  CHECK(error_of([&] { stop(); }) == "the disk has failed");
  CHECK(dropped("lost_at_shutdown") == 3);
  crash();
}

TEST_CASE_FIXTURE(BufferRig, "a buffer that no output owns is reported, with the @id that sends it") {
  start("<source>\n@type feed\n</source>\n<match a>\n@type stdout\n<buffer>\n@type file\n</buffer>\n</match>");
  feed_numbers(1, 2, "a");
  start("");
  const std::string name = files_in("state/buffers").at(0);
  CHECK(logged("holds 2 unsent records, and no output owns it; an output with @id " + name + " would send them"));
  start("<match b>\n@type remote\n@id " + name + "\n</match>");
  flush();
  CHECK(sent() == Lines{"1 2"});
  log.clear();
  start("");
  CHECK(!logged("unsent"));
}

std::string to_file(std::string_view pattern, std::string_view options) {
  return fmt::format("<match {}>\n@type file\nappend true\nformat json\n{}\n</match>\n", pattern, options);
}

TEST_CASE_FIXTURE(BufferRig, "a file's records outlast a new pattern, a new @id and then a new path") {
  start(kFeed + to_file("a", "path $DIR/x"));
  feed("a", {R"({"n":1})"});
  reload(kFeed + to_file("a b", "path $DIR/x"));
  feed("b", {R"({"n":2})"});
  reload(kFeed + to_file("a b", "@id out\npath $DIR/x"));
  CHECK(waiting() == 2);
  CHECK(books_balance());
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
  const std::string options = "@id out\nadd_path_suffix false\n<buffer a,b>\nflush_mode immediate\n</buffer>\npath ";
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

TEST_CASE_FIXTURE(BufferRig, "chunks that fluentd has left are reported while the config loads") {
  const std::string id = "5b8e1d0c7a3f49e2b6d1c0a9f8e7d6c5";
  for (const std::string& name : {"old/buffer.b" + id + ".log", "old/worker1/buffer.q" + id + ".log",
                                  "x.q" + id + ".buf", "state/worker0/out/buffer/buffer.b" + id + ".log"}) {
    dir.write(name, "12345");
    dir.write(name + ".meta", "meta");
  }
  CHECK(errors_in(config("path $DIR/old")) == "no error");
  CHECK(logged("fluentd has left 2 unsent chunks (10 B) at $DIR/old,"));
  CHECK(logged("fluentd has left 1 unsent chunk (5 B) at $DIR/state/worker0/out/buffer,"));
  CHECK(errors_in(config("path $DIR/x.*.buf")) == "no error");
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

TEST_CASE_FIXTURE(BufferRig, "--once sends everything, on several threads, or fails and keeps it") {
  const auto once = [&](const std::string& options) {
    std::string text = config(options);
    text.replace(text.find("feed"), 4,
                 "tail\npath $DIR/in.log\nread_from_head true\ntag a\n<parse>\n@type json\n</parse>");
    return error_of([&] { run_once(text); });
  };
  dir.write("in.log", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
  far.mood = Peer::Mood::Down;
  CHECK(once("@type memory") == "out cannot deliver 3 records, which stay in its buffer: the peer is down");
  far.mood = Peer::Mood::Up;
  CHECK(once("flush_thread_count 3\nchunk_limit_records 1") == "no error");
  std::ranges::sort(far.chunks);
  CHECK(sent() == Lines{"1", "2", "3"});
}

TEST_CASE_FIXTURE(BufferRig, "the backlog can be read during a send") {
  start(config("flush_mode immediate"));
  std::optional<Backlog> seen;
  far.on_send = [&](Chunk& chunk) {
    CHECK(chunk.record_count() == 2);
    seen = backlog();
    clock.advance(21s);
  };
  feed_numbers(1, 2);
  CHECK(seen->why == "its send has not finished");
  CHECK(logged("sending a chunk took 21.0 s"));
}

/// Tails numbered lines into `match` while the peer, the disk, the power and the config come and go. Returns how many
/// lines there were.
int run_through_faults(BufferRig& rig, MemoryDisk& disk, uint64_t seed, const std::string& match,
                       const std::string& more = "") {
  std::mt19937_64 random(seed);
  rig.disk = &disk;
  const auto start = [&] {
    const Lines keys{"", "k", "k", "tag,k"};
    rig.start(fmt::format(
        "<source>\n@type tail\npath $DIR/in.log\nread_from_head true\ntag a\n<parse>\n@type json\n</parse>\n</source>\n"
        "<match a>\n@id out\n{}\n<buffer {}>\nflush_interval 5\nchunk_limit_records 6\nretry_max_interval 2\n"
        "total_limit_size 600k\nflush_thread_count 2\n</buffer>\n</match>\n{}",
        match, keys[random() % keys.size()], more));
  };
  int lines = 0;
  rig.dir.write("in.log", "");
  start();
  for (int step = 0; step < 80; ++step) {
    for (uint64_t i = random() % 4; i > 0; --i) {
      rig.dir.append("in.log", fmt::format("{{\"n\":{},\"k\":{},\"p\":\"{:2000}\"}}\n", lines++, random() % 3, ""));
    }
    if (random() % 6 == 0) rig.far.mood = random() % 2 == 0 ? Peer::Mood::Up : Peer::Mood::Down;
    const uint64_t fault = random() % 12;
    if (fault < 2) disk.changes_until_power_cut = static_cast<int64_t>(random() % 8);
    if (fault == 2) disk.changes_until_failure = static_cast<int64_t>(random() % 8);
    bool has_power = true;
    try {
      rig.pass(std::chrono::seconds(1 + random() % 4));
      if (fault == 0) start();
    } catch (const MemoryDisk::PowerCut&) {
      has_power = false;
    }
    disk.changes_until_failure = disk.changes_until_power_cut = INT64_MAX;
    if (has_power && fault != 3) continue;
    rig.crash();
    if (!has_power) disk.cut_power(random);
    start();
  }
  rig.far.mood = Peer::Mood::Up;
  for (int i = 0; i < 4; ++i) rig.pass(1min);
  CHECK(rig.waiting() == 0);
  CHECK(rig.dropped() == 0);
  CHECK(rig.files_in("state/buffers/out").empty());
  CHECK(!rig.logged("damaged"));
  rig.crash();
  return lines;
}

TEST_CASE("through crashes, power cuts and changed configs, every record is sent at least once") {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    MemoryDisk disk;
    BufferRig rig;
    const int lines = run_through_faults(rig, disk, seed, "@type remote");
    std::set<std::string_view> arrived;
    for (const std::string& chunk : rig.far.chunks) {
      for (const std::string_view number : split(chunk, ' ')) arrived.insert(number);
    }
    CHECK(arrived.size() == lines);
  }
}

TEST_CASE("through the same, every record reaches a stream exactly once") {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    MemoryDisk disk;
    BufferRig rig;
    const int lines = run_through_faults(rig, disk, seed, "@type stream\nstream s", "<stream s>\n</stream>\n");
    rig.start(
        "<stream s>\n</stream>\n<source>\n@type stream\nstream s\ntag t\n</source>\n<match **>\n@type "
        "capture\n</match>");
    const Lines records = rig.take_records();
    CHECK(records.size() == lines);
    CHECK(std::set(records.begin(), records.end()).size() == lines);
  }
}

}  // namespace
}  // namespace lagline::test
