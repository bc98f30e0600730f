#include "formats/time/ruby_format.h"

#include <random>

#include "formats/text.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

const Lines kZones{"UTC", "Asia/Tokyo", "America/New_York", "Europe/London", "Asia/Kolkata", "Australia/Lord_Howe"};

int64_t random_nanos(std::mt19937_64& random, int first_year, int last_year) {
  const auto start_of = [](int year) { return epoch_nanos(at(fmt::format("{}-01-01", year))); };
  return std::uniform_int_distribution<int64_t>(start_of(first_year), start_of(last_year))(random);
}

std::string parsed(std::string_view format, std::string_view text, const TimeContext& context) {
  const Result<Moment> time = Strptime(format).parse(text, context);
  return time ? std::to_string(epoch_nanos(*time->instant())) : "refused";
}

void compare_with_ruby(const Lines& questions, const Lines& ours) {
  const Lines rubys = ask_oracle("ruby", "ruby_time.rb", questions);
  for (size_t i = 0; i < questions.size(); ++i) CHECK_MESSAGE(ours[i] == rubys[i], questions[i]);
}

TEST_CASE("strftime prints what Ruby prints, for every directive and flag") {
  Lines formats{"%Y-%m-%dT%H:%M:%S.%L%z", "%:z %::z %:::z", "%10:z|%_10z|%_z", "%Q %f %E %:Y", "%Ey %Od"};
  for (const char letter : std::string_view("YCymdejHkIlMSLNsuwUWGgVBbhAapPZ%cDxFTXRrv")) {
    for (const char* flags : {"", "-", "_", "0", "^", "#", "1", "6", "12", "012", "_12", "^12"}) {
      formats.push_back(fmt::format("%{}{}", flags, letter));
    }
  }
  std::mt19937_64 random(1);
  Lines questions;
  Lines ours;
  int64_t start = 0;
  for (const std::string& format : formats) {
    const Strftime compiled(format);
    for (const std::string& zone : kZones) {
      // Times that are close share what was printed for their second, and one is in the next second.
      for (const int64_t nanos : {start, start + 1'234'567, start + kNanosPerSecond}) {
        questions.push_back(fmt::format("print\t{}\t{}\t{}", zone, format, nanos));
        ours.push_back(compiled.format(Moment::of(instant_from_nanos(nanos)), TimeZone::parse(zone)));
      }
      start = random() % 2 == 0 ? start + kNanosPerSecond : random_nanos(random, 1950, 2200);
    }
  }
  compare_with_ruby(questions, ours);
}

TEST_CASE("strptime reads what Ruby reads") {
  Lines questions;
  Lines ours;
  const auto ask = [&](const std::string& zone, std::string_view format, std::string_view text) {
    questions.push_back(fmt::format("parse\t{}\t{}\t{}", zone, format, text));
    ours.push_back(parsed(format, text, {TimeZone::parse(zone)}));
  };

  std::mt19937_64 random(2);
  for (const char* format : {"%Y-%m-%dT%H:%M:%S.%L%z", "%FT%T.%N%:z", "%d/%b/%Y:%H:%M:%S %z", "%Y%m%d%H%M%S",
                             "%Y%m%d%H%M%S%L", "%y/%m/%d %T", "%c", "%D %r", "%A, %B %e %Y %l:%M %P", "%Y %j %R", "%s",
                             "%s.%N", "%G-W%V-%u", "%Y %U %a", "%Y %W %w", "%C%y-%m", "%Y-%m-%d %k:%M:%S,%L"}) {
    for (int round = 0; round < 60; ++round) {
      const std::string& zone = kZones[round % kZones.size()];
      const Moment time = Moment::of(instant_from_nanos(random_nanos(random, 1975, 2065)));
      ask(zone, format, Strftime(format).format(time, TimeZone::parse(zone)));
    }
  }
  for (const char* zone : {"Z", "+09", "+0900", "-09:30", "UTC", "EST", "pdt", "JST", "CEST", "GMT+9", "IST"}) {
    ask("Europe/London", "%F %T %z", fmt::format("2024-03-05 10:02:03 {}", zone));
  }
  for (const char* text : {"2024-3-5 1:2:3", "2024-03-05    10:02:03", "2024-13-05 10:02:03", "2024-03-05 25:00:00",
                           "2024-03-05 24:00:00", "2024-03-05", "x", "2024-03-10 02:30:00"}) {
    ask("America/New_York", "%F %T", text);
  }
  ask("UTC", "%Q", "1709600523045");
  ask("UTC", "%s.%N", "-1.25");
  ask("UTC", "%b %d %Y", "MARCH  5 2024");
  compare_with_ruby(questions, ours);
}

TEST_CASE("a time with no year takes the year that is nearest to now") {
  const auto year_for = [](std::string_view text, std::string_view now) {
    const TimeContext context{TimeZone::utc(), at(now)};
    return Strftime("%Y").format(*Strptime("%b %d %T").parse(text, context), context.zone);
  };
  CHECK(year_for("Dec 31 23:59:59", "2021-01-01T00:00:05Z") == "2020");
  CHECK(year_for("Jan  1 00:00:01", "2020-12-31T23:59:58Z") == "2021");
  CHECK(year_for("Feb 29 12:00:00", "2021-01-10T00:00:00Z") == "2020");
}

TEST_CASE("strptime takes fluentd's additions and refuses a day that does not exist") {
  const TimeContext utc{TimeZone::utc()};
  CHECK(parsed("%F", "1970-01-02 and more", utc) == "86400000000000");
  CHECK(parsed("%iso8601", "1970-01-01T09:00:01.5+09:00", utc) == "1500000000");
  CHECK(parsed("%F %-H %T.%3N", "1970-01-01 0 00:00:00.123", utc) == "123000000");
  CHECK(Strptime("%F").parse("2021-02-30", utc).reason() == "the month has no such day");
  CHECK(error_of([] { Strptime("%S.%f"); }) ==
        "the time format \"%S.%f\" has the unknown directive %f; a fraction of a second is %N");
}

}  // namespace
}  // namespace lagline::test
