#pragma once

#include "pipeline/schema/schema.h"
#include "plugins/shared/field_template.h"

namespace lagline {

/// What record_transformer and record_reformer do to a record. Each declares enable_ruby and auto_typecast itself.
class Transformation {
 public:
  static void describe(Schema<Transformation>& s);
  void configure(const Setup& setup, FieldTemplate::Style style);

  /// Throws Error, and may have changed `original` by then.
  Record apply(Record& original, std::string_view tag, ruby::BatchCache& memo) const;

 private:
  [[nodiscard]] Result<Moment> moment_of(const ruby::Object& object, const Record& record) const;

  std::vector<Section> record_sections_;
  bool renew_record_ = false;
  std::vector<std::string> keep_keys_;
  std::optional<std::string> renew_time_key_;
  std::vector<FieldPath> remove_keys_;

  std::vector<FieldTemplate> fields_;
  TimeZone zone_ = TimeZone::local();
};

}  // namespace lagline
