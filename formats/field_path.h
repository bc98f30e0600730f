#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/record.h"

namespace lagline {

/// The path to one value in a record: a plain key (dots included), `$.a.b[0]` or `$['a b'][-1]`.
class FieldPath {
 public:
  using Step = std::variant<std::string, int64_t>;

  FieldPath() = default;
  /// Throws Error if `text` starts like a path but is not one.
  explicit FieldPath(std::string_view text);
  /// The top-level field `key`, even if it looks like a path.
  static FieldPath literal(std::string_view key);

  /// As the user wrote it.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  /// The top-level field that contains the value, or nothing if the path starts with an index.
  [[nodiscard]] std::string_view root_key() const;

  /// The value, or null if the path does not exist.
  [[nodiscard]] const Value* find(const Value& root) const;
  [[nodiscard]] const Value* find(const Record& record) const { return find(record.object()); }

  /// Removes the value, if there is one. Containers on the path are copied, since other records may share them.
  void remove(Record& record) const;

 private:
  std::string text_;
  std::vector<Step> steps_;
};

}  // namespace lagline
