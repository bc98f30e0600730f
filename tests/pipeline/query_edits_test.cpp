// Queries that are edited, or whose clock is set back, while they have open windows.

#include <filesystem>
#include <random>

#include "formats/json.h"
#include "formats/time/iso8601.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

std::string tumbling_pump(std::string_view name, int seconds, std::string_view from = "S",
                          std::string_view where = "TRUE") {
  return fmt::format(
      R"(CREATE PUMP P{0} AS INSERT INTO {0} SELECT STREAM SUM(N) AS N FROM {2} WHERE {3}
         GROUP BY STEP({2}.ROWTIME BY INTERVAL '{1}' SECOND(4));)",
      name, seconds, from, where);
}

std::string stagger_pump(std::string_view name, int seconds, std::string_view where = "TRUE") {
  return fmt::format(
      R"(CREATE PUMP P{0} AS INSERT INTO {0} SELECT STREAM K, SUM(N) AS N FROM S WHERE {2}
         WINDOWED BY STAGGER (PARTITION BY K RANGE INTERVAL '{1}' SECOND);)",
      name, seconds, where);
}

std::string sliding_pump(std::string_view name, std::string_view frame, std::string_view where = "TRUE") {
  return fmt::format("CREATE PUMP P{0} AS INSERT INTO {0} SELECT STREAM SUM(N) OVER ({1}) AS N FROM S WHERE {2};", name,
                     frame, where);
}

// Its state is too large to be saved at each commit, so that a crash leaves steps behind.
constexpr std::string_view kBallast =
    R"(CREATE PUMP BALLAST AS INSERT INTO BALLAST SELECT STREAM COUNT(DISTINCT PAD) AS N
                                         FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '1' DAY);)";

enum class Restart { Stop, Crash, CrashWithSteps };
constexpr std::array kRestarts{Restart::Stop, Restart::Crash, Restart::CrashWithSteps};

struct EditedQuery : Rig {
  explicit EditedQuery(Restart chosen) : how(chosen) {}

