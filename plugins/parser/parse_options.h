#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plugins/parser/field_type.h"
#include "plugins/parser/time_reader.h"
#include "plugins/shared/zone_options.h"

namespace lagline {

// What a parser's bad lines are counted under.
constexpr std::string_view kUnmatchedLine = "unmatched_line";
constexpr std::string_view kBadTime = "bad_time";

/// What every parser that yields fields does with them: it takes out the time, then sets nulls, then types.
class ParseOptions {
 public:
  static void describe(Schema<ParseOptions>& s);
  void configure(const Setup& setup);

  /// The time for the records of one batch that have none of their own.
  [[nodiscard]] Instant now() const { return clock_->now(); }

  /// Finishes a record whose time is now(). If its own time is bad, this says why in `cause` and returns false.
  [[nodiscard]] bool finish(Record& record, std::string& cause) const;

 private:
  enum class TimeType { String, Unixtime, Float, Mixed };

  void configure_time(const Setup& setup);
  bool take_time(Record& record, std::string& cause) const;
  [[nodiscard]] bool stands_for_null(const Value& value) const;

  std::string time_key_;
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
  TimeReader time_reader_;
  std::vector<std::pair<std::string, FieldType>> types_;
};

}  // namespace lagline
