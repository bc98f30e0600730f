#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "formats/time/ruby_format.h"
#include "pipeline/os/system_clock.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(TailRig, "paths, globs and exclusions choose the files") {
  for (const char* name : {"a.log", "b.log", "[a].log", "c.txt", ".hidden.log", "x/y/d.log"}) {
    write(name, std::string(name) + "\n");
  }
  const auto read = [&](const std::string& options) {
    fs::remove_all(dir / "state");
    follow("read_from_head true\n" + options);
    return sorted(lines());
  };
  CHECK(read("path $DIR/logs/*.log, $DIR/logs//c.txt") == Lines{"[a].log", "a.log", "b.log", "c.txt"});
  CHECK(read("path $DIR/logs/**/*.log\nexclude_path $DIR/logs/*a*") == Lines{"b.log", "x/y/d.log"});
  CHECK(read("path $DIR/logs/[a].log") == Lines{"[a].log"});
  CHECK(read("path $DIR/logs/[a].log\nglob_policy extended") == Lines{"a.log"});
  CHECK(read("path $DIR/logs/{b,x/y/d}.log|$DIR/logs/c.txt\nglob_policy always\npath_delimiter |") ==
        Lines{"b.log", "c.txt", "x/y/d.log"});
}

TEST_CASE_FIXTURE(TailRig, "a star in the tag becomes the path") {
  write("app.log", "a\n");
  follow("read_from_head true\ntag svc.*.raw");
  const std::string event = take_events().at(0);
  CHECK(event.find("Z svc.") != std::string::npos);
  CHECK(event.find("..") == std::string::npos);
  CHECK(event.ends_with(R"(.logs.app.log.raw {"message":"a"})"));
}

TEST_CASE_FIXTURE(TailRig, "a new file is found within a second and read whole, even in a new folder") {
  std::string watching;
  SUBCASE("with inotify") { watching = "enable_watch_timer false"; }
  SUBCASE("by polling") { watching = "enable_stat_watcher false"; }
  follow("path $DIR/logs/*/*.log\nrefresh_interval 1h\n" + watching);
  CHECK(logged("no file matches $DIR/logs/*/*.log yet") == 1);
  for (const std::string name : {"x/a.log", "x/b.log", "y/a.log", "x/a.log"}) {
    append(name, name + "\n");
    pass(1s);
    CHECK(lines() == Lines{name});
  }
  CHECK(logged("no file matches") == 1);
}

TEST_CASE_FIXTURE(TailRig, "a file that appeared while down is read whole, but not one that a new path brings in") {
  write("a.log", "old\n");
  write("c.txt", "old\n");
  follow("path $DIR/logs/*.log");
  stop();
  write("b.log", "new\n");
  follow("path $DIR/logs/*.log,$DIR/logs/*.txt");
  CHECK(lines() == Lines{"new"});
}

TEST_CASE_FIXTURE(TailRig, "FIFOs and folders are skipped") {
  write("folder.log/inner", "x\n");
  REQUIRE(::mkfifo(log("fifo.log").c_str(), 0600) == 0);
  write("a.log", "a\n");
  follow("path $DIR/logs/*.log\nread_from_head true");
  CHECK(lines() == Lines{"a"});
}

TEST_CASE_FIXTURE(TailRig, "a link is followed through its target's rotations, and to a new target") {
  write("pod/0.log", "a\n");
  fs::create_symlink("pod/0.log", log("app.log"));
  follow();
  append("pod/0.log", "b\n");
  CHECK(lines() == Lines{"a", "b"});

  rename("pod/0.log", "pod/0.log.20210101-000000");
  settle();
  write("pod/0.log", "c\n");
  CHECK(lines() == Lines{"c"});

  crash();
  append("pod/0.log", "d\n");
  write("other/0.log", "e\n");
  remove("app.log");
  fs::create_symlink("other/0.log", log("app.log"));
  resume();
  CHECK(sorted(lines()) == Lines{"d", "e"});
}

TEST_CASE_FIXTURE(TailRig, "the timer sees a write that inotify on the folder cannot") {
  write("app.log", "");
  fs::create_hard_link(log("app.log"), dir / "elsewhere");
  follow();
  dir.append("elsewhere", "a\n");
  pass(1s);
  CHECK(lines() == Lines{"a"});
}

TEST_CASE_FIXTURE(TailRig, "limit_recently_modified leaves an old file closed until it changes") {
  clock.set(SystemClock().now());
  write("old.log", "old\n");
  write("new.log", "new\n");
  fs::last_write_time(log("old.log"), fs::last_write_time(log("old.log")) - 2h);
  follow("path $DIR/logs/*.log\nread_from_head true\nlimit_recently_modified 1h");
  CHECK(lines() == Lines{"new"});
  CHECK(metrics().find("old.log") == std::string::npos);
  append("old.log", "again\n");
  settle();
  pass(1s);
  CHECK(lines() == Lines{"old", "again"});

  pass(2h);
  CHECK(metrics().find("new.log") == std::string::npos);
}

