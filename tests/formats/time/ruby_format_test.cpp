#include "formats/time/ruby_format.h"

#include <random>

#include "formats/text.h"
#include "formats/time/any_time.h"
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

TEST_CASE("every zone name that Ruby knows has the offset that it has there") {
  const std::string listing = ask_oracle("ruby", "ruby_time.rb", {"zones"}).at(0);
  const std::vector<std::string_view> zones = split(listing, ',');
  REQUIRE(zones.size() > 1400);
  const TimeContext context{TimeZone::parse("Europe/London")};
  const Strptime format("%F %T %Z");
  for (const std::string_view zone : zones) {
    const std::string name(zone.substr(0, zone.find('=')));
    const bool is_newfoundland = ascii_lower(name).starts_with("nst") || ascii_lower(name).starts_with("ndt");
    const int64_t minutes = *parse_integer(zone.substr(name.size() + 1)) - (is_newfoundland ? 60 : 0);
    for (const Result<Moment>& time : {format.parse_whole("1970-01-01 00:00:00 " + name, context),
                                       parse_spelt_time("1970-01-01 00:00:00 " + name, context),
                                       parse_spelt_time("Thu Jan  1 00:00:00 " + name + " 1970", context)}) {
      CHECK_MESSAGE((time && time->seconds == -60 * minutes), name);
    }
  }
  CHECK(*format.parse("2024-07-01 10:00:00 ICT", context)->instant() == at("2024-07-01T10:00+07:00"));
  CHECK(parsed("%F %T %Z", "2024-07-01 10:00:00 XYZ", context) == "refused");
}

TEST_CASE("an offset wins over a name beside it") {
  for (const char* text : {"1970-01-01 08:00 +0800 CST", "1970-01-01 08:00 +0800 XYZ", "1970-01-01 08:00 CST +800"}) {
    CHECK_MESSAGE(parsed("%F %R %z %Z", text, {}) == "0", std::string(text));
  }
}

TEST_CASE("a time with no year, month or date lies in the past, but for a little") {
  const auto date_for = [](std::string_view text, std::string_view now, std::string_view format = "%b %d %T") {
    const Result<Moment> time = Strptime(format).parse(text, {TimeZone::utc(), at(now)});
    return time ? Strftime("%F").format(*time, TimeZone::utc()) : "refused";
  };
  CHECK(date_for("Jun 14 15:16:01", "2026-12-29") == "2026-06-14");
  CHECK(date_for("Dec 31 23:59:59", "2021-01-01T00:00:05Z") == "2020-12-31");
  CHECK(date_for("Jan  1 00:00:01", "2020-12-31T23:59:58Z") == "2021-01-01");
  CHECK(date_for("Feb 29 12:00:00", "2024-02-28") == "2024-02-29");
  CHECK(date_for("Feb 29 12:00:00", "2024-01-10") == "2020-02-29");
  CHECK(date_for("Feb 29 12:00:00", "2026-12-29") == "2024-02-29");
  CHECK(date_for("Feb 30 12:00:00", "2026-12-29") == "refused");
  CHECK(date_for("366", "2026-12-29", "%j") == "2024-12-31");
  CHECK(date_for("31 23:59", "2026-05-01", "%d %R") == "2026-03-31");
  CHECK(date_for("23:59", "2026-01-01T00:01Z", "%R") == "2025-12-31");
  CHECK(date_for("09:00", "2026-01-01T00:01Z", "%R") == "2026-01-01");

  std::mt19937_64 random(3);
  for (int round = 0; round < 2000; ++round) {
    const Instant now = instant_from_nanos(random_nanos(random, 2000, 2040));
    const Moment written = Moment::of(now + std::chrono::days(5 - static_cast<int>(random() % 365)));
    const auto printed = [](std::string_view format, Moment time) { return Strftime(format).format(time, {}); };
    CHECK(date_for(printed("%b %e %T", written), printed("%FT%TZ", Moment::of(now))) == printed("%F", written));
  }
}

TEST_CASE("directives that contradict each other are refused, and named") {
  const auto refusal = [](std::string_view format) { return error_of([&] { Strptime{format}; }); };
  CHECK(refusal("%Y-%m-%dT%H:%M:%s") ==
        "in the time format \"%Y-%m-%dT%H:%M:%s\", %Y and %s contradict each other, as both give the year; "
        "%s counts seconds since 1970, %S is the second of the minute and %N its fraction");
  for (const auto& [format, pair] : {std::pair{"%F %H:%m:%S", "%F and %m"},
                                     {"%Y-%M-%d %T", "%M and %T"},
                                     {"%Y-%m-%D", "%m and %D"},
                                     {"%F %h:%M", "%F and %h"},
                                     {"%T.%s", "%T and %s"},
                                     {"%y %Y", "%y and %Y"},
                                     {"%H %I", "%H and %I"},
                                     {"%S.%L%N", "%L and %N"},
                                     {"%T.%S", "%T and %S"},
                                     {"%Q.%N", "%Q and %N"},
                                     {"%T.%Q", "%T and %Q"}}) {
    const std::string message = refusal(format);
    CHECK_MESSAGE(message.find(std::string(pair) + " contradict") != std::string::npos, message);
  }
  CHECK(refusal("%G-%m-%d").ends_with("but no week %V; the calendar year is %Y"));
  for (const auto& [format, text] : {std::pair{"%s.%N", "86400.25"},
                                     {"%s%L", "86400250"},
                                     {"%s%6N", "86400250000"},
                                     {"%s%N", "86400250000000"},
                                     {"%s.%L %z", "86400.250 +0900"},
                                     {"%a %b %d %T.%L", "Fri Jan 2 00:00:00.250"},
                                     {"%F %H:%M:%S.%L %p", "1970-01-02 12:00:00.25 AM"}}) {
    const std::string written = format;
    CHECK_MESSAGE(parsed(format, text, {}) == "86400250000000", written);
  }
}

TEST_CASE("strptime takes fluentd's additions and refuses a day that does not exist") {
  const TimeContext utc{TimeZone::utc()};
  CHECK(parsed("%F", "1970-01-02 and more", utc) == "86400000000000");
  CHECK(parsed("%iso8601", "1970-01-01T09:00:01.5+09:00", utc) == "1500000000");
  CHECK(parsed("%F %-H:%M:%S.%3N", "1970-01-01 0:00:00.123", utc) == "123000000");
  CHECK(Strptime("%F").parse("2021-02-30", utc).reason() == "the month has no such day");
  CHECK(error_of([] { Strptime("%S.%f"); }) ==
        "the time format \"%S.%f\" has the unknown directive %f; a fraction of a second is %N");
}

}  // namespace
}  // namespace lagline::test
