#pragma once

#include <optional>
#include <string>

#include "pipeline/plugin/schema.h"

namespace lagline {

/// The <system> section.
struct SystemOptions {
  std::optional<std::string> root_dir;
  std::optional<LogLevel> log_level;
  ByteSize memory_limit;
  std::optional<int64_t> threads;

  static void describe(Schema<SystemOptions>& s);

  /// The folder for the state of the config at `config_path`.
  [[nodiscard]] std::string state_folder(const std::string& config_path) const;
};

}  // namespace lagline
