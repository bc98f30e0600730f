// Rotations that tail did not see happen, under the names that loggers give them, and files that only look like them.

#include "plugins/input/tail/rotated_name.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

struct Logger {
  std::string_view name;
  std::string current;
  /// After three rotations: an old one from before the first start, and then those three, oldest first.
  std::array<std::string, 4> rotations;
};

const std::vector<Logger> kLoggers{
    {"logrotate, log4j 1, Python", "app.log", {"app.log.4", "app.log.3", "app.log.2", "app.log.1"}},
    {"savelog, Ruby", "app.log", {"app.log.3", "app.log.2", "app.log.1", "app.log.0"}},
    {"dateext", "app.log", {"app.log-20261130", "app.log-20261201", "app.log-20261202", "app.log-20261203"}},
    {"extension", "app.log", {"app-20261130.log", "app-20261201.log", "app-20261202.log", "app-20261203.log"}},
    {"seconds", "app.log", {"app.log.1796000000", "app.log.1796083200", "app.log.1796169600", "app.log.1796256000"}},
    {"olddir", "app.log", {"old/app.log.4", "old/app.log.3", "old/app.log.2", "old/app.log.1"}},
    {"any olddir", "app.log", {"attic/app.log.4", "attic/app.log.3", "attic/app.log.2", "attic/app.log.1"}},
    {"olddir beside", "app.log", {"../old/app.log.4", "../old/app.log.3", "../old/app.log.2", "../old/app.log.1"}},
    {"logback", "app.log", {"app.2026-11-30.log", "app.2026-12-01.log", "app.2026-12-02.log", "app.2026-12-03.log"}},
    {"logback by size",
     "app.log",
     {"app-2026-12-01.8.log", "app-2026-12-01.9.log", "app-2026-12-01.10.log", "app-2026-12-02.0.log"}},
    {"log4j 2",
     "app-2.log",
     {"app-2-2026-12-01-1.log", "app-2-2026-12-01-2.log", "app-2-2026-12-01-3.log", "app-2-2026-12-02-1.log"}},
    {"log4j 2 by month",
     "app.log",
     {"2026-11/app-11-29-2026-1.log", "2026-11/app-11-30-2026-1.log", "2026-12/app-12-01-2026-1.log",
      "2026-12/app-12-02-2026-1.log"}},
    {"log4j 2 by index", "app.log", {"app-1.log", "app-2.log", "app-3.log", "app-4.log"}},
    {"java.util.logging", "app.log.0", {"app.log.4", "app.log.3", "app.log.2", "app.log.1"}},
    {"java.util.logging with %g", "java0.log", {"java4.log", "java3.log", "java2.log", "java1.log"}},
    {"Python by time",
     "app.log",
     {"app.log.2026-12-01_08-00", "app.log.2026-12-01_09-00", "app.log.2026-12-01_10-00", "app.log.2026-12-01_11-00"}},
    {"winston", "app.log", {"app4.log", "app3.log", "app2.log", "app1.log"}},
    {"lumberjack",
     "app.log",
     {"app-2026-12-01T08-00-00.000.log", "app-2026-12-01T09-00-00.000.log", "app-2026-12-01T09-00-00.500.log",
      "app-2026-12-01T10-00-00.000.log"}},
    {"Serilog", "log.txt", {"log20261130.txt", "log20261201.txt", "log20261201_001.txt", "log20261202.txt"}},
    {"NLog", "app.log", {"archives/app.00.log", "archives/app.01.log", "archives/app.02.log", "archives/app.03.log"}},
    {"spdlog", "app.log", {"app.4.log", "app.3.log", "app.2.log", "app.1.log"}},
    {"Ruby by day", "app.log", {"app.log.20261130", "app.log.20261201", "app.log.20261201.1", "app.log.20261202"}},
    {"kubelet",
     "0.log",
     {"0.log.20260101-110000", "0.log.20260101-120000", "0.log.20260101-130000", "0.log.20260101-140000"}},
    {"month names",
     "app.log",
     {"app.log.29-Nov-2026", "app.log.30-Nov-2026", "app.log.01-Dec-2026", "app.log.02-Dec-2026"}},
    {"month names inside",
     "may.log",
     {"may-2026Nov29.log", "may-2026Nov30.log", "may-2026Dec01.log", "may-2026Dec02.log"}},
    {"date first", "app.log", {"2026-11-30.app.log", "2026-12-01.app.log", "2026-12-02.app.log", "2026-12-03.app.log"}},
    {"pm2-logrotate",
     "app.log",
     {"app__2026-11-30_00-00-00.log", "app__2026-12-01_00-00-00.log", "app__2026-12-02_00-00-00.log",
      "app__2026-12-03_00-00-00.log"}},
    {"Docker", "3f2a-json.log", {"3f2a-json.log.4", "3f2a-json.log.3", "3f2a-json.log.2", "3f2a-json.log.1"}},
};

