#pragma once

#include <string>
#include <string_view>

#include "formats/time/fields.h"

namespace lagline {

/// Reads ISO 8601 and its everyday variants: a blank for the T, slashes or dots in the date, a comma before the
/// fraction, no separators, no seconds, no time, a zone name. Text without a zone is in `zone`.
Result<Moment> parse_iso8601(std::string_view text, const TimeZone& zone);

/// Appends 2024-03-05T10:02:03.045+09:00, with Z for UTC.
void append_iso8601(std::string& out, Moment time, const TimeZone& zone, size_t fraction_digits);

/// In UTC, to the millisecond: the form of the times in lagline's own output.
std::string to_iso8601(Instant time);

}  // namespace lagline
