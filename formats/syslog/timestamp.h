#pragma once

#include <optional>
#include <string_view>

#include "formats/time/fields.h"

namespace lagline {

/// Takes a time off the front of a syslog header: `Mar  5 10:02:03` or ISO 8601, with a weekday, a year, a fraction and
/// a zone wherever devices put them, or seconds since 1970 with a fraction. A blank, a colon or nothing must follow it.
/// A year after the time of day is at most `latest_year`. `is_cisco` says that a word and a colon there are a zone.
std::optional<TimeFields> take_syslog_time(std::string_view& text, int latest_year, bool is_cisco);

}  // namespace lagline
