#include <fmt/core.h>

#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

const std::string kCapture = "<match **>\n@type capture\n</match>\n";

struct JoiningRig : Rig {
  static std::string concat(std::string_view options) {
    return fmt::format("{}<filter **>\n@type concat\nkey m\n{}\n</filter>\n{}", kFeed, options, kCapture);
  }
  static std::string detect(std::string_view options) {
    return fmt::format("{}<match raw.**>\n@type detect_exceptions\nremove_tag_prefix raw\n{}\n</match>\n{}", kFeed,
                       options, kCapture);
  }
  static Lines with_texts(const Lines& texts, std::string_view key = "m") {
    Lines records;
    for (const std::string& text : texts) records.push_back(fmt::format(R"({{"{}":"{}"}})", key, text));
    return records;
  }
  /// What the config makes of these records, once all groups have timed out.
  Lines run(const std::string& config, const Lines& records) {
    start(config);
    feed("raw.app", records);
    pass(1h);
    return take_records();
  }
};

TEST_SUITE_BEGIN("concat and detect_exceptions");

TEST_CASE_FIXTURE(JoiningRig, "concat by count and by patterns") {
  const Lines texts = with_texts({"x", "S1", " a", "E", "y", "S2", "z", "S3E", "S4"});
  CHECK(run(concat("n_lines 4\nseparator ,"), texts) == with_texts({"x,S1, a,E", "y,S2,z,S3E", "S4"}));
  CHECK(run(concat("multiline_start_regexp /^s/i"), texts) ==
        with_texts({"x", R"(S1\n a\nE\ny)", R"(S2\nz)", "S3E", "S4"}));
  CHECK(run(concat("multiline_end_regexp /E$/\nseparator ''"), texts) == with_texts({"xS1 aE", "yS2zS3E", "S4"}));
  CHECK(run(concat("multiline_start_regexp /^S/\nmultiline_end_regexp /E$/\ncontinuous_line_regexp /^ /"), texts) ==
        with_texts({"x", R"(S1\n a\nE)", "y", "S2", "z", "S3E", "S4"}));
}

TEST_CASE_FIXTURE(JoiningRig, "concat keeps streams and identities apart, and lets other records by") {
  CHECK(run(concat("use_partial_cri_logtag true\npartial_cri_logtag_key logtag\nstream_identity_key id"),
            {R"({"m":"a","logtag":"P","stream":"stdout"})", R"({"m":"1","logtag":"P","stream":"stderr"})", R"({"n":0})",
             R"({"m":"!","logtag":"F","stream":"stdout","id":7})", R"({"m":"b","logtag":"F:x","stream":"stdout"})",
             R"({"m":"2","logtag":"F","stream":"stderr"})"}) ==
        Lines{R"({"n":0})", R"({"m":"!","id":7})", R"({"m":"ab"})", R"({"m":"12"})"});
}

TEST_CASE_FIXTURE(JoiningRig, "concat joins the pieces from Docker's drivers") {
  const auto piece = [](std::string_view text, int id, int ordinal, bool is_last) {
    return fmt::format(R"({{"m":"{}","partial_message":"true","partial_id":"{}","partial_ordinal":"{}",)"
                       R"("partial_last":"{}"}})",
                       text, id, ordinal, is_last);
  };
  CHECK(run(concat("use_partial_metadata true"),
            {piece("c", 1, 10, false), piece("x", 2, 1, false), R"({"m":"whole"})", piece("b", 1, 9, false),
             piece("d", 1, 11, true), piece("y", 2, 2, true)}) == with_texts({"whole", "bcd", "xy"}));

  const Lines pieces{R"({"m":"aa","p":true})", R"({"m":"bb","p":true})", R"({"m":"cc"})", R"({"m":"dd"})"};
  const std::string limited = "partial_key p\npartial_value true\nbuffer_limit_size 5\nbuffer_overflow_method ";
  CHECK(run(concat(limited + "ignore"), pieces) == with_texts({"aabbcc", "dd"}));
  CHECK(run(concat(limited + "new"), pieces) == with_texts({"aabb", "cc", "dd"}));
  CHECK(run(concat(limited + "truncate"), pieces) == with_texts({"aabb", "dd"}));
  CHECK(run(concat(limited + "drop"), pieces) == with_texts({"dd"}));
  CHECK(metric({"overflow_dropped"}) == 1);
}

