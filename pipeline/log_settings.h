#pragma once

#include <optional>

#include "formats/time/ruby_format.h"
#include "pipeline/log.h"

namespace lagline {

/// Where the daemon's own log goes, and how it looks.
struct LogSettings {
  struct Rotation {
    uint64_t size;
    size_t old_files;
  };

  std::string path;  // empty for standard error
  std::optional<Rotation> rotation;
  bool as_json = false;
  std::optional<Strftime> time_format;
  Duration ignore_repeats_for{0};                  // of the line just before
  Duration ignore_same_for{0};                     // of any earlier line
  void (*write_line)(std::string_view) = nullptr;  // in place of a plain write to standard error
};

/// Takes effect at once, and opens the file again. Throws Error, and then changes nothing.
void apply_log_settings(const LogSettings& settings);

/// Shows each line to `listener` as well, until this is called with none. The listener must not log.
void listen_to_log(std::function<void(LogLevel, std::string_view)> listener);

}  // namespace lagline
