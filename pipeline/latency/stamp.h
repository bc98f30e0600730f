#pragma once

#include "formats/time/java_pattern.h"
#include "formats/time/same_second_cache.h"
#include "formats/trail.h"
#include "pipeline/latency/window_tally.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// A <stamp> section: where a record holds the time at which it passed one place, and how that is spelled.
struct Stamp {
  /// Where a record's passage is taken from.
  enum class Origin {
    Section,     // its `key`, or else the event time
    LocalEvent,  // the event time, set right for the clocks of the laglines upstream
    FirstRead,   // by any lagline
    LastRead,    // by this one
  };

  std::string name;
  std::optional<FieldPath> key;
  std::optional<std::string> pattern;
  std::optional<std::string> time_format;
  std::optional<TimeZone> timezone;
  Origin origin = Origin::Section;

  /// Those of a report without any <stamp>.
  static std::vector<Stamp> from_trails();

  static void describe(Schema<Stamp>& s);
  void configure(const Setup& setup);

  /// Checks and compiles a stamp that comes from no config. Throws Error.
  void compile(Instant now);

  /// When `record` passed this place. `trail` may be null. `now` supplies a missing year, or a missing trail. A `memo`
  /// must be this stamp's own, and `now` should hardly move while it is in use.
  Result<StampTime> read(const Value& record, Instant event_time, const Trail* trail, Instant now,
                         SameSecondCache* memo = nullptr) const;
  [[nodiscard]] bool is_event_time() const { return !key && origin <= Origin::LocalEvent; }
  /// For messages, about a record that read() failed on.
  [[nodiscard]] std::string describe_fault(const Value& record, std::string_view reason) const;

 private:
  [[nodiscard]] Result<Moment> parse(const Value& value, Instant now) const;
  [[nodiscard]] bool spells_fraction(const Value& value) const;

  std::optional<JavaPattern> java_;
  std::optional<Strptime> ruby_;
};

}  // namespace lagline