TEST_SUITE_BEGIN("tail");

TEST_CASE("three rotations while down are read once and in order, whatever they are called") {
  for (const Logger& logger : kLoggers) {
    // How many of the newest stay plain, and whether the path matches them too.
    for (const auto& variant : {std::pair(4, false), {1, false}, {0, false}, {1, true}}) {
      INFO(logger.name, " ", variant.first, " ", variant.second);
      TailRig rig;
      const auto place = [&](int index, std::string_view text, bool by_rename) {
        const std::string& name = logger.rotations.at(index);
        rig.write(name, text);
        if (by_rename) rig.rename(logger.current, name);
        const bool is_plain = index >= 4 - variant.first;
        if (!is_plain) rig.compress(name);
        rig.age(is_plain ? name : name + ".gz", index == 0 ? 24h : -index * 1min);
      };
      rig.write(logger.current, "before\n");
      place(0, "old\n", false);
      rig.follow("path $DIR/logs/" + (variant.second ? "*" : logger.current));
      rig.append(logger.current, "read\n");
      REQUIRE(rig.lines() == Lines{"read"});
      rig.crash();
      rig.append(logger.current, "rest\n");
      place(1, "", true);
      place(2, "second\n", false);
      place(3, "third\n", false);
      rig.write(logger.current, "current\n");
      rig.resume();
      const Lines read = rig.lines();
      const Lines written{"rest", "second", "third", "current"};
      rig.whole_log += rig.take_log();
      INFO(rig.whole_log);
      CHECK((variant.second ? sorted(read) : read) == (variant.second ? sorted(written) : written));
      rig.pass(6s);
      rig.crash();
      rig.resume();
      CHECK(rig.lines().empty());
      CHECK(rig.logged("is lost") == 0);
    }
  }
}

struct ReadOneLine : TailRig {
  ReadOneLine() {
    write("app.log", "a\n");
    follow();
    REQUIRE(lines() == Lines{"a"});
  }
};

TEST_CASE_FIXTURE(ReadOneLine, "other programs' logs are not read, even if they appear during a rotation") {
  bool down = false;
  SUBCASE("while running") {}
  SUBCASE("while down") { down = true; }
  for (const std::string rotation : {"app.log.1", "app.log.2"}) {
    if (down) crash();
    append("app.log", "rest\n");
    rename("app.log", rotation);
    for (const std::string name : {"app-2.log", "app2.log", "app-error.log", "app-error.log.1", "app-2.log.1",
                                   "app-2-2026-12-01.log", "app.2.log", "app-2026-12-01.log", "other/app.log.7"}) {
      append(name, name + "\n");
      write(name + ".gz", gzipped("compressed\n"));
    }
    write("app.log", "new\n");
    if (down) resume();
    CHECK(lines() == Lines{"rest", "new"});
    pass(1min);
    CHECK(lines().empty());
  }
}

TEST_CASE("copies under a dated name are read after three truncations") {
  for (const char* pattern : {"app__2026-12-0{}_00-00-00.log", "2026-12-0{}_app.log", "app.log.0{}-Dec-2026"}) {
    CAPTURE(pattern);
    ReadOneLine rig;
    rig.crash();
    rig.append("app.log", "0\n");
    for (int day = 1; day <= 3; ++day) {
      rig.copy("app.log", fmt::format(fmt::runtime(pattern), day));
      rig.write("app.log", fmt::format("{}\n", day));
    }
    rig.resume();
    CHECK(rig.lines() == Lines{"0", "1", "2", "3"});
  }
}

TEST_CASE("an unknown scheme is learned from the name that the followed file was given") {
  const std::vector<std::array<std::string, 5>> schemes{
      // An old rotation, the three new ones, and another program's.
      {"app-2.log.part7", "app-2.log.part8", "app-2.log.part9", "app-2.log.part10.gz", "app-3.log.part9"},
      {"Oct_app-2.txt", "Nov_app-2.txt", "Dec_app-2.txt", "Jan_app-2.txt", "Dec_app-3.txt"},
      {"w47d7", "w48d1", "w48d2", "w48d3", "app-2.txt"},
  };
  for (const auto& names : schemes) {
    CAPTURE(names[1]);
    TailRig rig;
    rig.write(names[0], "old\n");
    rig.age(names[0], 24h);
    rig.write("app-2.log", "a\n");
    rig.age("app-2.log", 1h);
    rig.follow("path $DIR/logs/app-2.log\nread_from_head true");
    REQUIRE(rig.lines() == Lines{"a"});
    rig.crash();
    rig.append("app-2.log", "b\n");
    rig.rename("app-2.log", names[1]);
    rig.write(names[2], "c\n");
    rig.write(names[3], names[3].ends_with(".gz") ? gzipped("d\n") : "d\n");
    for (int index = 1; index <= 3; ++index) rig.age(names.at(index), (4 - index) * 1min);
    rig.write(names[4], "other\n");
    rig.write("app-2.log", "e\n");
    rig.resume();
    CHECK(rig.lines() == Lines{"b", "c", "d", "e"});
    CHECK(rig.events("gap") == 0);
    rig.pass(6s);
    rig.crash();
    rig.resume();
    CHECK(rig.lines().empty());
  }
}

