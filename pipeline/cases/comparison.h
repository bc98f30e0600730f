#pragma once

#include "pipeline/cases/case_file.h"
#include "pipeline/cases/case_result.h"

namespace lagline {

/// A line for each difference, which starts with its place in the file. Throws Error if the case names an output that
/// the config lacks.
std::vector<std::string> compare(const TestCase& test, const CaseResult& result);

}  // namespace lagline
