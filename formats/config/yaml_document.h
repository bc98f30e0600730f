#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/config/parser.h"

namespace lagline {

/// A value in a YAML config, with its aliases, merges and includes resolved. An alias shares its anchor's node.
struct YamlNode {
  using Pointer = std::shared_ptr<const YamlNode>;
  enum class Kind { Scalar, List, Map };
  enum class Tag {
    None,
    Text,      // a scalar in quotes or in a block, or with !!str: it is no number, bool or null
    Json,      // !fluent/json
    Template,  // !fluent/s
  };
  struct Entry {
    Pointer key;  // a scalar
    Pointer value;
  };

  Kind kind = Kind::Scalar;
  Tag tag = Tag::None;
  Location at;
  std::string text;
  std::vector<Pointer> items;
  std::vector<Entry> entries;  // each key once
  bool defines_anchors = false;
};

/// Reads a file's one document. What its aliases and includes expand to is bounded in size and depth, so the result may
/// be walked as a tree. Throws Error.
YamlNode::Pointer read_yaml(const ConfigFile& file, ConfigEnvironment& environment);

}  // namespace lagline
