#include <random>
#include <thread>

#include "plugins/input/exec/output_cutter.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using exec::OutputCutter;
using namespace std::chrono_literals;

/// The pieces of `output`, which arrives in parts of at most `most` bytes.
Lines pieces_of(OutputCutter::Framing framing, std::string_view output, size_t most, std::mt19937& random) {
  OutputCutter cutter(framing);
  Lines pieces;
  const auto keep = [&](const OutputCutter::Piece& piece) {
    if (!piece.text.empty()) pieces.emplace_back(piece.is_too_large ? "too large" : piece.text);
  };
  while (!output.empty()) {
    const std::string_view part = output.substr(0, 1 + random() % most);
    output.remove_prefix(part.size());
    cutter.append(part);
    while (const auto piece = cutter.next()) keep(*piece);
  }
  keep(cutter.take_rest());
  return pieces;
}

TEST_CASE("a command's output gives the same pieces however it arrives") {
  using enum OutputCutter::Framing;
  std::mt19937 random(1);
  for (size_t most = 1; most < 100; ++most) {
    CHECK(pieces_of(Lines, "a\r\n\n b\nc", most, random) == test::Lines{"a", " b", "c"});
    CHECK(pieces_of(Whole, "a\nb\n", most, random) == test::Lines{"a\nb"});
    CHECK(pieces_of(Msgpack, "\x81\xA1k\n\x80", most, random) == test::Lines{"\x81\xA1k\n", "\x80"});
    CHECK(pieces_of(Json, "{}{\"a\":\"\\\"}\"} [\n{},\n{}\n]\nnoise\n{\"cut\":\"x\n{\"b\":\n{}}\n{", most, random) ==
          test::Lines{"{}", R"({"a":"\"}"})", "[\n{},\n{}\n]", "noise", R"({"cut":"x)", "{\"b\":\n{}}", "{"});
  }
  const std::string huge = "a\n" + std::string(OutputCutter::kLargestPiece + (2 << 20), 'x') + "\nb";
  CHECK(pieces_of(Lines, huge, 1 << 20, random) == test::Lines{"a", "too large", "b"});
}

struct Commands : Rig {
  static std::string config(std::string_view options) {
    return fmt::format("<source>\n@type exec\n{}\n</source>\n<match **>\n@type capture\n</match>", options);
  }
  /// The command runs in real time, while the rig's clock stands still.
  void settle_until(const std::function<bool()>& is_done) {
    const auto deadline = std::chrono::steady_clock::now() + 90s;
    for (settle(); !is_done() && std::chrono::steady_clock::now() < deadline; settle())
      std::this_thread::sleep_for(5ms);
    REQUIRE(is_done());
  }
  double events(std::string_view name) { return metric({fmt::format("event=\"{}\"", name)}); }
  bool refuses(std::string_view options, std::string_view why) {
    return errors_in(config(options)).find(why) != std::string::npos;
  }
};

TEST_CASE_FIXTURE(Commands, "exec runs at each interval, and skips those that pass during a run") {
  start(config("command echo run; until rm $DIR/go; do sleep 0.01; done; exit 3\ntag a\nkeys k\nrun_interval 10s"));
  const auto await_run = [&](std::string_view time) {
    Lines events;
    settle_until([&] { return !(events = events.empty() ? take_events() : events).empty(); });
    CHECK(events == Lines{fmt::format(R"(2021-01-01T00:00:{}.000Z a {{"k":"run"}})", time)});
  };
  pass(9s);
  pass(1s);
  await_run("10");
  pass(25s);
  dir.write("go", "");
  settle_until([&] { return events("command_failed") == 1; });
  CHECK(take_log().find("the command ended with status 3") != std::string::npos);
  pass(4s);
  pass(1s);
  await_run("40");
}

TEST_CASE_FIXTURE(Commands, "exec ends a run at its timeout, and counts the line that this cuts") {
  start(config("command printf 'a\\nhalf'; touch $DIR/ready; exec sleep 600\ntag a\nkeys k\ncommand_timeout 5s"));
  settle_until([&] { return std::filesystem::exists(dir / "ready"); });
  pass(4s);
  CHECK(events("command_timeout") == 0);
  pass(1s);
  CHECK(events("command_timeout") == 1);
  CHECK(take_records() == Lines{R"({"k":"a"})"});
  CHECK(metric({"reason=\"incomplete_message\""}) == 1);
}

TEST_CASE_FIXTURE(Commands, "exec takes tags and times from fields, and converts an encoding") {
  run_once(config(R"(command printf 'web\t1600000000\tcaf\351\n\t1\tno tag\nweb\tsoon\tx\n'
    keys tag,time,text
    tag_key tag
    time_key time
    encoding ISO-8859-1)"));
  CHECK(take_events() == Lines{R"(2020-09-13T12:26:40.000Z web {"text":"café"})"});
  CHECK(metric({"reason=\"unmatched_line\""}) == 1);
  CHECK(metric({"reason=\"bad_time\""}) == 1);

  const std::string both = "command printf '{\\n \"t\": 1.5\\n}'; echo '{\"e\":1}' >&2\ntag a\nformat json\n";
  run_once(config(both + "<extract>\ntime_key t\n</extract>"));
  CHECK(take_events() == Lines{"1970-01-01T00:00:01.500Z a {}"});
  run_once(config(both + "connect_mode read_with_stderr"));
  CHECK(take_records() == Lines{R"({"t":1.5})", R"({"e":1})"});
}

TEST_CASE_FIXTURE(Commands, "exec checks its options") {
  CHECK(refuses("command true\nkeys k", "exec needs tag"));
  CHECK(refuses("command true\ntag a", "needs keys"));
  CHECK(refuses("command true\ntag a\nkeys k\nencoding UTF-16LE", "pipe the command through iconv"));
}

}  // namespace
}  // namespace lagline::test
