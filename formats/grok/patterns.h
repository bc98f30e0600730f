#pragma once

// The built-in grok patterns, written as in a pattern file.

#include <string_view>

namespace lagline {

/// Those that make no field.
extern const std::string_view kGrokBasePatterns;
/// Those that make fields, with the names of each series.
extern const std::string_view kGrokLegacyPatterns;
extern const std::string_view kGrokEcsPatterns;

}  // namespace lagline
