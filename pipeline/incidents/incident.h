#pragma once

#include <optional>
#include <tuple>

#include "formats/record.h"
#include "pipeline/incidents/finding.h"
#include "pipeline/incidents/trend.h"

namespace lagline {

/// Which check an incident belongs to. At most one incident of a key is open.
struct IncidentKey {
  std::string scope;  // what is checked, such as "output/search"
  std::string name;   // which of its troubles

  bool operator<(const IncidentKey& other) const { return std::tie(scope, name) < std::tie(other.scope, other.name); }
};

enum class Ending : uint8_t {
  Recovered,
  Changed,    // it goes on as an incident with a milder status
  Forgotten,  // its subject is gone, or has given no evidence for a long time
};

struct Incident {
  uint64_t id = 0;
  IncidentKey key;
  Finding finding;  // the latest, with the first one's `since`
  std::optional<Instant> until;
  Ending ending = Ending::Recovered;
  // The places of its opening and its closing among all such events, from 1.
  uint64_t opening_event = 0;
  uint64_t closing_event = 0;
  std::optional<Trend> trend;  // only from IncidentLog::open()

  /// Sets the fields id, since, until, status, subject, blame, cause, reason and ending.
  void write_to(Record& out) const;

  [[nodiscard]] std::string encode() const;
  /// Throws Error.
  static Incident decode(std::string_view bytes);
};

}  // namespace lagline
