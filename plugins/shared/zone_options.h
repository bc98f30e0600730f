#pragma once

#include <optional>

#include "formats/time/zone.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// fluentd's three ways to name a time zone, for every plugin that reads or writes times.
struct ZoneOptions {
  bool localtime = true;
  bool utc = false;
  std::optional<TimeZone> timezone;

  static void describe(Schema<ZoneOptions>& s) {
    s.option("localtime", &ZoneOptions::localtime).defaults_to("true").help("Use the process's zone; false means UTC.");
    s.option("utc", &ZoneOptions::utc).defaults_to("false").help("Use UTC. Wins over localtime.");
    s.option("timezone", &ZoneOptions::timezone).help("A zone such as +09:00 or Asia/Tokyo. Wins over utc.");
  }

  [[nodiscard]] TimeZone zone() const {
    if (timezone) return *timezone;
    return utc || !localtime ? TimeZone::utc() : TimeZone::local();
  }
};

}  // namespace lagline
