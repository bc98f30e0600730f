#pragma once

#include <optional>
#include <string_view>

#include "formats/time/fields.h"

namespace lagline {

/// The parts of a message. Those that it lacks are empty, and what fits no part stays in `message`.
struct SyslogParts {
  std::string_view sequence;
  std::string_view device_sequence;
  std::string_view time;
  std::optional<TimeFields> time_fields;  // what `time` says, if it has a usual spelling
  std::string_view host;
  std::string_view ident;
  std::string_view pid;
  std::string_view msgid;
  std::string_view extradata;
  std::optional<std::string_view> message;
};

struct SyslogSyntax {
  /// How many words the time has. With 0 it is found by its spelling, and may be missing.
  size_t time_words = 0;
  bool colonless_ident = true;
  /// A greater number after the time of day is not a year.
  int latest_year = 9999;
};

// These take what follows the priority.

/// RFC 5424 has had only version 1, and its time is a date or a dash.
bool is_rfc5424(std::string_view text);
SyslogParts split_rfc5424(std::string_view text, const SyslogSyntax& syntax);
/// Reads `time host ident[pid]: message`, and the variants of it that devices send.
SyslogParts split_rfc3164(std::string_view text, const SyslogSyntax& syntax);

}  // namespace lagline
