#pragma once

// The daemon's own log.

#include <fmt/core.h>

#include <array>
#include <functional>
#include <string>
#include <string_view>

namespace lagline {

enum class LogLevel { Trace, Debug, Info, Warn, Error, Fatal };
constexpr std::array<std::string_view, 6> kLogLevelNames{"trace", "debug", "info", "warn", "error", "fatal"};

void set_log_level(LogLevel level);
LogLevel log_level();

/// Hands each line, as "[level]: text", to `sink`. Call before any thread starts.
void log_to(std::function<void(std::string_view)> sink);

/// Writes a line whatever the level in force.
void write_log(LogLevel level, std::string_view text);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (level >= log_level()) write_log(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace lagline
