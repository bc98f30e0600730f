// When incidents open and close on one daemon, and what its complete_until says.

#include "formats/time/iso8601.h"
#include "pipeline/status/subject_details.h"
#include "tests/pipeline/path_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

const std::string kAnnouncing = R"(
  <source>
    @type incidents
    @label @NEWS
  </source>
  <label @NEWS>
    <filter>
      @type record_modifier
      whitelist_keys event,id,status
    </filter>
    <match>
      @type capture
    </match>
  </label>
)";

TEST_CASE_FIXTURE(PathRig, "an outage is one incident through a reload, a stop and a crash, and is announced once") {
  const std::string text = config("flush_interval 5\nretry_max_interval 4") + kAnnouncing;
  start(text);
  far.status = Peer::Status::Down;
  feed_numbers(1, 3);
  const Instant due = clock.now() + 5s;
  wait(35s);
  CHECK(open_incidents() == Lines{});
  CHECK(field("$.outputs[0].status") != "ok");
  wait(2s);
  const Lines outage{"1 out stalled destination_down"};
  CHECK(open_incidents() == outage);
  CHECK(field("$.incidents[0].since") == to_iso8601(due));
  CHECK(take_records() == Lines{R"({"event":"opened","id":1,"status":"stalled"})"});

  reload(text);
  CHECK(open_incidents() == outage);
  stop();
  start(text);
  crash();
  start(text);
  wait(40s);
  CHECK(open_incidents() == outage);
  CHECK(incompleteness() >= 77s);

  far.status = Peer::Status::Up;
  wait(6s);
  CHECK(open_incidents() == Lines{});
  CHECK(field("$.incidents[0].ending") == "recovered");
  CHECK(take_records() == Lines{R"({"event":"closed","id":1,"status":"stalled"})"});
  CHECK(incompleteness() <= 2s);
}

TEST_CASE_FIXTURE(PathRig, "an incident is forgotten with the output that it was about") {
  start(config("flush_mode immediate"));
  far.status = Peer::Status::Refusing;
  feed_numbers(1, 3);
  wait(11s);
  CHECK(open_incidents() == Lines{"1 out dropping unrecoverable"});
  wait(10min);
  CHECK(open_incidents().size() == 1);
  reload(kFeed + "<match>\n@type null\n</match>");
  CHECK(open_incidents() == Lines{});
  CHECK(field("$.incidents[0].ending") == "forgotten");
}

TEST_CASE_FIXTURE(PathRig, "a chunk that waits for its time slot is not late, but holds complete_until back") {
  start(config("timekey 1h\ntimekey_wait 10m", "time"));
  wait(2s);
  feed_numbers(1, 1);
  for (int minute = 1; minute <= 69; ++minute) pass(1min);
  CHECK(incompleteness() == 69min);
  wait(1min);
  CHECK(sent().size() == 1);
  CHECK(field("incidents") == "[]");
}

TEST_CASE_FIXTURE(PathRig, "when all is well, complete_until is within two flush intervals, and the hops add up") {
  for (const int seconds : {1, 5, 60}) {
    start(config(fmt::format("flush_interval {}", seconds)));
    wait(2s);
    wait(130s, [&] {
      feed_numbers(1, 40);
      CHECK(incompleteness() <= seconds * 2s);
    });
    CHECK(field("$.outputs[0].hops.event_to_read.max_ms") == "0");
    CHECK(field("$.outputs[0].hops.read_to_delivery.max_ms") == std::to_string(seconds * 1000));
    CHECK(field("$.outputs[0].total.max_ms") == std::to_string(seconds * 1000));
    flush();
  }
}

TEST_CASE_FIXTURE(PathRig,
                  "complete_until waits for records in a filter, in a buffer before a stream, and in the stream") {
  start(kFeed + R"(
    <stream s>
    </stream>
    <filter in>
      @type joiner
    </filter>
    <match in>
      @type stream
      stream s
      <buffer>
        flush_interval 20s
      </buffer>
    </match>
    <source>
      @type stream
      stream s
      tag out
    </source>
    <match out>
      @type stdout
    </match>
  )");
  wait(5s);
  const Instant read = clock.now();
  feed("in", {R"({"n":1,"more":true})"});
  const auto check_both = [&] { CHECK(clock.now() - incompleteness(1) <= read); };
  while_printing = [&] {
    while_printing = {};
    wait(20s, check_both);
  };
  wait(79s, check_both);
  wait(2s);
  CHECK(split_lines(take_printed()).size() == 1);
  wait(4s);
  CHECK(incompleteness(1) <= 4s);
  CHECK(field("$.outputs[1].hops.read_to_delivery.max_ms") == "100000");
}

