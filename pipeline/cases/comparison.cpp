#include "pipeline/cases/comparison.h"

#include <algorithm>

#include "formats/json.h"
#include "formats/numeral.h"
#include "formats/text.h"
#include "formats/units.h"

namespace lagline {
namespace {

constexpr size_t kLongestShown = 300;
constexpr size_t kMaxSurplusShown = 3;

std::string shown(const Value& value) { return printable(to_json(value), kLongestShown); }

/// As a config's record accessor names it.
std::string path_to(const std::string& parent, std::string_view key) {
  const bool is_word = !key.empty() && std::ranges::all_of(key, is_word_char);
  return is_word ? fmt::format("{}.{}", parent, key) : fmt::format("{}['{}']", parent, printable(key));
}

/// Two long texts would be cut before they differ.
std::string describe_difference(const Value& expected, const Value& actual) {
  if (expected.is_text() && actual.is_text()) {
    const std::string_view a = expected.as_text();
    const std::string_view b = actual.as_text();
    const size_t same = utf8_length(a.substr(0, std::ranges::mismatch(a, b).in1 - a.begin()));
    if (constexpr size_t kContext = 40; same > 2 * kContext) {
      const size_t skipped = utf8_prefix(a, same - kContext).size();
      return fmt::format("after {} equal characters, expected {}, got {}", same - kContext,
                         shown(Value::text(a.substr(skipped))), shown(Value::text(b.substr(skipped))));
    }
  }
  return fmt::format("expected {}, got {}", shown(expected), shown(actual));
}

class Comparison {
 public:
  void compare_output(const ExpectedOutput& expected, std::span<const CaseResult::OutputRecord> records) {
    const std::string id = printable(expected.id);
    if (expected.count != records.size()) {
      subject_ = id;
      add(expected.at, fmt::format("expected {}, got {}", describe_records(expected.count), records.size()));
    }
    for (size_t i = 0; i < std::min(expected.records.size(), records.size()); ++i) {
      subject_ = fmt::format("{}, record {}", id, i + 1);
      compare_record(expected.records[i], records[i]);
    }
    for (size_t i = expected.count; i < records.size() && i < expected.count + kMaxSurplusShown; ++i) {
      subject_ = fmt::format("{}, record {}", id, i + 1);
      add(expected.at, fmt::format("not expected: tag {}, {}", printable(records[i].tag),
                                   printable(records[i].json, kLongestShown)));
    }
  }

  void compare_drops(const ExpectedDrop& expected, const CaseResult::Drops& drops) {
    if (expected.count == drops.count) return;
    subject_ = "dropped as " + printable(expected.reason);
    add(expected.at, fmt::format("expected {}, got {}{}", describe_records(expected.count), drops.count,
                                 drops.count > 0 ? ", by " + drops.plugins : ""));
  }

  std::vector<std::string> differences;

 private:
  void compare_record(const ExpectedRecord& expected, const CaseResult::OutputRecord& actual) {
    if (expected.tag && expected.tag->text != actual.tag) {
      add(expected.tag->at, fmt::format("tag: expected {}, got {}", printable(expected.tag->text, kLongestShown),
                                        printable(actual.tag, kLongestShown)));
    }
    if (expected.time && instant_of(*expected.time) != actual.time) {
      add(expected.time->at,
          fmt::format("time: expected {}, got {}{}", exact_iso8601(instant_of(*expected.time)),
                      exact_iso8601(actual.time), actual.time_is_estimated ? ", since no time was parsed" : ""));
    }
    if (!expected.fields) return;
    allows_other_fields_ = expected.allows_other_fields;
    const Result<Value> fields = JsonReader().read(actual.json, arena_);
    if (!fields) return add(expected.at, fmt::format("cannot be compared: {}", fields.reason()));
    compare_value(*expected.fields, *fields, "$");
  }

  void compare_value(const YamlNode& node, const Value& actual, const std::string& path) {
    if (node.kind == YamlNode::Kind::Map && actual.is_object()) return compare_fields(node, actual, path);
    if (node.kind == YamlNode::Kind::List && actual.is_array() && node.items.size() == actual.items().size()) {
      for (size_t i = 0; i < node.items.size(); ++i) {
        compare_value(*node.items[i], actual.items()[i], fmt::format("{}[{}]", path, i));
      }
      return;
    }
    const Value expected = value_of(node, arena_);
    if (approximated(expected) == approximated(actual)) return;
    add(node.at, fmt::format("{}: {}", path, describe_difference(expected, actual)));
  }

  void compare_fields(const YamlNode& map, const Value& actual, const std::string& path) {
    for (const auto& [key, node] : map.entries) {
      if (const Value* found = actual.find(key->text)) {
        compare_value(*node, *found, path_to(path, key->text));
      } else {
        add(key->at, fmt::format("{}: expected {}, but there is no such field", path_to(path, key->text),
                                 shown(value_of(*node, arena_))));
      }
    }
    if (allows_other_fields_) return;
    for (const Field& field : actual.fields()) {
      if (std::ranges::any_of(map.entries, [&](const auto& each) { return each.key->text == field.key; })) continue;
      add(map.at, fmt::format("{}: not expected, got {}", path_to(path, field.key), shown(field.value)));
    }
  }

  void add(const Location& at, std::string_view text) {
    differences.push_back(fmt::format("{}: {}: {}", at.to_string(), subject_, text));
  }

  Arena arena_;
  std::string subject_;
  bool allows_other_fields_ = false;
};

}  // namespace

std::vector<std::string> compare(const TestCase& test, const CaseResult& result) {
  Comparison comparison;
  for (const ExpectedOutput& expected : test.outputs) {
    const auto found = result.outputs.find(expected.id);
    if (found == result.outputs.end()) {
      std::vector<std::string_view> ids;
      for (const auto& each : result.outputs) ids.emplace_back(each.first);
      fail_at(expected.at, "records end in no output {}; they can end in {}", printable(expected.id),
              ids.empty() ? "none" : printable(join(ids, ", "), 2000));
    }
    comparison.compare_output(expected, found->second);
  }
  for (const auto& [id, records] : result.outputs) {
    if (std::ranges::count(test.outputs, id, &ExpectedOutput::id) == 0)
      comparison.compare_output({id, test.at}, records);
  }
  for (const ExpectedDrop& expected : test.drops) {
    const auto found = result.drops.find(expected.reason);
    comparison.compare_drops(expected, found != result.drops.end() ? found->second : CaseResult::Drops());
  }
  for (const auto& [reason, drops] : result.drops) {
    if (std::ranges::count(test.drops, reason, &ExpectedDrop::reason) > 0) continue;
    comparison.compare_drops({reason, test.at}, drops);
  }
  return std::move(comparison.differences);
}

}  // namespace lagline
