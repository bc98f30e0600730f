#pragma once

#include "pipeline/plugin/parser.h"

namespace lagline {

/// The settings that the syslog source passes to the syslog parser.
struct SyslogParserBase : Parser {
  /// A line of a file needs some part of a header to count as a message. What arrives at a syslog port does not.
  bool all_lines_are_messages = false;
};

}  // namespace lagline