TEST_CASE_FIXTURE(JoiningRig, "a group has the time and the missing fields of its own last record, not of the next") {
  bool uses_first = false;
  SUBCASE("last") {}
  SUBCASE("first") { uses_first = true; }
  start(concat(fmt::format("multiline_start_regexp /^S/\nuse_first_timestamp {}", uses_first)));
  for (const std::string record : {R"({"m":"S","a":1})", R"({"m":"x","a":2,"b":2})", R"({"m":"S","c":3})"}) {
    feed("app", {record});
    crash();
    clock.advance(1s);
    start(concat(fmt::format("multiline_start_regexp /^S/\nuse_first_timestamp {}", uses_first)));
  }
  CHECK(take_events() ==
        Lines{fmt::format(R"(2021-01-01T00:00:0{}.000Z app {{"m":"S\nx","a":1,"b":2}})", uses_first ? 0 : 1)});
}

TEST_CASE_FIXTURE(JoiningRig,
                  "only a group that times out goes to timeout_label, and none does with flush_interval 0") {
  start(concat("n_lines 2\ntimeout_label @LATE") +
        "<label @LATE>\n<match **>\n@type stdout\nformat json\n</match>\n</label>");
  feed("app", with_texts({"a", "b", "c"}));
  pass(60s);
  CHECK(take_records() == with_texts({R"(a\nb)"}));
  CHECK(take_printed() == "{\"m\":\"c\"}\n");
  CHECK(run(concat("n_lines 2\nflush_interval 0"), with_texts({"a"})).empty());
  CHECK(metric({"records_waiting", "concat"}) == 1);
}

TEST_CASE_FIXTURE(JoiningRig, "concat needs one mode") {
  CHECK(errors_in(concat("")).find("concat needs exactly one of") != std::string::npos);
  CHECK(errors_in(concat("n_lines 2\nuse_partial_metadata true")).find("exactly one of") != std::string::npos);
  CHECK(errors_in(concat("partial_key p")).ends_with("partial_key and partial_value need each other"));
}

TEST_CASE_FIXTURE(JoiningRig, "detect_exceptions joins a trace through a crash, and takes off the prefix") {
  start(detect(""));
  feed("raw.app", {R"({"log":"Error: x\n","stream":"stderr"})", R"({"log":"ok\n","stream":"stdout"})"});
  crash();
  start(detect(""));
  pass(4s);
  feed("raw.app", {R"({"log":"\tat y\n","stream":"stderr"})"});
  pass(5s);
  CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z app {"log":"ok\n","stream":"stdout"})",
                               R"(2021-01-01T00:00:00.000Z app {"log":"Error: x\n\tat y\n","stream":"stderr"})"});
}

TEST_CASE_FIXTURE(JoiningRig, "the options of detect_exceptions") {
  const Lines trace = with_texts({"Error: x", " at a", " at b", " at c"}, "message");
  const auto texts = [](const Lines& each) { return with_texts(each, "message"); };
  CHECK(run(detect(""), trace) == texts({R"(Error: x\n at a\n at b\n at c)"}));
  CHECK(run(detect("force_line_breaks false"), trace) == texts({"Error: x at a at b at c"}));
  CHECK(run(detect("max_lines 2"), trace) == texts({R"(Error: x\n at a)", R"( at b\n at c)"}));
  CHECK(run(detect("max_bytes 18"), trace) == texts({R"(Error: x\n at a\n at b)", " at c"}));
  CHECK(run(detect("languages python, go"), trace) == trace);
  CHECK(run(detect("message other"), trace) == trace);
  const Lines of_two{R"({"message":"Error: x","id":1})", R"({"message":" at a","id":2})"};
  CHECK(run(detect("stream id"), of_two) == Lines{of_two[1], of_two[0]});
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
