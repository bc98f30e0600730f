#pragma once

#include "formats/time/java_pattern.h"
#include "formats/time/second_memo.h"
#include "pipeline/latency/window_tally.h"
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

  /// Checks and compiles a stamp that comes from no config. Throws Error.
  void compile(Instant now);

  /// When `record` passed this place. `now` supplies a missing year. A `memo` must be this stamp's own, and `now`
  /// should hardly move while it is in use.
  Result<Passage> read(const Value& record, Instant event_time, Instant now, SecondMemo* memo = nullptr) const;
  /// For people, about a record that read() failed on.
  [[nodiscard]] std::string describe_fault(const Value& record, std::string_view reason) const;

 private:
  [[nodiscard]] Result<Moment> parse(const Value& value, Instant now) const;
  [[nodiscard]] bool spells_fraction(const Value& value) const;

  std::optional<JavaPattern> java_;
  std::optional<Strptime> ruby_;
};

}  // namespace lagline
