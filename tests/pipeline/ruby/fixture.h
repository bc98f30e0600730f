#pragma once

#include <map>

#include "formats/json.h"
#include "pipeline/ruby/expression.h"
#include "tests/support/basics.h"

namespace lagline::test {

class FakeHost final : public ruby::Host {
 public:
  [[nodiscard]] std::optional<std::string_view> environment_variable(std::string_view name) const override {
    const std::map<std::string_view, std::string_view> all{{"STAGE", "prod"}, {"EMPTY", ""}, {"PORT", "8080"}};
    return all.contains(name) ? std::optional(all.at(name)) : std::nullopt;
  }
  [[nodiscard]] std::string_view name() const override { return "web-1"; }
  [[nodiscard]] int64_t process_id() const override { return 4321; }
  [[nodiscard]] std::string working_directory() const override { return "/srv/app"; }
  [[nodiscard]] std::vector<std::string> addresses() const override {
    return {"127.0.0.1", "203.0.113.9", "172.17.0.2", "::1", "fe80::1%lo", "fd00::5"};
  }
  [[nodiscard]] bool file_exists(std::string_view path) const override { return path == "/etc/token"; }
  [[nodiscard]] std::string read_file(std::string_view path) const override {
    if (!file_exists(path)) fail("cannot read {}", path);
    return "secret\n";
  }
};

/// The environment that tests/oracles/ruby_expression.rb also sets up.
struct RubyFixture {
  static constexpr std::string_view kRecord =
      R"({"n":7,"msg":"hello","none":null,"list":[1,"a",null],"http":{"status":200,"ok":true},"format":"%Y/%m"})";

  template <class Compiled = ruby::Expression>
  [[nodiscard]] Compiled compile(std::string_view code) const {
    return {code, {"f.conf", 3, 10}, {variables, {&host, &clock, zone}, prepared}};
  }

  /// The result as JSON, followed by the record if the code changed it.
  static std::string run(const ruby::Expression& expression, std::string_view json = kRecord) {
    Arena arena;
    Record record(arena, at("2021-01-01T00:00:00.123456789Z"), parse_json(json, arena));
    const std::string before = to_json(record.object());
    const std::string result = to_json(expression.evaluate(record, "app.web.access"));
    const std::string after = to_json(record.object());
    return after == before ? result : result + " " + after;
  }

  FakeHost host;
  ruby::InstanceVariables prepared;
  ManualClock clock{at("2024-03-05T01:02:03.045678912Z")};
  TimeZone zone = TimeZone::parse("Asia/Tokyo");
  std::vector<ruby::Variable> variables{ruby::kRecord, ruby::kTag, ruby::kTagParts, ruby::kEventTime};
};

}  // namespace lagline::test
