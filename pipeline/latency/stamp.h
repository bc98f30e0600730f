#pragma once

#include "formats/time/java_pattern.h"
#include "pipeline/plugin/schema.h"

namespace lagline {

/// A <stamp> section: where a record holds the time at which it passed one place, and how that is spelt.
struct Stamp {
  std::string name;
  std::optional<FieldPath> key;
  std::optional<std::string> pattern;
  std::optional<std::string> time_format;
  std::optional<TimeZone> timezone;

  static void describe(Schema<Stamp>& s);
  void configure(const Setup& setup);

  /// The time in `value`, which is what the record has at `key`, or null. `now` supplies a missing year.
  Result<Instant> read(const Value* value, Instant now) const;

 private:
  std::optional<JavaPattern> java_;
  std::optional<Strptime> ruby_;
};

}  // namespace lagline
