#pragma once

#include <optional>

#include "formats/field_path.h"

namespace lagline {

/// A time that each record holds, as --rowtime and --arrival name them.
class TimeField {
 public:
  TimeField(std::string_view flag, const std::string& field) : flag_(flag) {
    if (!field.empty()) path_.emplace(field);
  }

  /// In ms; nothing if the flag was not given. Throws RowError.
  [[nodiscard]] std::optional<int64_t> read(const Value& record) const;

 private:
  std::string_view flag_;
  std::optional<FieldPath> path_;
};

}  // namespace lagline
