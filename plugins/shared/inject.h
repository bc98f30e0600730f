#pragma once

#include "pipeline/batch.h"
#include "plugins/shared/time_style.h"

namespace lagline {

/// The <inject> section of an output.
class Inject {
 public:
  static void describe(Schema<Inject>& s);
  void configure(const Setup& setup);

  void apply(Batch& batch) const;

 private:
  enum class TimeType { Float, Seconds, Millis, Micros, Nanos, String };

  Value time_value(Instant time, Arena& arena, std::string& scratch) const;

  std::optional<std::string> hostname_key_;
  std::optional<std::string> hostname_;
  std::optional<std::string> worker_id_key_;
  std::optional<std::string> tag_key_;
  std::optional<std::string> time_key_;
  TimeType time_type_ = TimeType::Float;
  TimeStyle style_;
};

}  // namespace lagline
