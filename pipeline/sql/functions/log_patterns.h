#pragma once

// The log parsers' own notations, turned into regular expressions with a group for each field. These throw Error.

#include <string>
#include <string_view>

namespace lagline::sql {

/// For FAST_REGEX_LOG_PARSE.
std::string fast_pattern_to_regex(std::string_view pattern);

/// For W3C_LOG_PARSE: an Apache log format, or the name of one.
std::string log_format_to_regex(std::string_view format);

}  // namespace lagline::sql
