#pragma once

#include <string>

#include "pipeline/storage/disk_budget.h"

namespace lagline {

constexpr std::string_view kChecksumMismatch = "the checksum does not match";

/// A range of stored bytes that is corrupt.
struct Damage {
  std::string path;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::string_view reason;

  [[nodiscard]] std::string to_string() const;
};

/// Copies damaged bytes into root_dir/damaged, where nothing removes them. Returns a log message that describes the
/// damage and names the copy. The same damage is copied only once.
std::string set_aside(const Damage& damage, Disk& disk, const std::string& root, DiskBudget& budget);

}  // namespace lagline
