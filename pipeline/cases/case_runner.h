#pragma once

#include "pipeline/cases/case_file.h"
#include "pipeline/cases/case_result.h"
#include "pipeline/context/host.h"
#include "pipeline/engine/config_file.h"

namespace lagline {

/// Runs a case through new plugins of the config, so that no case sees what another has left. None of them is opened
/// or started, and each destination is replaced by one that only collects. `on_loaded` is called once the config's own
/// warnings are over. Throws Error.
CaseResult run_case(const TestCase& test, const Config& config, const Host& host,
                    const std::function<void()>& on_loaded);

}  // namespace lagline
