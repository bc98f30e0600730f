#pragma once

// Files that outputs write for other programs to read. Each function creates missing folders, returns only once its
// bytes are synced, and throws Error. Several threads may write to one path.

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "formats/error.h"

namespace lagline {

/// Thrown where a path needs a folder and finds a file, or the other way round.
class PathClash : public Error {
 public:
  using Error::Error;
};

/// The modes of what outputs create, before the umask.
struct OutputPermissions {
  mode_t file = 0644;
  mode_t folder = 0755;
};

/// Change them only while no output runs.
OutputPermissions& output_permissions();

/// Produces a file's bytes, by calling its argument for each part.
using FileContent = std::function<void(const std::function<void(std::string_view)>&)>;

/// Adds all of `content` to the end of a file, or none of it. With `is_text`, a last line that a crash cut short is
/// ended first, so that it does not spoil the next. Without it, an append that a crash cut short is undone.
void append_to_file(const std::string& path, const FileContent& content, bool is_text);

/// Writes `before` N `after`, with the first N from 0 that is free, and returns that path. The content appears all at
/// once. `draft` names the hidden file that holds it until then.
std::string write_numbered_file(const std::string& before, const std::string& after, std::string_view draft,
                                const FileContent& content);

/// Points a symbolic link at `target`. It replaces another link, but no file.
void point_link(const std::string& link, const std::string& target);

}  // namespace lagline
