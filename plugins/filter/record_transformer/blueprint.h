#pragma once

#include <variant>

#include "formats/ruby/expression.h"
#include "pipeline/plugin/setup.h"

namespace lagline {

/// One line of record_transformer's <record>, compiled. A JSON value is a tree, whose keys and strings may all hold
/// placeholders.
class Blueprint {
 public:
  struct Style {
    bool has_ruby;
    bool keeps_types;
  };

  /// Throws Error.
  Blueprint(const Parameter& line, Style style, const Setup& setup);

  struct Built {
    std::string_view key;
    ruby::Object value;
  };
  /// Works out the field from `original`, of which `result` is a shallow copy. Throws Error.
  Built build(Record& original, std::string_view tag, Record& result, ruby::BatchMemo& memo) const;

 private:
  struct Part;
  struct Array {
    std::vector<Part> items;
  };
  struct Hash {
    std::vector<ruby::Template> keys;
    std::vector<Part> values;
  };
  struct Part {
    std::variant<Value, ruby::Template, Array, Hash> content;
  };
  class Compiler;

  static ruby::Object build(const Part& part, Record& original, std::string_view tag, Record& result,
                            ruby::BatchMemo& memo);

  Arena constants_;
  std::optional<ruby::Template> key_;
  Part value_;
};

}  // namespace lagline
