#include <deque>
#include <fstream>
#include <map>
#include <random>

#include "formats/json.h"
#include "tests/plugins/input/tail_rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;

const std::string kId(64, 'a');
const std::string kTime = "2020-12-31T23:59:59.123456789Z";

std::string cri(std::string_view text, std::string_view tags = "F", std::string_view stream = "stdout") {
  return fmt::format("{} {} {} {}\n", kTime, stream, tags, text);
}
std::string docker(std::string_view text, std::string_view stream = "stdout") {
  return fmt::format(R"({{"log":{},"stream":"{}","time":"{}"}})", to_json(Value::text(text)), stream, kTime) + '\n';
}

/// The records in traces.txt, each as its lines.
std::vector<Lines> sample_records() {
  std::ifstream file(LAGLINE_SOURCE_DIR "/tests/plugins/containers/traces.txt");
  std::vector<Lines> records;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('>')) records.emplace_back();
    if (!line.starts_with('#')) records.back().push_back(line.substr(1));
  }
  return records;
}

std::string joined(const Lines& lines) {
  std::string text = lines.front();
  for (const std::string& line : std::span(lines).subspan(1)) text += '\n' + line;
  return text;
}

struct ContainerRig : TailRig {
  void follow_containers(std::string_view options = "", std::string_view tail_options = "") {
    follow(fmt::format("read_from_head true\n{}", tail_options), fmt::format("@type container\n{}", options));
  }
};

TEST_SUITE_BEGIN("containers");

TEST_CASE_FIXTURE(ContainerRig, "the traces of each language are joined, and nothing else is") {
  Lines wanted;
  for (const Lines& record : sample_records()) {
    for (const std::string& line : record) append("app.log", cri(line));
    wanted.push_back(joined(record));
  }
  REQUIRE(wanted.size() > 20);
  follow_containers();
  CHECK(lines() == wanted);
}

TEST_CASE("however lines are cut, interleaved and interrupted by crashes, the records are the same") {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    std::map<std::string, Lines> wanted;
    std::map<std::string, std::deque<std::string>> unwritten;
    for (const std::string stream : {"stdout", "stderr"}) {
      for (const Lines& record : sample_records()) {
        wanted[stream].push_back(joined(record));
        for (std::string_view line : record) {
          for (size_t size = 0; (size = random() % 80) < line.size(); line.remove_prefix(size)) {
            const std::string_view piece = line.substr(0, size);
            unwritten[stream].push_back(seed % 2 == 0 ? cri(piece, "P", stream) : docker(piece, stream));
          }
          unwritten[stream].push_back(seed % 2 == 0 ? cri(line, "F", stream)
                                                    : docker(std::string(line) + '\n', stream));
        }
      }
    }
    ContainerRig rig;
    rig.write("app.log", "");
    rig.follow_containers();
    while (!unwritten["stdout"].empty() || !unwritten["stderr"].empty()) {
      std::deque<std::string>& next = unwritten[random() % 2 == 0 ? "stdout" : "stderr"];
      if (next.empty()) continue;
      rig.append("app.log", next.front());
      next.pop_front();
      if (random() % 8 == 0) rig.pass(10ms);
      if (random() % 40 != 0) continue;
      rig.crash();
      rig.clock.advance(1h);
      rig.resume();
    }
    rig.pass(10ms);
    std::map<std::string, Lines> found;
    Arena arena;
    for (const std::string& json : rig.take_records()) {
      const Value record = parse_json(json, arena);
      CHECK(record.fields().size() == 2);
      found[to_text(member(record, "stream"))].push_back(to_text(member(record, "log")));
    }
    CHECK(found["stdout"] == wanted["stdout"]);
    CHECK(found["stderr"] == wanted["stderr"]);
  }
}

TEST_CASE_FIXTURE(ContainerRig, "a trace and an unfinished line wait, each for its own time") {
  write("app.log", cri("KeyError: x") + cri("half a li", "P", "stderr"));
  follow_containers();
  pass(4s);
  CHECK(lines().empty());
  CHECK(metric({"records_waiting", "in:join"}) == 2);
  pass(1s);
  CHECK(take_events() == Lines{R"(2020-12-31T23:59:59.123Z app {"log":"KeyError: x","stream":"stdout"})"});
  pass(15s);
  CHECK(take_records() == Lines{R"({"log":"half a li","stream":"stderr"})"});
}

TEST_CASE_FIXTURE(ContainerRig, "a trace does not time out while its rest is unread") {
  const std::string frame = "\tat " + std::string(3000, 'x');
  Lines trace{"Error: slow"};
  trace.resize(12, frame);
  for (const std::string& line : trace) append("app.log", cri(line));
  follow_containers("trace_timeout 100ms", "read_bytes_limit_per_second 8k");
  for (int step = 0; step < 50; ++step) pass(200ms);
  CHECK(lines() == Lines{joined(trace)});
}

