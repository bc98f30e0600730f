#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>

#include "formats/record.h"
#include "pipeline/ruby/runtime/host.h"
#include "pipeline/ruby/runtime/object.h"

namespace lagline::ruby {

class Node;

/// The state of one evaluation.
struct Context {
  Record& record;
  std::string_view tag;
  const Environment& environment;
  std::span<Object> locals;
  Object* last_match;    // Ruby's $~; null if the code never reads it
  Record* shallow_copy;  // see Expression::evaluate()

  [[nodiscard]] Arena& arena() const { return record.arena(); }
};

/// A name that the caller offers to the code. It costs nothing unless the code reads it.
struct Variable {
  std::string_view name;
  TypeSet type;
  Object (*read)(const Context&);
};

/// With `record` in scope, code may also assign to its fields and delete them.
extern const Variable kRecord;
extern const Variable kTag;
extern const Variable kTagParts;
extern const Variable kTagPrefix;
extern const Variable kTagSuffix;
extern const Variable kHostname;
/// `time`, as fluentd's event time or as a local Time.
extern const Variable kEventTime;
extern const Variable kLocalTime;

/// What each @name stands for.
using InstanceVariables = std::map<std::string, std::shared_ptr<const Node>>;

/// What code is compiled against.
struct Scope {
  std::span<const Variable> variables;
  Environment environment;
  InstanceVariables prepared;
  /// Code that runs once, at load, reports its errors then. So, as in Ruby, an unknown name is an error only if
  /// it is reached.
  bool runs_once = false;
  /// An unknown name stands for the record's field of that name.
  bool fields_are_variables = false;
};

}  // namespace lagline::ruby
