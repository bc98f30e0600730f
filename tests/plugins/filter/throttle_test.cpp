#include <fmt/core.h>

#include "tests/support/rig.h"

namespace lagline::test {
namespace {

struct Throttling : Rig {
  static std::string config(std::string_view options) {
    return fmt::format(
        "{}<filter>\n@type throttle\ngroup_bucket_limit 3\ngroup_bucket_period_s 10\n{}\n</filter>\n"
        "<match>\n@type capture\n</match>",
        kFeed, options);
  }

  /// How many of a container's records pass.
  size_t passed(std::string_view container, size_t count) {
    feed("app", Lines(count, fmt::format(R"({{"kubernetes":{{"container_name":"{}"}}}})", container)));
    return take_records().size();
  }
  /// Likewise, with one record in each of so many seconds.
  size_t passed_over(int seconds) {
    size_t total = 0;
    for (; seconds > 0; --seconds, pass(std::chrono::seconds(1))) total += passed("a", 1);
    return total;
  }
};

TEST_CASE_FIXTURE(Throttling, "throttle limits each group, and counts and reports what it drops") {
  start(config(""));
  CHECK(passed("a", 5) == 3);
  CHECK(passed("b", 2) == 2);
  CHECK(passed("a", 1) == 0);
  CHECK(metric({"reason=\"filtered_out\""}) == 3);
  CHECK(metric({"event=\"rate_exceeded\""}) == 1);
  CHECK(take_log().find(R"(the group "a" has exceeded 3 records in 10 s)") != std::string::npos);
  pass(std::chrono::seconds(10));
  CHECK(passed("b", 4) == 3);
}

TEST_CASE_FIXTURE(Throttling, "a throttled group stays blocked until its rate falls") {
  start(config(""));
  CHECK(passed_over(30) == 3);
  pass(std::chrono::seconds(5));
  CHECK(passed("a", 5) == 3);

  start(config("group_reset_rate_s -1"));
  pass(std::chrono::seconds(5));
  CHECK(passed_over(30) == 9);

  start(config("group_reset_rate_s 0"));
  CHECK(passed("a", 4) == 3);
  pass(std::chrono::minutes(1));
  CHECK(passed("a", 1) == 0);
}

TEST_CASE_FIXTURE(Throttling, "throttle may only warn, and forgets the group that has been idle longest") {
  start(config("group_drop_logs false"));
  CHECK(passed("a", 5) == 5);
  CHECK(metric({"event=\"rate_exceeded\""}) == 1);

  start(config("max_groups 2"));
  const std::string prefix(300, 'x');
  for (const char* name : {"a", "b", "a", "c"}) passed(prefix + name, 3);
  CHECK(passed(prefix + "a", 1) == 0);
  CHECK(passed(prefix + "b", 1) == 1);
  CHECK(errors_in(config("group_reset_rate_s 1")).find("must be at most") != std::string::npos);
}

TEST_CASE_FIXTURE(Throttling, "throttle groups by several fields, of which some may be missing") {
  start(config("group_key a,b.c\ngroup_bucket_limit 1"));
  const Lines different{R"({"a":1,"b":{"c":2}})", R"({"a":1,"b":2})", R"({"a":"1"})", "{}"};
  feed("app", different);
  feed("app", different);
  CHECK(take_records() == different);
}

}  // namespace
}  // namespace lagline::test
