#pragma once

#include <span>
#include <string>

#include "formats/record.h"

namespace lagline {

/// Appends a table for each run of report rows that share a window, and any other record as a line of JSON.
void append_report_tables(std::string& out, std::span<const Record> records);

}  // namespace lagline
