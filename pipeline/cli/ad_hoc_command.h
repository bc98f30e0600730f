#pragma once

#include "pipeline/cli/query_command.h"

namespace lagline {

/// `lagline query -e SQL`. Throws Error; for records that it leaves out, once all the rows are printed.
void run_ad_hoc_query(const QueryCommand& command, const Host& host);

}  // namespace lagline
