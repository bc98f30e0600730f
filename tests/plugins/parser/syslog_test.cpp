#include <fmt/format.h>

#include <fstream>
#include <random>

#include "formats/syslog/parts.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

struct SyslogLines : TailRig {
  /// The events that `text` gives, each as "time JSON".
  Lines parse(std::string_view options, const std::string& text) {
    clock.set(at("2026-12-29"));
    std::filesystem::remove_all(dir / "state");
    write("app.log", text + "\n");
    follow("read_from_head true", fmt::format(R"(
      @type syslog
      utc true
      {}
    )",
                                              options));
    Lines events = take_events();
    for (std::string& event : events) event.erase(event.find(" app "), 4);
    return events;
  }
};

TEST_CASE_FIXTURE(SyslogLines, "syslog: what devices send is read into the parts that it has") {
  std::ifstream file(LAGLINE_SOURCE_DIR "/tests/plugins/parser/syslog_lines.txt");
  Lines lines;
  Lines expected;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    lines.push_back(line);
    std::getline(file, expected.emplace_back());
  }
  REQUIRE(lines.size() > 30);
  const Lines events = parse("", fmt::to_string(fmt::join(lines, "\n")));
  REQUIRE(events.size() == lines.size());
  for (size_t i = 0; i < lines.size(); ++i) CHECK_MESSAGE(events[i] == expected[i], lines[i]);
}

TEST_CASE_FIXTURE(SyslogLines, "syslog: support_colonless_ident false leaves the first word in the message") {
  CHECK(parse("support_colonless_ident false", "Mar  5 10:02:03 h Use the BFG!\nMar  5 10:02:03 h app: up") ==
        Lines{R"(2026-03-05T10:02:03.000Z {"host":"h","message":"Use the BFG!"})",
              R"(2026-03-05T10:02:03.000Z {"host":"h","ident":"app","message":"up"})"});
}

TEST_CASE_FIXTURE(SyslogLines, "syslog: time_format comes first, and a line of a file needs some of a header") {
  CHECK(parse("time_format %d.%m.%Y %T", "05.03.2024 10:02:03 h a: one\nMar  5 10:02:03 h a: two\nplain text") ==
        Lines{R"(2024-03-05T10:02:03.000Z {"host":"h","ident":"a","message":"one"})",
              R"(2026-03-05T10:02:03.000Z {"host":"h","ident":"a","message":"two"})"});
}

TEST_CASE("syslog: however a header is jumbled, only its punctuation is left out of the parts") {
  const Lines pieces{"Mar  5 10:02:03",
                     "2024-03-05T10:02:03Z",
                     " ",
                     " ",
                     " ",
                     ": ",
                     ":",
                     "2024",
                     "UTC",
                     "42",
                     "web1",
                     "app",
                     "[7]",
                     "[",
                     "]",
                     "%SYS-5",
                     "*",
                     "-",
                     "{\"a\":2}",
                     "k=v",
                     "é",
                     ",",
                     "[a b=\"c\"]"};
  const auto content = [](std::string text) {
    std::erase_if(text, [](char c) { return std::string_view(" :[]*").find(c) != std::string_view::npos; });
    std::ranges::sort(text);
    return text;
  };
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string line;
    for (size_t count = random() % 10; count > 0; --count) line += pieces[random() % pieces.size()];
    const SyslogParts p = (round % 4 == 0 ? split_rfc5424 : split_rfc3164)(line, {});
    const std::string kept = fmt::format("{}{}{}{}{}{}{}{}{}", p.sequence, p.device_sequence, p.time, p.host, p.ident,
                                         p.pid, p.msgid, p.extradata, p.message.value_or(""));
    REQUIRE_MESSAGE(content(kept) == content(line), line);
    REQUIRE_MESSAGE(line.ends_with(p.message.value_or("")), line);
  }
}

}  // namespace
}  // namespace lagline::test
