#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "pipeline/os/descriptor.h"

namespace lagline {

/// A new temporary folder, which is removed with this object.
class ScratchFolder {
 public:
  /// Throws Error.
  explicit ScratchFolder(const std::string& name) : path_(std::filesystem::temp_directory_path() / (name + "-XXXXXX")) {
    if (mkdtemp(path_.data()) == nullptr) fail_with_errno("create", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace lagline