TEST_CASE_FIXTURE(ContainerRig, "files with one tag are kept apart, and their paths give the names") {
  const std::string link = "containers/cart-0.eu_shop_my-app-" + kId + ".log";
  const std::string cut = ("containers/" + std::string(200, 'p') + "_shop_app-" + kId).substr(0, 11 + 251) + ".log";
  const Lines paths{link, cut, "pods/shop_cart-0_1f-2e/app/3.log", "docker/" + kId + "-json.log", "other_a_b-c.log"};
  for (const std::string& path : paths) write(path, cri("a", "P"));
  follow_containers("", "path $DIR/logs/**/*.log");
  Lines records;
  for (const std::string& path : paths) {
    append(path, cri("b"));
    pass(1s);
    records.push_back(take_records().at(0).substr(std::string_view(R"({"log":"ab","stream":"stdout")").size()));
  }
  const std::string id = R"(,"docker":{"container_id":")";
  const std::string names = R"(,"kubernetes":{"container_name":)";
  CHECK(records[0] == id + kId + "\"}" + names + R"("my-app","namespace_name":"shop","pod_name":"cart-0.eu"}})");
  CHECK(records[1].starts_with(id + kId.substr(0, 41) + "\"}" + names + R"("app","namespace_name":"shop")"));
  CHECK(records[2] ==
        names + R"("app","namespace_name":"shop","pod_name":"cart-0","pod_id":"1f-2e","restart_count":3}})");
  CHECK(records[3] == id + kId + "\"}}");
  CHECK(records[4] == "}");
}

TEST_CASE_FIXTURE(ContainerRig, "odd lines") {
  write("app.log", "2021-01-01T09:00:00.5+09:00 stdout F:x  two blanks\n" + kTime + " stderr F\n" +
                       cri("\xE2\x82", "P") + cri("\xAC") + docker("from a terminal\r\n") +
                       R"({"log":"x\n","stream":"stdout","attrs":{"a":"b"},"time":"2021-01-01T00:00:00Z"})"
                       "\nplain text\n{\"log\":1}\nyesterday stdout F x\n" +
                       cri("Error: x") + cri("\tat y"));
  follow_containers("message_key message\nlanguages go, py");
  const Lines events = take_events();
  REQUIRE(events.size() == 7);
  CHECK(events[0] == R"(2021-01-01T00:00:00.500Z app {"message":" two blanks","stream":"stdout"})");
  CHECK(events[1].ends_with(R"({"message":"","stream":"stderr"})"));
  CHECK(events[2].ends_with(R"({"message":"€","stream":"stdout"})"));
  CHECK(events[3].ends_with(R"({"message":"from a terminal","stream":"stdout"})"));
  CHECK(events[4].ends_with(R"({"message":"x","stream":"stdout","attrs":{"a":"b"}})"));
  CHECK(dropped("unmatched_line") == 2);
  CHECK(dropped("bad_time") == 1);
  CHECK(logged("app.log:7: it is neither CRI's") == 1);
  CHECK(logged("UTF-8") == 0);
}

TEST_CASE_FIXTURE(ContainerRig, "the container parser refuses what it cannot do") {
  CHECK(errors_in(config("", "@type container\nlanguages jav"))
            .ends_with("there is no language jav; did you mean java?"));
  CHECK(errors_in("<filter **>\n@type parser\nkey_name log\n<parse>\n@type container\n</parse>\n</filter>")
            .ends_with("it joins records, which it cannot do in a <filter>"));
}

TEST_CASE_FIXTURE(TailRig, "cri reads its own time, whatever time_format says, and keeps it through a nested parser") {
  write("app.log", "2021-01-01T09:00:01+09:00 stderr F {\"a\":1}\n" + cri(R"({"time":"2020-06-01T00:00:00Z"})") +
                       cri("no JSON") + "too few\n");
  SUBCASE("alone") {
    follow("read_from_head true", "@type cri\ntime_format %Y-%m-%dT%H:%M:%S.%NZ\nkeep_time_key false");
    CHECK(take_events().at(0) ==
          R"(2021-01-01T00:00:01.000Z app {"stream":"stderr","logtag":"F","message":"{\"a\":1}"})");
    CHECK(dropped("unmatched_line") == 1);
  }
  SUBCASE("nested") {
    follow("read_from_head true", "@type cri\n<parse>\n@type json\n</parse>");
    CHECK(take_events() == Lines{R"(2021-01-01T00:00:01.000Z app {"a":1,"stream":"stderr","logtag":"F"})",
                                 R"(2020-06-01T00:00:00.000Z app {"stream":"stdout","logtag":"F"})"});
    CHECK(dropped("unmatched_line") == 2);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace lagline::test
