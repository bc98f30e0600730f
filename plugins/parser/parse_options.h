#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/parser/field_type.h"
#include "plugins/parser/line_parser.h"
#include "plugins/shared/time_reader.h"
#include "plugins/shared/zone_options.h"

namespace lagline {

/// Where a format keeps its time and how it writes it, unless the options say otherwise.
struct TimeDefaults {
  std::optional<std::string_view> key = "time";
  std::vector<std::string_view> formats;
  bool keeps_key = false;
  bool is_iso8601_first = false;  // the format is fixed, so time_format is tried only if that fails
};

/// The steps shared by all parsers that produce fields: extract the time, then set nulls, then convert types.
class ParseOptions {
 public:
  static void describe(Schema<ParseOptions>& s);
  void configure(const Setup& setup, const TimeDefaults& defaults = {});
  /// Converts a field as `types` would, unless it has a type already. Throws Error.
  void add_type(const std::string& key, std::string_view type);

  /// The time for the records of one batch that have none of their own.
  [[nodiscard]] Instant now() const { return clock_->now(); }

  /// Finishes a record whose time is now(). If its own time is bad, this says why in `cause` and returns false.
  [[nodiscard]] bool finish(Record& record, std::string& cause) const;
  /// Finishes the record that was last added for `line`, or takes it back and rejects the line.
  void finish(const Line& line) const;

 private:
  enum class TimeType { String, Unixtime, Float, Mixed };

  void configure_time(const Setup& setup, const TimeDefaults& defaults);
  bool finish(Record& record, bool needs_time, std::string& cause) const;
  bool take_time(Record& record, bool needs_time, std::string& cause) const;
  void convert(Record& record, std::string_view key, const FieldType& type, Instant now) const;
  [[nodiscard]] bool stands_for_null(const Value& value) const;

  std::optional<std::string> time_key_;
  TimeType time_type_ = TimeType::String;
  std::optional<std::string> time_format_;
  std::vector<std::string> time_format_fallbacks_;
  bool keep_time_key_ = false;
  bool estimate_current_event_ = true;
  ZoneOptions zone_;
  StringPairs type_names_;
  bool null_empty_string_ = false;
  std::optional<Regex> null_value_pattern_;

  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
  TimeReader time_reader_;
  std::vector<std::pair<std::string, FieldType>> types_;
};

}  // namespace lagline
