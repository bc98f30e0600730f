#pragma once

#include "formats/json.h"
#include "pipeline/plugin/formatter.h"

namespace lagline {

/// Formats records singly, for an output that makes a message of each.
class OneByOne {
 public:
  explicit OneByOne(const Formatter& formatter) : formatter_(formatter) {}

  /// What is no object is written as JSON. The result is valid until the next call.
  std::string_view format(const std::string& tag, Instant time, const Value& value) {
    text_.clear();
    if (!value.is_object()) return text_ = to_json(value);
    one_.tag = tag;
    one_.records.clear();
    one_.arena().clear();
    one_.add(time, value);
    formatter_.format(one_, text_);
    return text_;
  }

 private:
  const Formatter& formatter_;
  Batch one_{""};
  std::string text_;
};

}  // namespace lagline
