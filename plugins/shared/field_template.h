#pragma once

#include <variant>

#include "pipeline/context/setup.h"
#include "pipeline/ruby/expression.h"

namespace lagline {

/// One line of a Transformation's <record>, compiled. A JSON value is a tree, whose keys and strings may
/// all hold placeholders.
class FieldTemplate {
 public:
  struct Style {
    bool has_ruby;
    bool keeps_types;
    bool has_bare_fields;  // ${name} is a field, and ${tags[N]} a part of the tag
  };

  /// Throws Error.
  FieldTemplate(const Parameter& line, Style style, const Setup& setup);

  /// An option's text, with the same placeholders. Throws Error.
  static ruby::Template compile_text(const Parameter& option, Style style, const Setup& setup);

  struct Built {
    std::string_view key;
    ruby::Object value;
  };
  /// Computes the field from `original`, of which `result` is a shallow copy. Throws Error.
  Built build(Record& original, std::string_view tag, Record& result, ruby::BatchCache& memo) const;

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
                            ruby::BatchCache& memo);

  Arena constants_;
  std::optional<ruby::Template> key_;
  Part value_;
};

}  // namespace lagline
