#pragma once

#include <functional>

#include "formats/field_path.h"
#include "formats/packed.h"
#include "pipeline/sql/input/application.h"

namespace lagline::sql {

/// Turns JSON records into rows of typed columns.
class Mapper {
 public:
  /// Throws Error for a bad path.
  explicit Mapper(std::vector<Column> columns);

  /// Adds the top-level fields that it reads; all of them if it must.
  void select_fields(FieldSelection& selection) const;

  /// How many rows the record makes: one, or one for each element of the array that the paths expand.
  [[nodiscard]] size_t row_count(const Value& record) const {
    return expanded_ ? std::max<size_t>(elements_of(record).size(), 1) : 1;
  }
  /// Sets a value for each column to that in one of those rows. They may view the record and `arena`. Throws RowError.
  void read_row(const Value& record, size_t row, std::span<Value> values, Arena& arena) const;

 private:
  struct Source {
    enum From { NamedField, Record, Element } from;
    std::optional<FieldPath> path;  // none for the record or the element itself
  };

  Source source_for(const Column& column);
  [[nodiscard]] const Value* find(const Source& source, const Value& record, size_t row) const;
  [[nodiscard]] std::span<const Value> elements_of(const Value& record) const;

  std::vector<Column> columns_;
  std::vector<Source> sources_;
  std::optional<FieldPath> expanded_;
};

/// A JSON value as a value of `type`, by the service's coercion table. Throws RowError.
Value coerce(const Value& json, const Type& type, Arena& arena);

/// The fields of a CSV row as a record with these columns' names.
Value record_of_row(std::span<const Value> fields, std::span<const std::string> names, Arena& arena);

/// The name of the field that a column reads, without the path to it.
std::string field_name_of(const Column& column);

struct InputNumber {
  std::string prefix;
  uint32_t number;
};
/// Takes apart a name such as SOURCE_SQL_STREAM_002.
std::optional<InputNumber> input_number_of(std::string_view name);

}  // namespace lagline::sql
