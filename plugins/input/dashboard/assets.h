#pragma once

#include <optional>

#include "pipeline/net/http.h"

namespace lagline::dashboard {

/// One of the files in page/, or Chart.js, which are built into the binary.
std::optional<HttpResponse> find_asset(std::string_view path);

}  // namespace lagline::dashboard
