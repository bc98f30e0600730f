#include "formats/time/java_pattern.h"

#include <random>

#include "tests/support/basics.h"

namespace lagline::test {
namespace {

JavaPattern pattern_of(std::string_view text) { return {text, at("2021-01-01")}; }

std::string printed(std::string_view pattern, int64_t millis, const std::string& zone) {
  std::string out;
  pattern_of(pattern).append(out, Moment::from_millis(millis), TimeZone::parse(zone));
  return out;
}

class JavaComparison {
 public:
  void print(const std::string& zone, std::string_view pattern, int64_t millis) {
    questions_.push_back(fmt::format("print\t{}\t{}\t{}", zone, pattern, millis));
    ours_.push_back(printed(pattern, millis, zone));
  }
  void parse(const std::string& zone, std::string_view pattern, std::string_view text) {
    questions_.push_back(fmt::format("parse\t{}\t{}\t{}", zone, pattern, text));
    const Result<Moment> time = pattern_of(pattern).parse(text, {TimeZone::parse(zone)});
    ours_.push_back(time ? std::to_string(time->millis()) : "refused");
  }
  void check() const {
    const Lines javas = ask_oracle("java", "JavaTime.java", questions_);
    for (size_t i = 0; i < javas.size(); ++i) CHECK_MESSAGE(ours_[i] == javas[i], questions_[i]);
  }

 private:
  Lines questions_;
  Lines ours_;
};

TEST_CASE("patterns print and parse as Java's SimpleDateFormat does") {
  const Lines zones{"UTC", "Asia/Tokyo", "America/New_York", "Europe/Berlin", "Asia/Kolkata"};
  std::mt19937_64 random(3);
  std::uniform_int_distribution<int64_t> any_millis(epoch_millis(at("1981-01-01")), epoch_millis(at("2100-01-01")));
  JavaComparison java;

  for (const char letter : std::string_view("GyMLwWDdFEuaHkKhmsSzZX")) {
    for (size_t count = 1; count <= (letter == 'X' ? 3U : 5U); ++count) {
      for (size_t i = 0; i < 20; ++i)
        java.print(zones[i % zones.size()], std::string(count, letter), any_millis(random));
    }
  }
  for (int day = 0; day < 4000; ++day) {
    if (day % 365 < 14) java.print("UTC", "w W F", epoch_millis(at("2000-12-24") + std::chrono::days(day)));
  }
  for (const char* pattern :
       {"yyyy-MM-dd'T'HH:mm:ss.SSSZ", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyyMMddHHmmssSSS", "yy/MM/dd HH:mm:ss",
        "EEE MMM dd HH:mm:ss z yyyy", "EEEE, MMMM d, yyyy G h:mm a zzzz", "dd/MMM/yyyy:kk:mm:ss Z", "yyyy DDD K:m:s a",
        "hh 'o''clock' a ''yy", "yyyy-MM F E", "yyyy-MM W u", "yyMMdd", "HH:mm:ss,S", "yyyy-LL"}) {
    for (size_t i = 0; i < 40; ++i) {
      const std::string& zone = zones[i % zones.size()];
      const int64_t millis = any_millis(random);
      java.print(zone, pattern, millis);
      java.parse(zone, pattern, printed(pattern, millis, zone));
    }
  }
  for (const char* text :
       {"2021-1-2 3:4:5.6", "2021-01-02 03:04:05.678 and more", "2021-02-30 00:00:00.0", "2021-13-01 00:00:00.0",
        "2021-01-01 24:00:00.0", "2021-01-01 00:00:60.0", "2021-01-01 00:00:00.1234", "2021-01-01",
        "2021/01/01 00:00:00.0", "", "2021-01-02  03:04:05.6", "2024-11-03 01:30:00.0"}) {
    java.parse("America/New_York", "yyyy-MM-dd HH:mm:ss.SSS", text);
  }
  for (const char* zone : {"GMT+09:00", "+0900", "PST", "UTC", "Pacific Daylight Time", "nowhere"}) {
    for (const char* pattern : {"yyyy z", "yyyy Z"}) java.parse("UTC", pattern, fmt::format("2021 {}", zone));
  }
  java.parse("UTC", "yyyy w E", "2021 10 Tue");
  java.parse("UTC", "MMM d yy", "march 5 1999");
  java.parse("UTC", "hh:mm", "13:00");
  java.check();
}

TEST_CASE("Y is the calendar year, not Java's week year") {
  CHECK(printed("YYYY-MM-dd", epoch_millis(at("2020-12-31")), "UTC") == "2020-12-31");
}

TEST_CASE("a bad pattern is refused with the way to mend it") {
  CHECK(error_of([] { pattern_of("yyyy-MM-ddTHH"); }) ==
        "the time pattern \"yyyy-MM-ddTHH\" has the unknown letter T; for the letter itself write 'T'");
  CHECK(error_of([] { pattern_of("HH 'h"); }) == "the time pattern \"HH 'h\" has a quote that is not closed");
}

}  // namespace
}  // namespace lagline::test
