#include <map>
#include <random>

#include "formats/config/yaml_config.h"
#include "tests/support/basics.h"

namespace lagline::test {
namespace {

/// An include names all the files that start with its text.
struct YamlFiles : ConfigEnvironment {
  std::map<std::string, std::string> files;
  std::string worker;

  std::vector<ConfigFile> include(std::string_view pattern, const Location& /*from*/) override {
    std::vector<ConfigFile> found;
    for (const auto& [path, text] : files) {
      if (path.starts_with(pattern)) found.push_back({path, text});
    }
    return found;
  }
  Evaluated evaluate(std::string_view code, const Location& /*at*/) override {
    return {code == "unset" ? "" : code == "worker_id" ? worker : fmt::format("({})", code)};
  }
  void enter(const Section& section) override {
    if (section.name == "worker") worker = section.argument;
  }

  static std::string outline(const Section& section) {
    std::string out;
    for (const Parameter& each : section.parameters) out += each.key + (each.is_unset ? "?" : "=" + each.value) + ";";
    for (const Section& each : section.sections) {
      out += fmt::format("<{}{}{}>{}</>", each.name, each.argument.empty() ? "" : " ", each.argument, outline(each));
    }
    return out;
  }
  std::string read(std::string text) { return outline(parse_yaml_config({"f", std::move(text)}, *this)); }
  std::string value(const std::string& text) {
    const std::string whole = read("system:\n  k: " + text);
    return whole.substr(9, whole.size() - 13);
  }
  std::string fault(const std::string& text) {
    return error_of([&] { read(text); });
  }
};

TEST_CASE_FIXTURE(YamlFiles, "a YAML config gives the sections that the other syntax does") {
  const std::string yaml = read(R"(
system: {log_level: warn}
config:
  - source: {$type: tail, $id: in, $label: '@A', parse: {$type: json}}
  - worker:
      config:
        - filter: {$tag: a.**, $log_level: debug, id: !fluent/s "#{worker_id}"}
      $arg: 2
  - label:
      $name: '@A'
      config:
        - match:
            $tag: [a, 'b.{c,d}']
            buffer: {$arg: [tag, time], timekey: 1h}
            store:
              - {$type: null}
              - {$type: stdout, $arg: ignore_error}
)");
  const char* classic =
      "<system>\nlog_level warn\n</system>\n<source>\n@type tail\n@id in\n@label @A\n<parse>\n@type json\n</parse>\n"
      "</source>\n<worker 2>\n<filter a.**>\n@log_level debug\nid 2\n</filter>\n</worker>\n<label @A>\n"
      "<match a b.{c,d}>\n<buffer tag,time>\ntimekey 1h\n</buffer>\n<store>\n@type null\n</store>\n"
      "<store ignore_error>\n@type stdout\n</store>\n</match>\n</label>";
  CHECK(yaml == outline(parse_config({"f", classic}, *this)));
  CHECK(read("# nothing\n").empty());
  CHECK(read("\xEF\xBB\xBF---\r\nsystem:\r\n  a: 1\r\nconfig:\r\n---\r\n") == "<system>a=1;</>");
}

TEST_CASE_FIXTURE(YamlFiles, "YAML values become an option's text") {
  CHECK(value("Off") == "=false");
  CHECK(value("'off'") == "=off");
  CHECK(value("!!str off") == "=off");
  CHECK(value("0640") == "=0640");
  CHECK(value("") == "=");
  CHECK(value("~") == "?");
  CHECK(value("|\n    a\n    b\n") == "=a\nb\n");
  CHECK(value(R"("#{a}")") == "=#{a}");
  CHECK(value(R"(!fluent/s '"#{a["}"]}\t')") == "=\"(a[\"}\"])\t");
  CHECK(value(R"(!fluent/s "#{unset}")") == "?");
  CHECK(value("[a, 1.50, '2', 007, 1.2.3, yes, ~, !fluent/s '#{b}']") ==
        R"x(=["a",1.50,"2","007","1.2.3",true,null,"(b)"])x");
  CHECK(value("!fluent/json [{a: {b: []}}]") == R"(=[{"a":{"b":[]}}])");
  CHECK(value("1\n  k: 2") == "=2");
}

TEST_CASE_FIXTURE(YamlFiles, "a map's own keys win over merged ones, and earlier merges over later") {
  CHECK(read("x: [&a {p: 1, q: 1, s: {t: 1}}, &b {q: 2, r: 2}]\nsystem: {p: 0, <<: [*a, *b], s: {u: 1}}") ==
        "<system>p=0;q=1;r=2;<s>u=1;</></>");
}

TEST_CASE_FIXTURE(YamlFiles, "!include splices lists in, and gives a lone file's map") {
  files = {{"d/1", "- source: {a: 1}\n- !include e"}, {"d/2", ""}, {"d/3", "match: {}"}, {"e", "- filter: {}"}};
  CHECK(read("config:\n- !include d\n- !include none") == "<source>a=1;</><filter></><match></>");
  CHECK(read("config: !include e") == "<filter></>");
  CHECK(read("system: {<<: !include d/3}") == "<system><match></></>");
  files["e"] = "\n- filter: 1";
  CHECK(fault("config: !include d") == "e:2:3: filter needs its options below it, indented further");
}

TEST_CASE_FIXTURE(YamlFiles, "a fault in a YAML config has its place, and advice where it is a common one") {
  const std::map<std::string, std::string> starts{
      {"config:\n  - source:\n    $type: tail", "f:2:5: source needs its options below it"},
      {"config:\n  - match:\n      $tag: **", "f:3:14: a value that starts with a sign such as * or @"},
      {"config:\n  - source:\n      $label: @A", "f:3:15: a value that starts with a sign"},
      {"config:\n  - match:\n      $tag: {a,b}", "f:3:13: this must be text or a list"},
      {"# é\nsystem:\n\ta: 1", "f:3:1: YAML takes no tab here"},
      {"system:\n  a: \"b\n", "f:3:1: found unexpected end of stream while scanning a quoted scalar from line 2"},
      {"system:\n  a: caf\xE9 x", "f:2:10: invalid trailing UTF-8 octet; save the file as UTF-8"},
      {"system:\n  a: {b: 1}\n  a: {b: 2}", "f:3:3: a is on line 2 already"},
      {"system:\n  a: !secret x", "f:2:6: the tags are"},
      {"system: &a {b: *a}", "f:1:16: no finished anchor"},
      {"system: {<<: 1}", "f:1:10: << needs a map"},
      {"system: {a-b: {}}", "f:1:10: a map is a section"},
      {"system:\n  a: !fluent/s \"b#{c\"", "f:2:18: this #{ is not closed"},
      {"system: {}\n---\nconfig: []", "f:2:1: the file must be one YAML document"},
      {"confg: []", "f:1:1: the top level has the keys config and system"},
      {"<source>\n</source>", "f:1:1: a YAML config is a map"},
  };
  for (const auto& [text, start] : starts) CHECK(fault(text).substr(0, start.size()) == start);
}

TEST_CASE_FIXTURE(YamlFiles, "aliases and includes cannot expand without bound") {
  std::string wide = "a0: &a0 [x, x]\n";
  std::string deep = "a0: &a0 []\n";
  for (int i = 1; i < 100; ++i) {
    wide += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    deep += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  CHECK(fault(wide).ends_with("expands to more than 16 MiB"));
  files["self"] = "- !include self";
  for (const std::string& text : {deep, std::string(100'000, '['), std::string("config: !include self")}) {
    CHECK(fault(text).find("nest more than 64 deep") != std::string::npos);
  }
  for (int i = 10; i < 35; ++i) {
    files[std::to_string(i)] = fmt::format("[!include {0}, !include {0}] #{1}", i + 1, std::string(2000, 'x'));
  }
  CHECK(fault("config: !include 10").ends_with("expands to more than 16 MiB"));
}

TEST_CASE_FIXTURE(YamlFiles, "any edit of a YAML config gives sections, or an error with a line") {
  const std::string whole =
      "x: &a {p: [1, on]}\nconfig:\n- match:\n    <<: *a\n    $tag: [a, 'b']\n    s: !fluent/s \"#{c}\"\n";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text = whole;
    for (int edit = 0; edit < 2; ++edit) text[random() % text.size()] = whole[random() % whole.size()];
    const std::string outcome = fault(text);
    CHECK_MESSAGE((outcome == "no error" || (outcome.starts_with("f:") && outcome[2] != ' ')), text);
  }
}

}  // namespace
}  // namespace lagline::test
