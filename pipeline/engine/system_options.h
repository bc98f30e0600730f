#pragma once

#include <optional>
#include <string>

#include "pipeline/file_output/output_file.h"
#include "pipeline/flow/path_settings.h"
#include "pipeline/log_settings.h"
#include "pipeline/schema/schema.h"

namespace lagline {

/// The <log> section of <system>.
struct LogOptions {
  enum class Format { Text, Json };

  Format format = Format::Text;
  std::optional<Strftime> time_format;
  std::string path;
  std::optional<std::string> rotate_age;
  std::optional<ByteSize> rotate_size;

  static void describe(Schema<LogOptions>& s);
  void configure(const Setup& setup) const;
};

/// The <system> section.
struct SystemOptions {
  struct Endpoint {
    std::string address;
    uint16_t port;
  };

  std::optional<std::string> root_dir;
  std::optional<LogLevel> log_level;
  ByteSize memory_limit;
  std::optional<ByteSize> disk_limit;
  std::optional<int64_t> threads;
  int64_t workers = 1;
  bool without_source = false;
  std::optional<std::string> process_name;

  // Worked out by configure().
  OutputPermissions permissions;
  std::optional<Endpoint> rpc;
  PathSettings path;

  static void describe(Schema<SystemOptions>& s);
  void configure(const Setup& setup);

  /// The folder for the state of the config at `config_path`.
  [[nodiscard]] std::string state_folder(const std::string& config_path) const;
  [[nodiscard]] LogSettings log_settings() const;

 private:
  LogOptions log_;
  std::optional<std::string> node_name_;
  Duration late_after_{};
  Duration forget_after_{};
  Duration ignore_repeated_log_interval_{};
  Duration ignore_same_log_interval_{};
  std::string file_permission_;
  std::string dir_permission_;
  std::optional<std::string> rpc_endpoint_;
  std::optional<bool> always_true_;
};

/// Reads 0644 or 644. Throws Error.
mode_t parse_mode(std::string_view text);

}  // namespace lagline
