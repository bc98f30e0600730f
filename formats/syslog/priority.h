#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "formats/text.h"

namespace lagline {

/// The number in the `<13>` that starts a syslog message.
struct SyslogPriority {
  static constexpr int kHighest = 191;
  static constexpr std::array<std::string_view, 24> kFacilities{
      "kern",   "user",   "mail",     "daemon", "auth",   "syslog", "lpr",    "news",
      "uucp",   "cron",   "authpriv", "ftp",    "ntp",    "audit",  "alert",  "at",
      "local0", "local1", "local2",   "local3", "local4", "local5", "local6", "local7"};
  static constexpr std::array<std::string_view, 8> kSeverities{"emerg", "alert",  "crit", "err",
                                                               "warn",  "notice", "info", "debug"};

  int code = 0;

  [[nodiscard]] std::string_view facility() const { return kFacilities[code / 8]; }
  [[nodiscard]] std::string_view severity() const { return kSeverities[code % 8]; }
};

/// Takes the priority off the start of `text`, if a valid one is there.
inline std::optional<SyslogPriority> take_syslog_priority(std::string_view& text) {
  const size_t end = text.substr(0, 5).find('>');
  if (!text.starts_with('<') || end == std::string_view::npos || !is_digit(text[1])) return std::nullopt;
  const std::optional<int64_t> code = parse_integer(text.substr(1, end - 1));
  if (!code || *code > SyslogPriority::kHighest) return std::nullopt;
  text.remove_prefix(end + 1);
  return SyslogPriority{static_cast<int>(*code)};
}

}  // namespace lagline
