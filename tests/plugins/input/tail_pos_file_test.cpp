#include "plugins/input/tail/open_file.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

struct WithPosFile : TailRig {
  void follow_with(const std::string& options) { follow("pos_file $DIR/pos/app.pos\n" + options); }
  [[nodiscard]] std::string pos_file() const { return dir.read("pos/app.pos"); }

  [[nodiscard]] std::string entry(std::string_view path, uint64_t offset, std::string_view inode_of) const {
    return fmt::format("{}\t{:016x}\t{:016x}\n", log(path), offset, tail::status_of(log(inode_of))->id.inode);
  }
};

TEST_SUITE_BEGIN("tail");

TEST_CASE_FIXTURE(WithPosFile, "pos_file is written in fluentd's format, once a second and at the stop") {
  write("app.log", "a\nhalf");
  follow_with("read_from_head true");
  CHECK(pos_file() == entry("app.log", 0, "app.log"));
  pass(1s);
  CHECK(pos_file() == entry("app.log", 2, "app.log"));
  append("app.log", "\n");
  settle();
  stop();
  CHECK(pos_file() == entry("app.log", 7, "app.log"));
}

TEST_CASE_FIXTURE(WithPosFile, "a first start carries on from fluentd's pos_file") {
  write("a.log", "read\nunread\n");
  write("b.log.1", "read\nrotated\n");
  write("b.log", "successor\n");
  write("c.log", "no longer watched\n");
  dir.write("pos/app.pos", "junk\n" + entry("a.log", 0, "a.log") + entry("a.log", 5, "a.log") +
                               entry("b.log", 5, "b.log.1") + entry("c.log", UINT64_MAX, "c.log"));
  follow_with("path $DIR/logs/*.log");
  Lines read = lines();
  CHECK(std::erase(read, "unread") == 1);
  CHECK(read == Lines{"rotated", "successor"});
}

TEST_CASE_FIXTURE(WithPosFile, "after a crash, the store counts and not a pos_file that is behind") {
  write("app.log", "a\n");
  follow_with("read_from_head true");
  CHECK(lines() == Lines{"a"});
  crash();
  REQUIRE(pos_file() == entry("app.log", 0, "app.log"));
  resume();
  CHECK(lines().empty());
}

TEST_CASE_FIXTURE(WithPosFile, "deleting pos_file rereads the files, once") {
  write("app.log", "a\n");
  follow_with("read_from_head true");
  CHECK(lines() == Lines{"a"});
  SUBCASE("after the stop") {
    stop();
    std::filesystem::remove(dir / "pos/app.pos");
  }
  SUBCASE("before the stop") {
    std::filesystem::remove(dir / "pos/app.pos");
    stop();
  }
  resume();
  CHECK(lines() == Lines{"a"});
  crash();
  resume();
  CHECK(lines().empty());
}

TEST_CASE_FIXTURE(WithPosFile, "a pos_file that was never written has not been deleted") {
  write("app.log", "a\n");
  follow();
  CHECK(lines() == Lines{"a"});
  crash();
  follow_with("read_from_head true");
  CHECK(lines().empty());
}

TEST_CASE_FIXTURE(WithPosFile, "follow_inodes lists a rotated file until it is finished") {
  write("app.log", "a\n");
  follow_with("read_from_head true\nfollow_inodes true");
  rename("app.log", "app.log.1");
  write("app.log", "bb\n");
  settle();
  pass(1s);
  CHECK(pos_file() == entry("app.log", 2, "app.log.1") + entry("app.log", 3, "app.log"));
  pass(5s);
  pass(1s);
  CHECK(pos_file() == entry("app.log", 3, "app.log"));
}

TEST_CASE_FIXTURE(WithPosFile, "a missing pos_file skips no unread line") {
  write("app.log", "old\n");
  follow_with("");
  append("app.log", "a\n");
  CHECK(lines() == Lines{"a"});
  stop();
  append("app.log", "b\n");
  std::filesystem::remove(dir / "pos/app.pos");
  std::string options;
  SUBCASE("with the same config") {}
  SUBCASE("with a new @id") { options = "@id other"; }
  SUBCASE("with read_from_head, after a rotation") {
    rename("app.log", "app.log.1");
    options = "read_from_head true";
  }
  append("app.log", "c\n");
  follow_with(options);
  CHECK(lines() == Lines{"b", "c"});
}

TEST_CASE_FIXTURE(WithPosFile, "without read_from_head, a deleted pos_file is written again") {
  write("app.log", "");
  follow_with("");
  std::filesystem::remove(dir / "pos/app.pos");
  append("app.log", "a\n");
  settle();
  pass(1s);
  CHECK(pos_file() == entry("app.log", 2, "app.log"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