TEST_CASE_FIXTURE(TailRig, "a file that is dated centuries ahead counts as recently modified") {
  clock.set(SystemClock().now());
  write("ahead.log", "ahead\n");
  const timespec in_2400{.tv_sec = 13'569'465'600};
  REQUIRE(utimensat(AT_FDCWD, log("ahead.log").c_str(), std::array{in_2400, in_2400}.data(), 0) == 0);
  follow("path $DIR/logs/*.log\nread_from_head true\nlimit_recently_modified 1h");
  CHECK(lines() == Lines{"ahead"});
}

TEST_CASE_FIXTURE(TailRig, "options that cannot be honoured are errors") {
  const auto refused = [&](std::string_view options, std::string_view why) {
    return errors_in(config(options)).find(why) != std::string::npos;
  };
  CHECK(refused("from_encoding klingon", "unknown encoding \"KLINGON\""));
  CHECK(refused("read_bytes_limit_per_second fast", "fast"));
  CHECK(refused("glob_policy always", "needs a path_delimiter other than the comma"));
  CHECK(refused("enable_stat_watcher false\nenable_watch_timer false", "cannot both be false"));
  CHECK(errors_in(config("pos_file /a.pos") + config("@id other\npos_file /./a.pos"))
            .find("pos_file /a.pos is already taken") != std::string::npos);
}

struct Dated : TailRig {
  Dated() { clock.set(at("2021-01-01T23:59:00Z")); }
  void follow_dates(const std::string& options) { follow("path_timezone +00:00\n" + options); }
  void pass_seconds(int count) {
    for (; count > 0; --count) pass(std::chrono::seconds(1));
  }
};

TEST_CASE_FIXTURE(Dated, "at midnight, yesterday's file is finished and today's is read from its start") {
  write("2020/app-1231.log", "before the first start\n");
  write("2021/app-0101.log", "old\n");
  write("2021/app-0102.log", "early\n");
  follow_dates("path $DIR/logs/%Y/app-%m%d.log\nrefresh_interval 1h");
  append("2021/app-0101.log", "a\n");
  pass_seconds(59);
  CHECK(lines() == Lines{"a"});
  pass_seconds(1);
  CHECK(lines() == Lines{"early"});
  append("2021/app-0101.log", "late\nlast");
  CHECK(lines() == Lines{"late"});
  pass_seconds(15);
  CHECK(lines() == Lines{"last"});
  CHECK(metrics().find("app-0101.log") == std::string::npos);
  crash();
  resume();
  CHECK(lines().empty());
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(Dated, "a restart days later reads the rest, the days in between and today, once") {
  for (const std::string name : {"app.log.%Y%m%d", "app-%F.log", "%Y/%j/app.log", "%d*/app.log"}) {
    CAPTURE(name);
    std::filesystem::remove_all(dir / "state");
    std::filesystem::remove_all(dir / "logs");
    const auto today = [&] { return Strftime(name).format(Moment::of(clock.now()), TimeZone::utc()); };
    write(today(), "old\n");
    follow_dates("pos_file $DIR/state/app.pos\npath $DIR/logs/" + name);
    crash();
    const Lines written{"0", "1", "2", "3"};
    for (const std::string& line : written) {
      if (line != "0") clock.advance(std::chrono::hours(24));
      append(today(), line + "\n");
    }
    resume();
    Lines read = lines();
    std::ranges::sort(read);
    CHECK(read == written);
    pass_seconds(10);
    crash();
    resume();
    CHECK(lines().empty());
  }
}

TEST_CASE_FIXTURE(Dated, "path_timezone says what day it is, and a date in exclude_path lapses") {
  write("0101.log", "first\n");
  write("0102.log", "second\n");
  write("100%.log", "percent\n");
  SUBCASE("path") {
    follow("path $DIR/logs/%m%d.log,$DIR/logs/100%%.log\npath_timezone Asia/Tokyo\nread_from_head true");
    Lines read = lines();
    std::ranges::sort(read);
    CHECK(read == Lines{"percent", "second"});
  }
  SUBCASE("exclude_path") {
    follow_dates("path $DIR/logs/0*.log\nexclude_path $DIR/logs/%m%d.log\nread_from_head true");
    CHECK(lines() == Lines{"second"});
    pass_seconds(60);
    CHECK(lines() == Lines{"first"});
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
