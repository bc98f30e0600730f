#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/context/host.h"

namespace lagline {

/// `lagline query`: runs SQL over a file or a stream, on the data's own clock, and prints the rows as JSON lines.
struct QueryCommand {
  std::vector<std::string> files;  // SQL, or a definition if the name ends in .json
  std::optional<std::string> sql;  // an ad hoc query, in place of those
  std::string input = "-";
  std::string rowtime_field;
  std::string arrival_field;
  std::string output;
  std::vector<std::string> tables;  // NAME=FILE
  std::string state_limit = "1g";
  bool csv = false;
  bool check_only = false;
  bool allow_errors = false;

  // For a stream in place of `input`.
  std::optional<std::string> config_path;
  bool is_yaml = false;
  std::string stream;
  std::optional<std::string> from;
  std::optional<std::string> to;

  /// Throws Error; for rows that fail, once all the others are printed.
  void run(const Host& host) const;
  [[nodiscard]] uint64_t state_limit_bytes() const;
};

/// `lagline discover`: prints a CREATE STREAM for the records in a file. Throws Error.
void run_discover(const std::string& path, const Host& host);

}  // namespace lagline