TEST_CASE_FIXTURE(ReadOneLine, "a possible rotation that is not read is counted as a gap") {
  crash();
  rename("app.log", "app.log.Monday");
  age("app.log.Monday", 48h);
  double gaps = 0;
  SUBCASE("there is none") {}
  SUBCASE("there is one") {
    write("app.log.Tuesday", "b\n");
    age("app.log.Tuesday", 24h);
    gaps = 1;
  }
  write("app.log", "c\n");
  resume();
  CHECK(lines() == Lines{"c"});
  CHECK(events("gap") == gaps);
}

TEST_CASE_FIXTURE(ReadOneLine, "a dated log that appears while the path is not rotated is another program's") {
  write("app-2026-12-01.log", "other\n");
  settle();
  crash();
  append("app-2026-12-01.log", "more\n");
  rename("app.log", "app-2026-12-02.log");
  write("app.log", "b\n");
  resume();
  CHECK(lines() == Lines{"b"});
}

TEST_CASE_FIXTURE(ReadOneLine, "rotations are read although the clock was set back") {
  crash();
  std::array<std::string, 2> names;
  SUBCASE("counted") { names = {"app.log.2", "app.log.1"}; }
  SUBCASE("dated") { names = {"app.2026-12-03.log", "app.2026-12-01.log"}; }
  rename("app.log", names[0]);
  write(names[1], "b\n");
  write("app.log", "c\n");
  age(names[1], 48h);
  age("app.log", 47h);
  resume();
  CHECK(lines() == Lines{"b", "c"});
}

TEST_CASE_FIXTURE(ReadOneLine, "rotations are read although the file that was being read has been rotated off") {
  crash();
  write("app.2.log", "b\n");
  write("app.1.log", "c\n");
  write("next", "d\n");
  rename("next", "app.log");
  resume();
  CHECK(lines() == Lines{"b", "c", "d"});
  CHECK(events("gap") == 1);
}

TEST_CASE_FIXTURE(ReadOneLine, "a folder anywhere that a rotation was seen to go to is looked at from then on") {
  const std::string far = "../far/away/";
  write(far + "app.log.2", "old\n");
  rename("app.log", far + "app.log.1");
  write("app.log", "b\n");
  CHECK(lines() == Lines{"b"});
  pass(1min);
  crash();
  append("app.log", "c\n");
  rename("app.log", far + "app.log-20261201");
  write(far + "app.log-20261202.gz", gzipped("d\n"));
  write("app.log", "e\n");
  resume();
  CHECK(lines() == Lines{"c", "d", "e"});
}

TEST_CASE_FIXTURE(TailRig, "where a logger starts a new file each day, the days that it has compressed are read") {
  write("app-2026-11-30.log.gz", gzipped("old\n"));
  write("app-2026-12-01.log", "a\n");
  follow("path $DIR/logs/app-*.log\nread_from_head true");
  crash();
  append("app-2026-12-01.log", "b\n");
  compress("app-2026-12-01.log");
  write("app-2026-12-02.log.gz", gzipped("c\n"));
  write("app-2026-12-03.log", "d\n");
  resume();
  CHECK(lines() == Lines{"a", "b", "c", "d"});
}

TEST_CASE("a name says how likely it is to be a rotation") {
  const auto read = [](std::string_view path) -> std::string {
    const std::vector<tail::RotatedName> names = tail::rotated_names(path);
    return names.empty() ? "none" : names[0].origin + std::string(2 - static_cast<size_t>(names[0].likelihood), '?');
  };
  CHECK(read("/l/app.log.1.gz") == "/l/app.log");
  CHECK(read("/l/app.log.2021-01-01T09") == "/l/app.log");
  CHECK(read("/l/worker-2.1") == "/l/worker-2");
  CHECK(read("/l/app.1.log") == "/l/app.log?");
  CHECK(read("/l/app-2.2021-01-01.log.zst") == "/l/app-2.log?");
  CHECK(read("/l/app-2.log") == "/l/app.log??");
  CHECK(read("/l/app-987654.log") == "/l/app.log??");
  for (const char* other : {"/l/app.log", "/l/app.log.gz", "/l/1.log", "/l.1/app", "/l/20210101", "/l/.1", "/l/.gz"}) {
    CAPTURE(other);
    CHECK(read(other) == "none");
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
