// The filters that rename keys.

#include <fmt/core.h>

#include "tests/support/rig.h"

namespace lagline::test {
namespace {

struct Renaming : Rig {
  static std::string config(std::string_view filter) {
    return fmt::format("{}<filter>\n@type {}\n</filter>\n<match>\n@type capture\n</match>", kFeed, filter);
  }
  std::string renamed(std::string_view filter, const std::string& record) {
    start(config(filter));
    feed("app", {record});
    return take_records().at(0);
  }
};

TEST_CASE_FIXTURE(Renaming, "dedot replaces dots at the top, or everywhere") {
  const std::string record = R"({"a_b":1,".c.":"x.y","a.b":2,"d":[[{"e.f":3,"e__f":4}],"g.h"]})";
  CHECK(renamed("dedot", record) == R"({"a_b":2,"_c_":"x.y","d":[[{"e.f":3,"e__f":4}],"g.h"]})");
  CHECK(renamed("dedot\nde_dot_nested\nde_dot_separator __", record) ==
        R"({"a_b":1,"__c__":"x.y","a__b":2,"d":[[{"e__f":4}],"g.h"]})");
  CHECK(renamed("dedot\nde_dot false", record) == record);
  CHECK(errors_in(config("dedot\nde_dot_separator ..")).find("cannot hold a dot") != std::string::npos);
}

TEST_CASE_FIXTURE(Renaming, "systemd_entry maps fields, joins those that meet, and restyles the rest") {
  const std::string entry = R"({"_PID":"7","_COMM":"sshd","MESSAGE":"up","__X":["a","b"],"WHO":"ann"})";
  const std::string map = R"(systemd_entry
    field_map {"_PID": ["pid", "who"], "_COMM": "who", "MESSAGE": [], "GONE": "gone"}
  )";
  CHECK(renamed("systemd_entry", entry) == entry);
  CHECK(renamed(map + "field_map_strict", entry) == R"({"pid":"7","who":"7 sshd"})");
  CHECK(renamed(map + "fields_lowercase\nfields_strip_underscores", entry) ==
        R"({"pid":"7","who":"ann 7 sshd","x":["a","b"]})");
  CHECK(renamed("systemd_entry\nfield_map __X:all,WHO:all\nfield_map_strict", entry) == R"({"all":"a b ann"})");
  CHECK(errors_in(config("systemd_entry\nfield_map {\"A\": 1}")).find("A needs a name") != std::string::npos);
}

}  // namespace
}  // namespace lagline::test
