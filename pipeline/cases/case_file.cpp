#include "pipeline/cases/case_file.h"

#include <algorithm>
#include <array>

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"

namespace lagline {
namespace {

using NodeKind = YamlNode::Kind;

class NoEnvironment final : public ConfigEnvironment {
 public:
  std::vector<ConfigFile> include(std::string_view /*pattern*/, const Location& /*from*/) override {
    fail("cases cannot include a file; give lagline test several files");
  }
  Evaluated evaluate(std::string_view /*code*/, const Location& at) override { fail_at(at, "cases cannot hold Ruby"); }
};

bool is_null_node(const YamlNode& node) {
  return node.kind == NodeKind::Scalar && node.tag != YamlNode::Tag::Text &&
         (node.text.empty() || node.text == "~" || node.text == "null");
}

const YamlNode& as_map(const YamlNode& node, std::string_view what) {
  if (node.kind != NodeKind::Map) fail_at(node.at, "{}", what);
  return node;
}

const std::string& text_in(const YamlNode::Entry& entry) {
  if (entry.value->kind != NodeKind::Scalar || entry.value->text.empty()) {
    fail_at(entry.key->at, "{} needs a text", entry.key->text);
  }
  return entry.value->text;
}

uint64_t count_in(const YamlNode& node, std::string_view what) {
  const std::optional<int64_t> count = parse_integer(node.text);
  if (!count || *count < 0) fail_at(node.at, "{}", what);
  return *count;
}

void check_keys(const YamlNode& map, std::string_view what, std::span<const std::string_view> known) {
  for (const auto& [key, value] : map.entries) {
    if (std::ranges::count(known, key->text) > 0) continue;
    const std::optional<std::string_view> meant = nearest_word(key->text, known);
    fail_at(key->at, "{} has no key {}; {}", what, printable(key->text),
            meant ? fmt::format("did you mean {}?", *meant) : "its keys are " + join(known, ", "));
  }
}

std::vector<std::string> read_lines(const YamlNode& node) {
  constexpr std::string_view kAdvice = "write lines: | and the lines below it, or a list of texts in quotes";
  std::vector<std::string> lines;
  if (node.kind == NodeKind::Map) fail_at(node.at, "{}", kAdvice);
  for (const YamlNode::Pointer& item : node.items) {
    if (item->kind != NodeKind::Scalar) fail_at(item->at, "{}", kAdvice);
    lines.push_back(item->text);
  }
  std::string_view text = node.text;
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (!text.empty()) std::ranges::for_each(split(text, '\n'), [&](auto line) { lines.emplace_back(line); });
  return lines;
}

ExpectedRecord read_expected_record(const YamlNode& node) {
  constexpr std::array<std::string_view, 4> kKeys{"record", "contains", "tag", "time"};
  check_keys(as_map(node, "write an expected record as - record: {...}"), "an expected record", kKeys);
  ExpectedRecord expected{node.at};
  for (const YamlNode::Entry& entry : node.entries) {
    const auto& [key, value] = entry;
    if (key->text == "tag") {
      text_in(entry);
      expected.tag = value;
    } else if (key->text == "time") {
      instant_of(*value);
      expected.time = value;
    } else {
      if (expected.fields) fail_at(key->at, "give record or contains, but not both");
      as_map(*value, key->text + " needs a map of fields");
      expected.fields = value;
      expected.allows_other_fields = key->text == "contains";
    }
  }
  return expected;
}

ExpectedOutput read_expected_output(const YamlNode::Entry& entry) {
  ExpectedOutput output{entry.key->text, entry.key->at};
  for (const YamlNode::Pointer& item : entry.value->items) output.records.push_back(read_expected_record(*item));
  output.count = entry.value->kind == NodeKind::List
                     ? output.records.size()
                     : count_in(*entry.value, "an output needs a list of records, or their number");
  return output;
}

void read_entry(const YamlNode::Entry& entry, TestCase& test) {
  const std::string& key = entry.key->text;
  const YamlNode& value = *entry.value;
  test.has_expectation |= key == "expect" || key == "dropped";
  if (key == "name") {
    test.name = text_in(entry);
  } else if (key == "source") {
    text_in(entry);
    test.source = entry.value;
  } else if (key == "path") {
    test.path = text_in(entry);
  } else if (key == "tag") {
    test.tag = text_in(entry);
  } else if (key == "now") {
    test.now = instant_of(value);
    if (*test.now < Instant() || *test.now > kLatestClockReading) fail_at(value.at, "no clock can show this time");
  } else if (key == "lines") {
    test.lines = read_lines(value);
  } else if (key == "records") {
    if (value.kind != NodeKind::List) fail_at(value.at, "records needs a list");
    for (const YamlNode::Pointer& item : value.items) as_map(*item, "a record is a map of fields");
    test.records = value.items;
  } else if (key == "lookups") {
    test.lookups = as_map(value, "lookups needs a map, with a filter's id as each key").entries;
    for (const YamlNode::Entry& each : test.lookups) as_map(*each.value, "a filter's answer is a map of fields");
  } else if (key == "expect") {
    for (const auto& each : as_map(value, "expect needs a map, with an output's id as each key").entries) {
      test.outputs.push_back(read_expected_output(each));
    }
  } else {
    for (const auto& [reason, count] : as_map(value, "dropped needs a map such as {filtered_out: 1}").entries) {
      test.drops.push_back({reason->text, reason->at, count_in(*count, "a reason needs a number of records")});
    }
  }
}

TestCase read_case(const YamlNode& node) {
  constexpr std::array<std::string_view, 10> kKeys{"name",  "source",  "path",    "tag",    "now",
                                                   "lines", "records", "lookups", "expect", "dropped"};
  check_keys(as_map(node, "a case is a map, with keys such as name, lines and expect"), "a case", kKeys);
  TestCase test{fmt::format("the case on line {}", node.at.line), node.at};
  for (const YamlNode::Entry& entry : node.entries) read_entry(entry, test);
  if (test.lines.empty() == test.records.empty()) fail_at(node.at, "a case needs either lines or records");
  if (test.tag && test.records.empty()) fail_at(node.at, "tag goes with records; lines get theirs from the source");
  if (test.path && test.lines.empty()) fail_at(node.at, "path goes with lines");
  return test;
}

}  // namespace

std::vector<TestCase> read_cases(const ConfigFile& file) {
  NoEnvironment environment;
  const YamlNode::Pointer root = read_yaml(file, environment);
  if (root->items.empty()) fail_at(root->at, "expected a list of cases, each of which starts like - name: ...");
  std::vector<TestCase> cases;
  for (const YamlNode::Pointer& item : root->items) cases.push_back(read_case(*item));
  return cases;
}

Value value_of(const YamlNode& node, Arena& arena) {
  if (node.kind == NodeKind::List) {
    std::vector<Value> items;
    for (const YamlNode::Pointer& item : node.items) items.push_back(value_of(*item, arena));
    return Value::array(arena.copy<Value>(items));
  }
  if (node.kind == NodeKind::Map) {
    std::vector<Field> fields;
    for (const auto& [key, value] : node.entries) fields.push_back({key->text, value_of(*value, arena)});
    return Value::object(arena.copy<Field>(fields));
  }
  if (is_null_node(node)) return {};
  if (node.tag == YamlNode::Tag::Text) return Value::text(node.text);
  if (node.text == "true" || node.text == "false") return Value::boolean(node.text == "true");
  if (is_digit(node.text.back())) {
    if (const Result<Value> number = JsonReader().read(node.text, arena)) return *number;
  }
  return Value::text(node.text);
}

Instant instant_of(const YamlNode& node) {
  if (const Result<Moment> moment = parse_iso8601(node.text, TimeZone::utc())) {
    if (const Result<Instant> time = moment->instant()) return *time;
  }
  fail_at(node.at, "write a time like 2027-01-05T10:02:03.045Z");
}

}  // namespace lagline
