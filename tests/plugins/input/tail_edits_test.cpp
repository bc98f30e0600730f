// Positions follow the file, however the config is edited.

#include "pipeline/storage/store.h"
#include "plugins/input/tail/position.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

/// Each text is the options of one tail.
std::string tails(const Lines& options) {
  std::string config = R"(
    <match **>
      @type capture
    </match>
  )";
  for (const std::string& each : options) {
    config += fmt::format(R"(
      <source>
        @type tail
        tag app
        format none
        {}
      </source>
    )",
                          each);
  }
  return config;
}

TEST_SUITE_BEGIN("tail");

TEST_CASE("no edit of the config loses or repeats a line of a file that stays covered") {
  const std::vector<Lines> configs{
      {"path $DIR/logs/*.log"},
      {"path $DIR/logs/*.log,$DIR/more/*.log"},
      {"path $DIR/more/*.log, $DIR/logs/./*.log\ntag other\nread_from_head true"},
      {"path $DIR/link/*.log\npos_file $DIR/one.pos"},
      {"path $DIR/logs/*.log*\npos_file $DIR/two.pos\n@id in"},
      {"path $DIR/logs/*.log\n@id in"},
      {"path $DIR/logs/a.log\n@id in", "path $DIR/logs/*.log\nexclude_path $DIR/logs/a.log\npos_file $DIR/one.pos"},
      {"path $DIR/logs/b.log,$DIR/logs/c.log", "path $DIR/logs/a.log\nread_from_head true"},
  };
  for (const Lines& before : configs) {
    for (const Lines& after : configs) {
      INFO(tails(before), "becomes\n", tails(after));
      TailRig rig;
      rig.write("a.log", "");
      rig.write("b.log", "");
      std::filesystem::create_directory_symlink("logs", rig.dir / "link");
      rig.start(tails(before));
      rig.append("a.log", "a1\n");
      rig.append("b.log", "b1\n");
      rig.settle();
      rig.crash();
      rig.append("a.log", "a2\n");
      rig.append("b.log", "b2\n");
      rig.rename("b.log", "b.log.2");
      rig.compress("b.log.2");
      rig.write("b.log.1", "b3\n");
      rig.write("b.log", "b4\n");
      rig.write("c.log", "c1\n");
      rig.start(tails(after));
      rig.crash();
      rig.append("a.log", "a3\n");
      rig.start(tails(before));
      CHECK(sorted(rig.lines()) == Lines{"a1", "a2", "a3", "b1", "b2", "b3", "b4", "c1"});
    }
  }
}

TEST_CASE_FIXTURE(TailRig, "a pattern that is taken out and put back carries on") {
  write("a.log", "a1\n");
  write("b.log", "b1\n");
  const std::string both = tails({"path $DIR/logs/a.log,$DIR/logs/b.log\nread_from_head true"});
  start(both);
  append("b.log", "b2\n");
  reload(tails({"path $DIR/logs/a.log"}));
  append("a.log", "a2\n");
  CHECK(sorted(lines()) == Lines{"a1", "a2", "b1"});
  reload(both);
  CHECK(lines() == Lines{"b2"});
}

TEST_CASE_FIXTURE(TailRig, "a config that comes back does not repeat what another has read meanwhile") {
  const std::string first = tails({"path $DIR/logs/*.log"});
  start(first);
  reload(tails({"path $DIR/logs/*"}));
  write("a.log", "a\n");
  CHECK(lines() == Lines{"a"});
  append("a.log", "b\n");
  reload(first);
  CHECK(lines() == Lines{"b"});
}

TEST_CASE_FIXTURE(TailRig, "a path may be widened in the middle of a copytruncate") {
  write("app.log", "a\n");
  start(tails({"path $DIR/logs/app.log"}));
  stop();
  append("app.log", "b\n");
  copy("app.log", "app.1.log");
  start(tails({"path $DIR/logs/*.log"}));
  write("app.log", "c\n");
  CHECK(lines() == Lines{"b", "c"});
  CHECK(logged("app.1.log from byte") == 0);
}

