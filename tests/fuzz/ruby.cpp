// The Ruby subset, compiled and evaluated both as code and as a template, on a made-up machine.

#include "formats/json.h"
#include "pipeline/ruby/expression.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {
namespace {

struct MadeUpHost final : ruby::Host {
  [[nodiscard]] std::optional<std::string_view> environment_variable(std::string_view name) const override {
    return name == "STAGE" ? std::optional<std::string_view>("prod") : std::nullopt;
  }
  [[nodiscard]] std::string_view name() const override { return "web-1"; }
  [[nodiscard]] int64_t process_id() const override { return 4321; }
  [[nodiscard]] std::string working_directory() const override { return "/srv/app"; }
  [[nodiscard]] std::vector<std::string> addresses() const override { return {"127.0.0.1", "fe80::1%lo"}; }
  [[nodiscard]] bool file_exists(std::string_view path) const override { return path == "f"; }
  [[nodiscard]] std::string read_file(std::string_view path) const override {
    if (!file_exists(path)) fail("there is no such file");
    return "text\n";
  }
};

void evaluate(const ruby::Expression& expression) {
  static JsonReader reader;
  Arena arena;
  Record record(arena, kNow,
                *reader.read(R"({"n":7,"msg":"héllo w","none":null,"list":[1,"a",null,[2.5]],"format":"%Y/%m",)"
                             R"("http":{"status":200,"ok":true},"big":123456789012345678901234567890})",
                             arena));
  Record shallow_copy(arena, kNow, record.object());
  attempt([&] { to_json(expression.evaluate(record, "app.web.access", &shallow_copy)); });
  to_json(record.object());
  to_json(shallow_copy.object());
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline;
  using namespace lagline::fuzz;
  static const MadeUpHost host;
  static const StoppedClock clock;
  static const std::array variables{ruby::kRecord,    ruby::kTag,      ruby::kTagParts, ruby::kTagPrefix,
                                    ruby::kTagSuffix, ruby::kHostname, ruby::kEventTime};
  // Code that uses all the steps that it may would otherwise be too slow to tell from code that never ends.
  static const ruby::Scope scope{variables, {&host, &clock, TimeZone::parse("Europe/London"), 50'000}};
  const std::string_view code = text_of(data, size);
  const Location at{"fuzz.conf", 1, 1};
  attempt([&] { evaluate(ruby::Expression(code, at, scope)); });
  if (code.find("${") != std::string_view::npos) attempt([&] { evaluate(ruby::Template(code, at, scope)); });
  if (code.find('@') != std::string_view::npos) attempt([&] { ruby::prepare(code, at, scope.environment); });
  return 0;
}
