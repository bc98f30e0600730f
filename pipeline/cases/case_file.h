#pragma once

// The file of `lagline test`; docs/testing-configs.md has its format.

#include <optional>

#include "formats/config/yaml_document.h"
#include "formats/value.h"

namespace lagline {

/// Its nodes keep their places, so that a difference can be shown at its field.
struct ExpectedRecord {
  Location at;
  YamlNode::Pointer tag;  // these three may be null
  YamlNode::Pointer time;
  YamlNode::Pointer fields;
  bool allows_other_fields = false;
};

struct ExpectedOutput {
  std::string id;
  Location at;
  uint64_t count = 0;
  std::vector<ExpectedRecord> records;  // none if only the count is given
};

struct ExpectedDrop {
  std::string reason;
  Location at;
  uint64_t count = 0;
};

struct TestCase {
  std::string name;
  Location at;

  YamlNode::Pointer source;  // null if it is not given
  std::optional<std::string> path;
  std::optional<std::string> tag;
  std::optional<Instant> now;
  std::vector<std::string> lines;
  std::vector<YamlNode::Pointer> records;  // in place of lines
  std::vector<YamlNode::Entry> lookups;    // by filter

  bool has_expectation = false;
  std::vector<ExpectedOutput> outputs;
  std::vector<ExpectedDrop> drops;
};

/// Throws Error, also if there is no case.
std::vector<TestCase> read_cases(const ConfigFile& file);

/// What a node means as JSON. Only null, true, false and JSON's numbers are not text. It views the node.
Value value_of(const YamlNode& node, Arena& arena);
/// Throws Error.
Instant instant_of(const YamlNode& node);

}  // namespace lagline