TEST_CASE_FIXTURE(TailRig, "a path may go from links to their targets and back") {
  write("pods/one/0.log", "a\n");
  const auto link = [&](const std::string& pod) {
    std::filesystem::create_symlink(log("pods/" + pod + "/0.log"), log(pod + ".log"));
  };
  link("one");
  const std::string by_link = tails({"path $DIR/logs/*.log"});
  start(by_link);
  for (const std::string pod : {"two", "three"}) {
    stop();
    append("pods/one/0.log", "more\n");
    write("pods/" + pod + "/0.log", pod + "\n");
    link(pod);
    start(pod == "two" ? tails({"path $DIR/logs/pods/*/*.log"}) : by_link);
    CHECK(sorted(lines()) == Lines{"more", pod});
  }
}

TEST_CASE_FIXTURE(TailRig, "two tails of one file keep their own positions") {
  const auto tags_read = [&] {
    Lines read = take_events();
    for (std::string& event : read) event.erase(0, event.find(' ') + 1);
    return sorted(read);
  };
  write("app.log", "a\nb");
  const std::string eager = "read_from_head true\npartial_line_flush_interval 1s\n";
  start(tails({"path $DIR/logs/app.log\ntag x"}));
  reload(tails({"path $DIR/logs/app.log\ntag x", eager + "path $DIR/logs/app.log\ntag y"}));
  pass(1s);
  CHECK(tags_read() == Lines{R"(y {"message":"a"})", R"(y {"message":"b"})"});
  stop();
  append("app.log", "\n");
  SUBCASE("both paths change") { start(tails({eager + "path $DIR/logs/*\ntag y", "path $DIR/logs/*\ntag x"})); }
  SUBCASE("the first's path and the second's tag") {
    start(tails({"path $DIR/logs/*\ntag x", eager + "path $DIR/logs/app.log\ntag z"}));
  }
  CHECK(tags_read() == Lines{R"(x {"message":"b"})"});
}

TEST_CASE_FIXTURE(TailRig, "a new @id with the same pos_file goes by the pos_file, which fluentd may have moved on") {
  write("app.log", "a\n");
  start(tails({"@id one\npath $DIR/logs/app.log\npos_file $DIR/app.pos"}));
  stop();
  append("app.log", "b\nc\n");
  std::string positions = dir.read("app.pos");
  dir.write("app.pos", positions.replace(positions.find("2\t"), 1, "4"));
  start(tails({"@id two\npath $DIR/logs/app.log\npos_file $DIR/app.pos"}));
  CHECK(lines() == Lines{"c"});
}

TEST_CASE("a log that is moved carries on when path is edited to follow it") {
  for (const std::string id : {"", "@id in\n"}) {
    for (const std::string name : {"new/a.log", "svc.log"}) {
      for (const std::string_view how : {"renamed", "copied", "rotated", "empty"}) {
        INFO(id, name, " ", how);
        TailRig rig;
        rig.write("a.log", "");
        rig.write("new/other", "");
        rig.start(tails({id + "path $DIR/logs/a.log"}));
        if (how != "empty") rig.append("a.log", "a\n");
        rig.settle();
        rig.stop();
        rig.append("a.log", how == "empty" ? "a\nb\n" : "b\n");
        if (how == "copied") {
          rig.copy("a.log", name);
          rig.remove("a.log");
        } else {
          rig.rename("a.log", how == "rotated" ? name + ".1" : name);
        }
        rig.append(name, "c\n");
        rig.start(tails({fmt::format("{}path $DIR/logs/{}", id, name)}));
        rig.settle();
        rig.crash();
        rig.append(name, "d\n");
        rig.start(tails({fmt::format("{}path $DIR/logs/{}", id, name)}));
        CHECK(rig.lines() == Lines{"a", "b", "c", "d"});
        CHECK(rig.logged("is lost") == 0);
      }
    }
  }
}

