#pragma once

#include <string>

#include "pipeline/storage/disk.h"

namespace lagline {

/// Stored bytes that are not as they were written.
struct Damage {
  std::string path;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::string_view reason;
  bool is_mended = false;  // the reader has worked out what they should be, so nothing is lost

  [[nodiscard]] std::string to_string() const;
};

/// Copies damaged bytes into root_dir/damaged, where nothing removes them, and returns a line for the log that says
/// what and where. The same damage is copied only once.
std::string set_aside(const Damage& damage, Disk& disk, const std::string& root);

}  // namespace lagline
