// Both config syntaxes, and each value as every kind of option. No plugin is made, so nothing real is touched.

#include "formats/config/parser.h"
#include "formats/config/tag_pattern.h"
#include "formats/config/yaml_config.h"
#include "formats/json.h"
#include "pipeline/schema/option_types.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {
namespace {

/// `@include self` names the config itself, and `#{code}` stands for its own text.
struct Sandbox final : ConfigEnvironment {
  std::vector<ConfigFile> include(std::string_view pattern, const Location& /*from*/) override {
    if (pattern == "self") return {self};
    if (pattern == "two") return {{"a.conf", "a 1\n"}, {"b.conf", "<b>\n</b>\n"}};
    if (pattern == "two.yaml") return {{"a.yaml", "- a: {b: 1}\n"}, {"b.yaml", "c: {}\n"}};
    fail("there is no such file");
  }
  Evaluated evaluate(std::string_view code, const Location& /*at*/) override { return {std::string(code)}; }

  ConfigFile self;
};

std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '#') out += '\\';
    out += c == '\0' ? "\\0" : c == '\r' ? "\\r" : std::string(1, c);
  }
  return out + '"';
}

std::string spelling_of(const Section& section) {
  std::string out;
  for (const Parameter& each : section.parameters)
    out += fmt::format("{} {}\n", in_quotes(each.key), in_quotes(each.value));
  for (const Section& each : section.sections) {
    out += fmt::format("<{0} {1}>\n{2}</{0}>\n", each.name, in_quotes(each.argument), spelling_of(each));
  }
  return out;
}

template <class... Types>
void try_as(const Parameter& parameter) {
  (attempt([&] { OptionType<Types>::parse(parameter); }), ...);
}

void try_as_path(std::string_view text) {
  static JsonReader reader;
  Arena arena;
  Record record(arena, kNow, *reader.read(R"({"a":{"b":[1,{"c":2}],"d e":3},"k":"v"})", arena));
  attempt([&] {
    const FieldPath path(text);
    const bool was_there = path.find(record) != nullptr;
    const std::string before = to_json(record.object());
    path.remove(record);
    require(was_there == (to_json(record.object()) != before), "a path removes something just if it finds something");
  });
}

void try_values(const Section& section) {
  attempt([&] { static_cast<void>(TagPattern(section.argument).matches("app.web.access")); });
  for (const Parameter& each : section.parameters) {
    try_as<bool, int64_t, double, ByteSize, Duration, std::vector<FieldPath>, StringPairs>(each);
    try_as_path(each.value);
    attempt([&] { static_cast<void>(Regex::from_config(each.value).matches(each.key)); });
  }
  for (const Section& each : section.sections) try_values(each);
}

}  // namespace
}  // namespace lagline::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline;
  using namespace lagline::fuzz;
  Sandbox sandbox;
  sandbox.self = {"fuzz.conf", std::string(text_of(data, size))};
  Section root;
  if (attempt([&] { root = parse_yaml_config(sandbox.self, sandbox); })) {
    require(root.parameters.empty(), "the top level of a YAML config has only sections");
    try_values(root);
  }
  if (!attempt([&] { root = parse_config(sandbox.self, sandbox); })) return 0;
  const std::string spelling = spelling_of(root);
  require_same(spelling, spelling_of(parse_config({"again.conf", spelling}, sandbox)), "a config in quotes reads back");
  try_values(root);
  // Finding the nearest of all zones' names is so slow that only a config of nothing else is tried.
  if (root.sections.empty() && root.parameters.size() == 1 && root.parameters[0].key == "zone") {
    try_as<TimeZone>(root.parameters[0]);
  }
  return 0;
}
