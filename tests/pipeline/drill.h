#pragma once

// A whole pipeline, from real files to the report, on an injected clock.

#include <random>

#include "formats/field_path.h"
#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {

using namespace std::chrono_literals;

constexpr std::string_view kFirstHop = "event_to_aggregator";
constexpr std::string_view kSecondHop = "aggregator_to_stream";
constexpr std::string_view kThirdHop = "stream_to_query";

/// Which plugin's records go to standard output, the one place that a drill can slow down.
enum class Printer { Nobody, Tail, Consumer };

struct Row {
  Instant start;
  Instant end;
  std::string status;
  std::string blame;
  std::string cause;
  std::string reason;
  int64_t waiting_ms;
};

inline std::string text_at(const Value& root, std::string_view path) {
  const Value* value = FieldPath(path).find(root);
  return value != nullptr ? to_text(*value) : "";
}

class Drill : public Rig {
 public:
  explicit Drill(uint64_t seed) : random_(seed) {
    disk = &memory_disk;
    window = between(2s, 10s) / 1s * 1s;
    threshold = between(1s, 8s) / 1ms * 1ms;
    clock.advance(between(0s, 1min));
    dir.write("app.log", "");
    dir.write("audit.log", "");
  }

  Duration between(Duration least, Duration most) { return least + Duration(random_() % (most - least).count()); }

  void begin(Printer printer = Printer::Nobody, std::string_view stream_options = "", std::string_view more = "") {
    const auto output = [&](Printer which) { return printer == which ? "stdout" : "null"; };
    start(fmt::format(
        R"(
      <stream logs>
        shards {}
      </stream>
      <source>
        @type tail
        path $DIR/*.log
        read_from_head true
        tag *
        <parse>
          @type json
        </parse>
      </source>
      <filter **.app.log>
        @type record_modifier
        <record>
          aggr ${{Time.now.iso8601(3)}}
        </record>
      </filter>
      <match **.app.log>
        @type stream
        stream logs
        partition_key user
        {}
      </match>
      <match **.audit.log>
        @type {}
      </match>
      <source>
        @type stream
        @id archiver
        stream logs
        tag archive
      </source>
      <match archive>
        @type {}
      </match>
      <source>
        @type latency
        stream logs
        window {}ms
        threshold {}ms
        {}
        <stamp event>
          key ts
        </stamp>
        <stamp aggregator>
          key aggr
        </stamp>
        {}
      </source>
      <match latency>
        @type {}
      </match>
    )",
        1 + random_() % 4, stream_options, output(Printer::Tail), output(Printer::Consumer), window / 1ms,
        threshold / 1ms, random_() % 2 == 0 ? "group_by service" : "", more, report_output));
  }

  /// Lets the application log for a while, in bursts of random size and at random times.
  void run(Duration time) {
    for (const Instant end = clock.now() + time; clock.now() < end;) {
      clock.advance(between(1ms, std::min(window, threshold) / 2));
      if (writing) write(1 + random_() % 12);
      settle();
    }
  }

  void write(uint64_t count) {
    std::string lines;
    for (uint64_t i = 0; i < count; ++i) {
      const Instant happened = clock.now() - application_delay - between(0s, threshold / 4);
      lines += fmt::format(R"({{"ts":"{}","service":"s{}","user":{}}})", to_iso8601(happened), i % 2, random_() % 99);
      lines += '\n';
    }
    dir.append(log_name, lines);
    dir.append("audit.log", "{}\n");
  }

  /// The next write to standard output takes `time`.
  void block_printing(Duration time, const std::function<void()>& at_the_end = {}) {
    bool done = false;
    while_printing = [&] {
      if (std::exchange(done, true)) return;
      run(time);
      if (at_the_end) at_the_end();
    };
    while (!done) run(1ms);
    while_printing = {};
  }

  /// Long enough for a stall to fill two windows.
  [[nodiscard]] Duration stall_time() const { return threshold + 4 * window; }

  std::vector<Row> rows() {
    for (const std::string& json : take_records()) {
      Arena arena;
      const Value row = parse_json(json, arena);
      rows_.push_back({at(text_at(row, "window_start")), at(text_at(row, "window_end")), text_at(row, "status"),
                       text_at(row, "blame"), text_at(row, "cause"), text_at(row, "reason"),
                       std::stoll("0" + text_at(row, "$.waiting.age_ms"))});
    }
    return rows_;
  }

  std::string status_at(std::string_view path) {
    Arena arena;
    return text_at(parse_json(status(), arena), path);
  }

  MemoryDisk memory_disk;
  Duration window;
  Duration threshold;
  Duration application_delay{0};
  bool writing = true;
  std::string log_name = "app.log";
  std::string report_output = "capture";

 private:
  std::mt19937_64 random_;
  std::vector<Row> rows_;
};

}  // namespace lagline::test
