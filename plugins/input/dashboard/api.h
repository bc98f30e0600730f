#pragma once

#include <optional>

#include "pipeline/context/component_registry.h"
#include "pipeline/net/http.h"

namespace lagline::dashboard {

/// The routes under /api/, for a request that has been admitted. Nothing if it asks for another.
std::optional<HttpResponse> answer_api(const HttpRequest& request, const ComponentRegistry& components, Instant now);

}  // namespace lagline::dashboard
