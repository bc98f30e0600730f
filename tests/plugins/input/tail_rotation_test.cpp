#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// Has read the line "a" of app.log.
struct Following : TailRig {
  explicit Following(const std::string& options = "") {
    write("app.log", "a\n");
    follow("read_from_head true\n" + options);
    REQUIRE(lines() == Lines{"a"});
  }
};

struct FollowingRotationsToo : Following {
  FollowingRotationsToo() : Following("path $DIR/logs/app.log*") {}
};

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(Following, "a renamed file is drained first, and kept for rotate_wait") {
  std::string backlog;
  Lines expected;
  for (int n = 0; n < 50'000; ++n) backlog += expected.emplace_back(std::to_string(n)) + "\n";
  append("app.log", backlog);
  rename("app.log", "moved");
  write("app.log", expected.emplace_back("new") + "\n");
  const bool in_order = lines() == expected;
  CHECK(in_order);
  CHECK(events("rotation") == 1);

  pass(4s);
  append("moved", "late\nunfinished");
  CHECK(lines() == Lines{"late"});
  pass(4s);
  CHECK(lines().empty());
  pass(1s);
  CHECK(lines() == Lines{"unfinished"});
}

TEST_CASE_FIXTURE(Following, "a deleted file is finished, then forgotten without a gap") {
  append("app.log", "b\nc");
  remove("app.log");
  CHECK(lines() == Lines{"b"});
  pass(5s);
  CHECK(lines() == Lines{"c"});
  crash();
  resume();
  CHECK(logged("is lost") == 0);
}

TEST_CASE_FIXTURE(Following, "a truncation is seen although the file has grown past the old offset") {
  write("app.log", "bb\ncc\n");
  CHECK(lines() == Lines{"bb", "cc"});
  write("app.log", "dd\nee\n");
  CHECK(lines() == Lines{"dd", "ee"});
  CHECK(events("truncation") == 2);
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(Following, "the hole that a writer leaves after a truncation is no part of a line") {
  write("app.log", std::string(300'000, '\0') + "b\n");
  CHECK(lines() == Lines{"b"});
}

TEST_CASE_FIXTURE(Following, "the unread lines of a copytruncate come from the copy") {
  bool down = false;
  SUBCASE("while running") {}
  SUBCASE("while down") { down = true; }
  if (down) crash();
  append("app.log", "b\n");
  copy("app.log", "app.log.1");
  write("app.log", "c\nd\ne\n");
  if (down) resume();
  CHECK(lines() == Lines{"b", "c", "d", "e"});
  CHECK(events("truncation") == 1);
  CHECK(events("gap") == 0);
}

TEST_CASE_FIXTURE(FollowingRotationsToo, "a renamed file that still matches is not read twice") {
  append("app.log", "b\n");
  rename("app.log", "app.log.1");
  write("app.log", "c\n");
  CHECK(lines() == Lines{"b", "c"});
  CHECK(events("rotation") == 1);
}

TEST_CASE_FIXTURE(FollowingRotationsToo, "a copy that matches is not read twice, however slowly it is made") {
  write("app.log.1", "");
  settle();
  copy("app.log", "app.log.1");
  pass(10s);
  append("app.log", "too late for the copy\n");
  CHECK(lines() == Lines{"too late for the copy"});
  write("app.log", "b\n");
  pass(1min);
  CHECK(lines() == Lines{"b"});
}

TEST_CASE_FIXTURE(FollowingRotationsToo, "a matching file that only looks like a copy is read in the end") {
  write("app.log.1", "a\n");
  CHECK(lines().empty());
  pass(31s);
  CHECK(lines() == Lines{"a"});
}

TEST_CASE_FIXTURE(Following, "a backup copy is never read") {
  copy("app.log", "app.log-20210101");
  settle();
  pass(31s);
  rename("app.log", "app.log-20210102");
  write("app.log", "b\n");
  CHECK(lines() == Lines{"b"});
}

TEST_CASE_FIXTURE(Following, "several rotations while down are read in order") {
  crash();
  append("app.log", "b\n");
  rename("app.log", "app.log.3");
  write("app.log.2", "c\n");
  write("app.log.1", "d\n");
  write("app.log", "e\n");
  resume();
  CHECK(lines() == Lines{"b", "c", "d", "e"});
  pass(1min);
  crash();
  resume();
  CHECK(lines().empty());
}

TEST_CASE_FIXTURE(TailRig, "rotations from before the first start, and old decompressed ones, are left alone") {
  write("app.log.1", "history\n");
  write("app.log", "a\n");
  follow();
  crash();
  rename("app.log.1", "app.log.2");
  write("decompressing", "older history\n");
  age("decompressing", 24h);
  rename("decompressing", "app.log.9");
  resume();
  CHECK(lines() == Lines{"a"});
}

TEST_CASE_FIXTURE(Following, "content that is gone after a restart is reported as a gap") {
  crash();
  std::string message;
  SUBCASE("the inode has other content") {
    write("app.log", "b\nc\n");
    message = "app.log has new content, and no copy of it was found; anything written after byte 2 is lost";
  }
  SUBCASE("the file was removed") {
    write("next", "b\nc\n");
    rename("next", "app.log");
    message = "app.log is gone, and no copy of it was found";
  }
  resume();
  CHECK(lines() == Lines{"b", "c"});
  CHECK(events("gap") == 1);
  crash();
  resume();
  CHECK(logged(message) == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
