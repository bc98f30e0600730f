#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(Rig, "sample follows the clock, and does not make up for a leap") {
  start(R"(<source>
  @type dummy
  tag t
  dummy [{"k":"a"},{"k":"b"}]
  rate 2
  auto_increment_key n
</source>
<match **>
  @type capture
</match>
)");
  pass(499ms);
  CHECK(take_records() == Lines{R"({"k":"a","n":0})"});
  pass(501ms);
  CHECK(take_records() == Lines{R"({"k":"b","n":1})", R"({"k":"a","n":2})"});
  pass(1h);
  CHECK(take_records().size() == 3);
}

}  // namespace
}  // namespace lagline::test
