#pragma once

// A record with its tag as one line of JSON, as `lagline tap` prints it and as it is set aside:
//
//   {"time":"2027-01-05T10:02:03.045000000Z","tag":"app","record":{...},"metadata":{...},"id":"..."}

#include <string>
#include <string_view>

#include "formats/record.h"

namespace lagline {

/// `metadata` and `id` are left out if there are none.
void append_record_line(std::string& out, std::string_view tag, const Record& record, std::string_view id = {});

}  // namespace lagline
