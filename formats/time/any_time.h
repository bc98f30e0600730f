#pragma once

#include <string_view>

#include "formats/time/fields.h"
#include "formats/value.h"

namespace lagline {

/// Reads a time in any spelling that is not ambiguous: ISO 8601 and its variants, RFC 2822, the C library's and
/// `date`'s forms, web server logs and syslog.
Result<Moment> parse_spelt_time(std::string_view text, const TimeContext& context);

/// Reads a count since 1970, with an optional fraction, where `nanos_per_unit` is 1e9 for seconds. Exact, as the
/// digits never pass through a double.
Result<Moment> parse_epoch(std::string_view text, int64_t nanos_per_unit);

/// Reads a time value, a written-out time, or an epoch number in s, ms, µs or ns. A number's size tells its unit, which
/// is right for all times from 1973 to 5138.
Result<Moment> read_any_time(const Value& value, const TimeContext& context);

}  // namespace lagline
