#pragma once

#include <unordered_map>

#include "formats/value.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql {

/// Proposes the columns for some sample records.
class Discovery {
 public:
  /// With `all_text`, as in CSV, a string that spells a number or a truth value counts as one.
  explicit Discovery(bool all_text) : all_text_(all_text) {}

  void add(const Value& record);

  /// Columns with types large enough for the samples; with `roomy`, the largest types of each kind. Throws Error if
  /// there were no samples.
  [[nodiscard]] std::vector<Column> columns(bool roomy) const;

 private:
  struct SeenField {
    std::string key;
    std::string parent;
    std::string path;
    Type type;
    size_t longest = 0;
    // Of a CSV column.
    int64_t lead_of_typed_values = 0;
    std::string first_text;
  };

  void add_fields(const Value& object, const std::string& path, std::string_view parent, int depth);
  static void note_cell(SeenField& seen, const Type& type, std::string_view text);
  [[nodiscard]] Type type_of(const Value& value) const;

  const bool all_text_;
  std::vector<SeenField> seen_;
  std::unordered_map<std::string, size_t> by_path_;
};

/// The CREATE STREAM for an input with these columns.
std::string declaration_of(std::string_view stream, std::span<const Column> columns);

}  // namespace lagline::sql
