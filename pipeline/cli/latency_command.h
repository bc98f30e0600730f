#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/context/host.h"

namespace lagline {

/// `lagline latency`: the report over exported records, or over what a stream retains. Each member is a flag's text.
struct LatencyCommand {
  enum class Format { Json, Table };

  std::vector<std::string> files;
  std::vector<std::string> stamps;        // NAME=FIELD
  std::vector<std::string> patterns;      // [NAME=]PATTERN
  std::vector<std::string> time_formats;  // [NAME=]FORMAT
  std::vector<std::string> timezones;     // [NAME=]ZONE
  std::optional<std::string> window;
  std::optional<std::string> threshold;
  std::optional<std::string> skew_tolerance;
  std::optional<std::string> max_groups;
  std::vector<std::string> group_by;
  Format format = Format::Json;
  bool shows_records = false;  // in place of the report
  size_t limit = 100;

  // For a stream. What the flags above leave open is taken from the config's latency source.
  std::optional<std::string> config_path;
  bool is_yaml = false;
  std::string stream;
  std::string monitor;
  std::optional<std::string> from;
  std::optional<std::string> to;

  /// Throws Error.
  void run(const Host& host) const;
};

}  // namespace lagline