TEST_CASE_FIXTURE(PathRig,
                  "after the clock is set back, complete_until is unknown until the earlier records have left") {
  start(config("flush_interval 5\nretry_max_interval 4"));
  far.status = Peer::Status::Down;
  feed_numbers(1, 3);
  wait(10s);
  clock.set(clock.now() - 2h);
  wait(20s, [&] {
    CHECK(field("$.outputs[0].complete_until") == "");
    feed_numbers(4, 4);
  });
  reload(config("flush_interval 5\nretry_max_interval 4"));
  CHECK(field("$.outputs[0].complete_until") == "");
  far.status = Peer::Status::Up;
  wait(12s);
  CHECK(incompleteness() <= 2s);
}

TEST_CASE_FIXTURE(PathRig, "complete_until stays before lines that were written during a stop until they arrive") {
  const std::string text = R"(
    <source>
      @type tail
      path $DIR/app.log
      tag app
      format json
    </source>
    <match app>
      @type remote
      <buffer>
        flush_interval 20s
      </buffer>
    </match>
  )";
  dir.write("app.log", "");
  start(text);
  wait(5s);
  stop();
  dir.append("app.log", "{\"n\":1}\n");
  clock.advance(1h);
  start(text);
  wait(19s);
  CHECK(incompleteness() > 1h);
  wait(2s);
  CHECK(incompleteness() <= 2s);
}

TEST_CASE_FIXTURE(PathRig, "a clock that steps forward makes no chunk overdue") {
  start(config("flush_interval 20\nretry_max_interval 4"));
  feed_numbers(1, 3);
  wait(2s);
  far.status = Peer::Status::Down;
  clock.set(clock.now() + 10min);
  wait(20s);
  CHECK(field("incidents") == "[]");
}

TEST_CASE_FIXTURE(PathRig, "event times that a filter parses are judged too") {
  dir.write("app.log", "");
  start(R"(
    <source>
      @type tail
      path $DIR/app.log
      tag app
      format none
    </source>
    <filter app>
      @type parser
      key_name message
      format json
    </filter>
    <match app>
      @type null
    </match>
  )");
  wait(11s, [&] { dir.append("app.log", fmt::format("{{\"time\":\"{}\"}}\n", to_iso8601(clock.now() - 5min))); });
  CHECK(open_incidents() == Lines{"1 tail late "});
}

TEST_CASE_FIXTURE(PathRig, "one bad line after many good ones is no incident, and a steady share of them is") {
  dir.write("app.log", "");
  start(R"(
    <source>
      @type tail
      path $DIR/app.log
      tag app
      format json
    </source>
    <match app>
      @type null
    </match>
  )");
  const auto write = [&](int good, int bad) {
    std::string lines;
    for (int i = 0; i < good + bad; ++i) lines += i < good ? "{}\n" : "oops\n";
    dir.append("app.log", lines);
  };
  wait(20s, [&] { write(50, 0); });
  wait(10s);
  write(1, 1);
  wait(20s);
  CHECK(field("incidents") == "[]");
  wait(30s, [&] { write(19, 1); });
  CHECK(open_incidents() == Lines{"1 tail dropping unmatched_line"});
  wait(20s, [&] { write(20, 0); });
  CHECK(open_incidents() == Lines{});
}

/// A report by service, on records whose tag says whether they pass a buffer that is never due.
struct Services : PathRig {
  explicit Services(std::string_view options = "") {
    text = kFeed + fmt::format(R"(
      <stream s>
      </stream>
      <match held>
        @type stream
        stream s
        <buffer>
          flush_interval 1d
        </buffer>
      </match>
      <match direct>
        @type stream
        stream s
      </match>
      <source>
        @type latency
        stream s
        group_by service
        {}
        <stamp event>
          key ts
        </stamp>
      </source>
      <match latency>
        @type null
      </match>
    )",
                               options);
    start(text);
    wait(10min);
  }

  void log(std::string_view tag, std::string_view service, Duration delay = 0s) {
    feed(tag, Lines(3, fmt::format(R"({{"service":"{}","ts":"{}"}})", service, to_iso8601(clock.now() - delay))));
  }

  std::string text;
};

