#include "formats/time/any_time.h"

#include "formats/time/iso8601.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

std::string read(const Value& value) {
  const Result<Moment> time = read_any_time(value, {TimeZone::parse("Asia/Tokyo"), at("2024-03-06")});
  if (!time) return std::string(time.reason());
  std::string out;
  append_iso8601(out, *time, TimeZone::utc(), 3);
  return out;
}

TEST_CASE("everyday spellings of one time read alike") {
  for (const char* text :
       {"2024-03-05T10:02:03.250+09:00", "2024-03-05T01:02:03.25Z", "2024-03-05 10:02:03,250", "2024/3/5 10:02:03.250",
        "20240305T010203.250Z", "2024-03-05 01:02:03.250 UTC", "2024-03-05 10:02:03.250 +0900 JST",
        "2024-03-05T10:02:03.250+09:00[Asia/Tokyo]", "Tue Mar 05 10:02:03.25 2024", "[05/Mar/2024:10:02:03.250 +0900]",
        "Tue, 05 Mar 2024 01:02:03.250 GMT", "Mar  5 10:02:03.250", "Mar 5, 2024 10:02:03.250 AM", "1709600523.25",
        "1709600523250", "1709600523250000", "1709600523250000000", "20240305100203.250",
        "Tue Mar 05 2024 10:02:03.250 GMT+0900 (JST)"}) {
    CHECK_MESSAGE(read(Value::text(text)) == "2024-03-05T01:02:03.250Z", std::string(text));
  }
  CHECK(read(Value::integer(1709600523250)) == "2024-03-05T01:02:03.250Z");
  CHECK(read(Value::real(1709600523.123)) == "2024-03-05T01:02:03.123Z");
}

TEST_CASE("a time that could mean two things, or none, is refused with the cause") {
  CHECK(read(Value::text("03/05/2024 10:02:03")) == "the order of day, month and year is ambiguous without a format");
  CHECK(read(Value::text("2024-02-30T00:00:00Z")) == "the month has no such day");
  CHECK(read(Value::text("yesterday")) == "the text is not a time like 2024-03-05T10:02:03.045+09:00");
  CHECK(read(Value::boolean(true)) == "the value is neither text nor a number that could be a time");
}

TEST_CASE("a named zone is resolved for each time, also after 2037") {
  const TimeZone london = TimeZone::parse("Europe/London");
  CHECK(*parse_iso8601("2024-01-15 12:00", london)->instant() == at("2024-01-15T12:00Z"));
  CHECK(*parse_iso8601("2024-08-15 12:00", london)->instant() == at("2024-08-15T11:00Z"));
  CHECK(*parse_iso8601("2084-08-15 12:00", london)->instant() == at("2084-08-15T11:00Z"));
  CHECK(*parse_iso8601("2024-08-15 09:00+0900", london)->instant() == at("2024-08-15T00:00Z"));
  CHECK(TimeZone::local().offset_at(0) == 9 * 3600);
  CHECK(error_of([] { TimeZone::parse("Asia/Tokio"); }) ==
        "unknown time zone \"Asia/Tokio\"; did you mean Asia/Tokyo?");
}

}  // namespace
}  // namespace lagline::test
