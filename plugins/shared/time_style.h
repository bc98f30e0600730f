#pragma once

#include "formats/time/iso8601.h"
#include "pipeline/schema/schema.h"
#include "plugins/shared/zone_options.h"

namespace lagline {

/// How a plugin prints an event's time: `time_format` and the zone options.
class TimeStyle {
 public:
  static void describe(Schema<TimeStyle>& s) {
    s.option("time_format", &TimeStyle::format_).help("The time's form, as for strftime.");
    s.include(&TimeStyle::zone_options_);
  }

  [[nodiscard]] bool has_format() const { return format_.has_value(); }
  void use_unless_given(std::string_view format) {
    if (!format_) format_.emplace(format);
  }

  /// With no format, ISO 8601 in whole seconds.
  void append(std::string& out, Instant time) const {
    if (format_) return format_->append(out, Moment::of(time), zone_options_.zone());
    append_iso8601(out, Moment::of(time), zone_options_.zone(), 0);
  }

 private:
  std::optional<Strftime> format_;
  ZoneOptions zone_options_;
};

}  // namespace lagline