TEST_CASE("a log may be moved while tail runs, and path be edited later") {
  for (const std::string name : {"new/a.log", "svc.log"}) {
    for (const Duration pause : {0s, 70s}) {
      INFO(name, " ", pause.count());
      TailRig rig;
      rig.write("a.log.1", "old\n");
      rig.write("a.log", "");
      rig.write("new/other", "");
      rig.start(tails({"path $DIR/logs/a.log"}));
      rig.append("a.log", "a\n");
      rig.rename("a.log", name);
      rig.settle();
      for (int step = 0; step < 3; ++step) rig.pass(pause);
      rig.stop();
      rig.append(name, "b\n");
      rig.start(tails({"path $DIR/logs/" + name}));
      CHECK(rig.lines() == Lines{"a", "b"});
    }
  }
}

TEST_CASE_FIXTURE(TailRig, "a spooled file is read whatever becomes of its log and the config") {
  write("a.log", "");
  start(tails({"@id one\npath $DIR/logs/a.log\npos_file $DIR/a.pos"}));
  append("a.log", "a\n");
  remove("a.log");
  write("a.log", "b\n");
  stop();
  SUBCASE("a new @id") { start(tails({"@id two\npath $DIR/logs/a.log\npos_file $DIR/a.pos"})); }
  SUBCASE("a move") {
    rename("a.log", "svc.log");
    start(tails({"path $DIR/logs/svc.log"}));
  }
  CHECK(lines() == Lines{"a", "b"});
}

TEST_CASE_FIXTURE(TailRig, "another log at the new path has a first start, even if it got the old one's inode") {
  write("a.log", "a\n");
  start(tails({"path $DIR/logs/a.log"}));
  stop();
  rename("a.log", "svc.log");
  write("svc.log", "other\nlines\n");
  start(tails({"path $DIR/logs/svc.log"}));
  CHECK(lines().empty());
}

/// Saves the state of a tail of app.log as format version 1 did, with all of that file read.
void save_in_version_1(TailRig& rig, const std::string& name) {
  const std::string path = rig.log("app.log");
  const tail::FileStatus status = *tail::status_of(path);
  ByteWriter history;
  history.varint(1);
  history.text(path);
  history.varint(0);
  history.varint(0);
  ByteWriter checkpoint;
  checkpoint.varint(status.id.device);
  checkpoint.varint(status.id.inode);
  checkpoint.text(path);
  checkpoint.text(path);
  tail::Position::at(*tail::OpenFile::open(path, status.id), status.size).encode(checkpoint);
  checkpoint.fixed(epoch_nanos(status.modified));
  checkpoint.varint(0);
  checkpoint.varint(0);
  Transaction transaction;
  transaction.put("tail/" + name, history.str());
  transaction.put("tail/" + name + "#file/1", checkpoint.str());
  Store store(*rig.disk, rig.dir / "state", rig.clock);
  store.submit(std::move(transaction));
  store.commit();
}

TEST_CASE_FIXTURE(TailRig, "state of format version 1 carries on, and the rotations that it never knew stay unread") {
  write("app.log.4.gz", gzipped("old\n"));
  write("app.2026-01-01.log", "old\n");
  write("app.log", "read\n");
  save_in_version_1(*this, "tail:app:" + log("app.log"));
  append("app.log", "a\n");
  Lines expected{"a"};
  SUBCASE("as it was") {}
  SUBCASE("after rotations") {
    rename("app.log", "app.log.3");
    compress("app.log.3");
    write("app.log.2.gz", gzipped("b\n"));
    write("app.log.1", "c\n");
    write("app.log", "d\n");
    expected = {"a", "b", "c", "d"};
  }
  start(tails({"path $DIR/logs/app.log,$DIR/logs/other.log"}));
  CHECK(lines() == expected);
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