TEST_CASE_FIXTURE(Services, "a stall stands by itself until it is known whose records wait") {
  log("direct", "quiet");
  log("held", "cart");
  const auto others = [&] {
    log("direct", "search");
    log("direct", "mail", 8s);
  };
  wait(30s, others);
  CHECK(open_incidents() == Lines{"2 latency stalled ", "1 mail late "});
  CHECK(field("$.monitors[0].group_counts.idle") == "1");

  flush();
  log("held", "cart");
  wait(30s, others);
  CHECK(open_incidents() == Lines{"4 cart stalled ", "1 mail late ", "3 cart late "});
  CHECK(field("$.monitors[0].group_counts.stalled") == "1");
}

TEST_CASE_FIXTURE(Services, "late bursts are one incident, which outlasts a restart with the group's windows") {
  for (int burst = 0; burst < 3; ++burst) {
    log("direct", "cart", 40s);
    wait(1min);
    CHECK(open_incidents() == Lines{"1 cart late "});
  }
  stop();
  clock.advance(3s);
  start(text);
  CHECK(open_incidents() == Lines{"1 cart late "});
  log("direct", "cart", 40s);
  wait(10s);
  CHECK(field("$.monitors[0].groups[0].status") == "late");
  const std::string history = *history_json({Subject::Kind::Group, "cart", "latency"}, components(), clock.now());
  Arena arena;
  CHECK(member(parse_json(history, arena), "points").items().size() == 4);
  CHECK(open_incidents() == Lines{"1 cart late "});
  log("direct", "cart");
  wait(10s);
  CHECK(open_incidents() == Lines{});
}

TEST_CASE_FIXTURE(Services, "records that a sender held while it was away are not blamed on their application") {
  components().downtime.note_absence({clock.now() - 20s, clock.now(), "web-1"});
  log("direct", "cart", 15s);
  log("direct", "mail", 90s);
  wait(10s);
  CHECK(open_incidents() == Lines{"1 mail late ", "2 cart late sender_away"});
  wait(10s);
  CHECK(open_incidents() == Lines{"1 mail late "});
}

TEST_CASE("a group that misses expect_every is silent until it logs again or is forgotten") {
  Services rig("expect_every 1m");
  rig.log("direct", "cart");
  rig.log("direct", "mail");
  rig.wait(30min);
  CHECK(rig.open_incidents() == Lines{"2 cart silent ", "3 mail silent "});
  rig.log("direct", "cart");
  CHECK(rig.monitor().forget("mail"));
  CHECK(!rig.monitor().forget("nobody"));
  rig.wait(30s);
  CHECK(rig.open_incidents() == Lines{});
}

TEST_CASE_FIXTURE(PathRig, "a report without stamps goes by the records' trails, also after a restart") {
  dir.write("app.log", "");
  const std::string text = R"(
    <stream s>
    </stream>
    <source>
      @type tail
      path $DIR/app.log
      tag app
      format json
    </source>
    <match app>
      @type stream
      stream s
      <buffer>
        flush_interval 4s
      </buffer>
    </match>
    <source>
      @type latency
      stream s
      threshold 8s
    </source>
    <match latency>
      @type null
    </match>
  )";
  start(text);
  dir.append("app.log", fmt::format("{{\"time\":\"{}\"}}\n", to_iso8601(clock.now() - 700ms)));
  wait(1s);
  crash();
  start(text);
  wait(10s);
  CHECK(field("$.monitors[0].groups[0].hops.event_to_read.max_ms") == "1700");
  CHECK(field("$.monitors[0].groups[0].hops.received_to_stream.max_ms") == "4000");

  dir.append("app.log", "{\"tiem\":1}\n");
  wait(10s);
  CHECK(open_incidents() == Lines{"1 latency unmeasured "});
}

}  // namespace
}  // namespace lagline::test