  void begin(std::string_view pumps) {
    launch(pumps);
    if (how != Restart::CrashWithSteps) return;
    for (const char letter : {'a', 'b'}) {
      feed("in", {fmt::format(R"({{"n":0,"k":"ballast","host":"ballast","pad":"{}"}})", std::string(60'000, letter))});
    }
    stop();
    launch(pumps);
  }

  void edit(std::string_view pumps) {
    how == Restart::Stop ? stop() : crash();
    launch(pumps);
  }

  void launch(std::string_view pumps) {
    dir.write("q.sql", fmt::format("CREATE STREAM S ({}, PAD VARCHAR(60000)); {} {}", columns, pumps, kBallast));
    start(fmt::format(R"(
      <stream s>
      </stream>
      <source>
        @type feed
      </source>
      <source>
        @type stream_sql
        @id query
        stream s
        files q.sql
        {}
      </source>
      <source>
        @type latency
        stream s
        {}
      </source>
      <match in>
        @type stream
        stream s
      </match>
      <match **>
        @type capture
      </match>)",
                      sql_options, report_options));
  }

  /// One record in each of so many seconds.
  void run(int seconds) {
    for (; seconds > 0; --seconds, ++fed) {
      feed("in", {fmt::format(R"({{"n":1,"k":"{}","host":"h"}})", "aab"[fed % 3])});
      pass(1s);
    }
  }

  /// The values of a field in all the rows so far with that tag, apart from those that count nothing.
  std::vector<int64_t> counts(const std::string& tag, std::string_view field = "N") {
    for (std::string& event : take_events()) events.push_back(std::move(event));
    std::vector<int64_t> found;
    for (const std::string& event : events) {
      Arena arena;
      if (event.find(' ' + tag + " {") == std::string::npos) continue;
      const Value count = member(parse_json(event.substr(event.find('{')), arena), field);
      if (count.is_integer() && count.as_integer() > 0) found.push_back(count.as_integer());
    }
    return found;
  }

  int64_t total(const std::string& tag, std::string_view field = "N") {
    int64_t sum = 0;
    for (const int64_t count : counts(tag, field)) sum += count;
    return sum;
  }

  const Restart how;
  std::string columns = "K VARCHAR(8), N INTEGER";
  std::string sql_options;
  std::string report_options;
  int fed = 0;
  Lines events;
};

using Counts = std::vector<int64_t>;

void with_each_restart(const std::function<void(EditedQuery&)>& test) {
  for (const Restart how : kRestarts) {
    CAPTURE(static_cast<int>(how));
    EditedQuery rig(how);
    test(rig);
  }
}

TEST_CASE("a constant in one pump changes, and every pump counts each record once") {
  with_each_restart([](EditedQuery& rig) {
    const std::string others = tumbling_pump("B", 10) + sliding_pump("R", "ROWS UNBOUNDED PRECEDING");
    rig.begin(tumbling_pump("A", 60, "S", "N < 5") + others);
    rig.run(25);
    rig.take_log();
    rig.edit(tumbling_pump("A", 60, "S", "N < 6") + others);
    const std::string log = rig.take_log();
    CHECK(log.find("the pump PA has changed") != std::string::npos);
    CHECK(log.find("the pump PB") == std::string::npos);
    rig.run(10);
    rig.pass(60s);
    CHECK(rig.counts("sql.A") == Counts{35});
    CHECK(rig.counts("sql.B") == Counts{10, 10, 10, 5});
    CHECK(rig.counts("sql.R").size() == 35);
    CHECK(rig.counts("sql.R").back() == 35);
  });
}

TEST_CASE("pumps keep their state when others come and go, and when they are moved or renamed") {
  with_each_restart([](EditedQuery& rig) {
    rig.begin(tumbling_pump("GONE", 10) + sliding_pump("R", "ROWS UNBOUNDED PRECEDING") + tumbling_pump("B", 60));
    rig.run(15);
    rig.take_log();
    rig.columns = "EXTRA DOUBLE, N INTEGER, K VARCHAR(16)";
    rig.sql_options = "tag new";
    rig.edit(tumbling_pump("B", 60) + "-- a comment\n" + sliding_pump("RENAMED", "ROWS UNBOUNDED PRECEDING") +
             stagger_pump("ADDED", 5));
    CHECK(rig.take_log().find("has changed") == std::string::npos);
    rig.run(1);
    rig.pass(60s);
    CHECK(rig.counts("new.B") == Counts{16});
    CHECK(rig.counts("new.RENAMED") == Counts{16});
  });
}

TEST_CASE("a changed filter applies to all of the open window, and to no closed one") {
  with_each_restart([](EditedQuery& rig) {
    rig.begin(tumbling_pump("A", 10, "S", "N > 1"));
    rig.run(25);
    rig.edit(tumbling_pump("A", 10, "S", "N > 0"));
    rig.pass(10s);
    CHECK(rig.counts("sql.A") == Counts{5});
  });
}

TEST_CASE("a window that gets longer or shorter counts just the records that the old one had not") {
  with_each_restart([](EditedQuery& rig) {
    rig.begin(tumbling_pump("A", 10) + tumbling_pump("B", 60));
    rig.run(25);
    rig.edit(tumbling_pump("A", 60) + tumbling_pump("B", 10));
    CHECK(rig.counts("sql.B") == Counts{10, 10});
    rig.run(2);
    rig.edit(tumbling_pump("A", 60, "S", "N > 0") + tumbling_pump("B", 10));
    rig.pass(60s);
    CHECK(rig.counts("sql.A") == Counts{10, 10, 7});
    CHECK(rig.counts("sql.B") == Counts{10, 10, 7});
  });
}

TEST_CASE("a changed sliding frame is full at once, and repeats no row") {
  with_each_restart([](EditedQuery& rig) {
    rig.begin(sliding_pump("A", "RANGE INTERVAL '5' SECOND PRECEDING"));
    rig.run(20);
    rig.edit(sliding_pump("A", "RANGE INTERVAL '5' SECOND PRECEDING", "N > 0"));
    rig.run(1);
    CHECK(rig.counts("sql.A").size() == 21);
    CHECK(rig.counts("sql.A").back() == 6);
  });
}

TEST_CASE("a changed stagger window keeps each key's phase") {
  with_each_restart([](EditedQuery& rig) {
    rig.begin(stagger_pump("A", 7) + stagger_pump("B", 7));
    rig.run(24);
    rig.edit(stagger_pump("A", 7, "N >= 0") + stagger_pump("B", 7));
    rig.run(9);
    rig.pass(10s);
    CHECK(rig.counts("sql.A") == rig.counts("sql.B"));
    CHECK(rig.total("sql.A") == 33);
  });
}

TEST_CASE("a changed pump is rebuilt from the very rows of the stagger window that it reads") {
  with_each_restart([](EditedQuery& rig) {
    rig.begin(stagger_pump("A", 7) + tumbling_pump("B", 20, "A") + tumbling_pump("C", 20, "A"));
    rig.run(55);
    rig.edit(stagger_pump("A", 7) + tumbling_pump("B", 20, "A", "N >= 0") + tumbling_pump("C", 20, "A"));
    rig.pass(20s);
    rig.pass(20s);
    CHECK(rig.counts("sql.B") == rig.counts("sql.C"));
    CHECK(rig.total("sql.B") == 55);
  });
}

TEST_CASE("through random edits of a chain of pumps, each of them counts every record once") {
  std::mt19937 random(14);
  with_each_restart([&](EditedQuery& rig) {
    const auto any_pump = [&](std::string_view name, std::string_view from) {
      constexpr std::array kLengths{2, 5, 7, 20};
      const int length = kLengths[random() % kLengths.size()];
      return tumbling_pump(name, length, from, fmt::format("N > -{}", random() % 2 + 1));
    };
    std::array pumps{any_pump("A", "S"), any_pump("B", "A"), any_pump("C", "B")};
    rig.sql_options = "outputs A, B, C";
    rig.begin(pumps[0] + pumps[1] + pumps[2]);
    for (int round = 0; round < 25; ++round) {
      rig.run(static_cast<int>(random() % 9) + 1);
      for (size_t i = 0; i < pumps.size(); ++i) {
        if (random() % 3 == 0) pumps[i] = any_pump(std::string(1, "ABC"[i]), std::string(1, "SAB"[i]));
      }
      rig.edit(pumps[2] + pumps[0] + pumps[1]);
    }
    for (int i = 0; i < 4; ++i) rig.pass(20s);
    for (const char* tag : {"sql.A", "sql.B", "sql.C"}) CHECK_MESSAGE(rig.total(tag) == rig.fed, std::string(tag));
  });
}

TEST_CASE("rows that wait for another pump into their stream outlast its removal") {
  EditedQuery rig(Restart::Stop);
  const std::string prompt = "CREATE PUMP P AS INSERT INTO A SELECT STREAM N FROM S;";
  rig.begin(prompt + R"(CREATE PUMP LAGGING AS INSERT INTO A (ROWTIME, N)
                        SELECT STREAM S.ROWTIME - INTERVAL '1' HOUR, 0 FROM S;)");
  rig.run(5);
  CHECK(rig.counts("sql.A").empty());
  rig.edit(prompt);
  CHECK(rig.counts("sql.A") == Counts(5, 1));
}

TEST_CASE("a window of many marks is rebuilt from its own start") {
  EditedQuery rig(Restart::Stop);
  rig.begin(tumbling_pump("A", 100) + tumbling_pump("B", 3600));
  rig.run(390);
  rig.edit(tumbling_pump("A", 100, "S", "N > 0") + tumbling_pump("B", 3600, "S", "N > 0"));
  rig.pass(1h);
  CHECK(rig.counts("sql.A") == Counts{100, 100, 100, 90});
  CHECK(rig.counts("sql.B") == Counts{390});
}

TEST_CASE("a report whose options change counts each record once, and makes none late") {
  for (const char* options : {"group_by host", "window 60s", "window 2s", "<stamp event>\n</stamp>"}) {
    CAPTURE(std::string(options));
    with_each_restart([&](EditedQuery& rig) {
      rig.begin("");
      rig.run(28);
      rig.report_options = options;
      rig.edit("");
      rig.run(3);
      rig.pass(60s);
      CHECK(rig.total("latency", "count") == (rig.how == Restart::CrashWithSteps ? 33 : 31));
      CHECK(rig.total("latency", "late") == 0);
    });
  }
}

TEST_CASE("sliding and stagger windows move with a clock that goes back for good") {
  with_each_restart([](EditedQuery& rig) {
    const std::string pumps = sliding_pump("A", "RANGE INTERVAL '5' SECOND PRECEDING") + stagger_pump("B", 9) +
                              tumbling_pump("C", 10) + tumbling_pump("D", 20, "C");
    rig.begin(pumps);
    rig.run(13);
    rig.clock.set(rig.clock.now() - 48h);
    rig.run(9);
    rig.edit(pumps);
    rig.run(8);
    const Counts frames = rig.counts("sql.A");
    CHECK(Counts(frames.begin() + 5, frames.end()) == Counts(25, 6));
    rig.pass(20s);
    rig.pass(20s);
    CHECK(rig.total("sql.B") == 30);
    CHECK(rig.total("sql.D") == 30);
    CHECK(rig.events.back().starts_with("2020-12-30T"));
  });
}

TEST_CASE("event times that were two days ahead for a moment do not shut out the later ones") {
  for (const char* order : {"", "ORDER BY T WITHIN INTERVAL '2' SECOND"}) {
    EditedQuery rig(Restart::Stop);
    rig.columns += ", T TIMESTAMP";
    rig.begin(fmt::format("CREATE PUMP E AS INSERT INTO TIMED SELECT STREAM T AS ROWTIME, N FROM S {};", order) +
              tumbling_pump("A", 10, "TIMED"));
    for (int second = 0; second < 33; ++second) {
      const Instant time = rig.clock.now() + (second >= 12 && second < 15 ? 48h : 0h);
      rig.feed("in", {fmt::format(R"({{"n":1,"t":"{}"}})", to_iso8601(time))});
      rig.pass(1s);
    }
    CHECK(rig.counts("sql.A") == Counts{10, 2, 3, 5, 10});
  }
}

/// Runs the queries of tests/stored/v1, which have read 12 records, the last two of them as steps.
struct StoredQueries : EditedQuery {
  StoredQueries() : EditedQuery(Restart::Stop) {
    std::filesystem::copy(LAGLINE_SOURCE_DIR "/tests/stored/v1", dir.path(), std::filesystem::copy_options::recursive);
  }

  void resume_at(Instant time) {
    clock.set(time);
    start(R"(
      <stream logs>
        shards 2
        retention 36500d
      </stream>
      <source>
        @type feed
      </source>
      <source>
        @type stream_sql
        stream logs
        files windows.sql
      </source>
      <source>
        @type latency
        stream logs
        group_by k
        <stamp event>
          key ts
        </stamp>
      </source>
      <match in>
        @type stream
        stream logs
      </match>
      <match **>
        @type capture
      </match>)");
    feed("in", {R"({"n":100,"k":"c"})"});
  }

  const Instant saved_at = at("2026-12-26T07:40:20Z");
};

TEST_CASE_FIXTURE(StoredQueries, "state of format version 1 whose time is two days ahead comes back to the clock") {
  resume_at(saved_at - 48h);
  CHECK(counts("sql.SLIDING", "sum") == Counts{166});
  CHECK(events.back().starts_with("2026-12-24T07:40:20.000Z"));
  pass(10s);
  CHECK(total("latency", "count") == 13);
  CHECK(events.back().starts_with("2026-12-24T07:40:30.000Z"));
  pass(300 * 24h);
  CHECK(total("sql.TUMBLING", "count") == 13);
}

TEST_CASE_FIXTURE(StoredQueries, "SQL that is edited while format version 1 is stored repeats no row") {
  dir.append("windows.sql", "CREATE PUMP ADDED AS INSERT INTO ADDED SELECT STREAM * FROM S;");
  resume_at(saved_at);
  CHECK(counts("sql.SLIDING", "sum") == Counts{166});
  CHECK(counts("sql.ADDED", "n") == Counts{100});
  pass(300 * 24h);
  CHECK(total("sql.TUMBLING", "count") == 13);
}

}  // namespace
}  // namespace lagline::test
