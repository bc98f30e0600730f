#pragma once

// A record with its tag as one line of JSON, as `lagline tap` prints it and as it is set aside:
//
//   {"time":"2027-01-05T10:02:03.045000000Z","tag":"app","record":{...},"metadata":{...}}

#include <span>
#include <string>
#include <string_view>

#include "formats/record.h"

namespace lagline {

/// `metadata` is left out if there is none. `more` ends the object.
void append_record_line(std::string& out, std::string_view tag, const Record& record, std::span<const Field> more = {});

}  // namespace lagline
