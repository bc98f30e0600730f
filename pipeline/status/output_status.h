#pragma once

#include "pipeline/status/completeness.h"

namespace lagline {

/// What is shown of one output at one moment.
class OutputStatus {
 public:
  OutputStatus(const Route& route, const ComponentRegistry& components, const IncidentLog& incidents,
               const Completeness& completeness, Instant now)
      : route_(route),
        components_(components),
        incidents_(incidents),
        now_(now),
        complete_until_(completeness.of(route, now)),
        delays_(route.deliveries->delays()),
        last_delivery_(route.deliveries->last_delivery()) {}

  [[nodiscard]] Finding verdict() const;
  void write_to(Record& out) const;
  void collect(MetricWriter& out) const;

 private:
  const Route& route_;
  const ComponentRegistry& components_;
  const IncidentLog& incidents_;
  const Instant now_;
  const Instant complete_until_;
  const DeliveryStats::Delays delays_;
  const std::optional<Instant> last_delivery_;
};

}  // namespace lagline
