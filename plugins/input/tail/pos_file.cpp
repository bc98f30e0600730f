#include "plugins/input/tail/pos_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <filesystem>

#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr uint64_t kNoLongerWatched = UINT64_MAX;

std::optional<uint64_t> parse_hex(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 16);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

bool PosFile::is_missing() const { return ::access(path_.c_str(), F_OK) != 0 && errno == ENOENT; }

PosFile::Lines PosFile::read() const {
  if (is_missing()) return {};
  Lines lines;
  const std::string text = read_whole_file(path_);
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> columns = split(line, '\t');
    if (columns.size() != 3) continue;
    const auto offset = parse_hex(columns[1]);
    const auto inode = parse_hex(trim(columns[2]));
    if (offset && inode && *offset != kNoLongerWatched) lines.emplace(columns[0], Line{*offset, *inode});
  }
  return lines;
}

void PosFile::check_folder() const {
  std::error_code shown_by_access;
  std::filesystem::create_directories(folder_of(path_), shown_by_access);
  if (::faccessat(AT_FDCWD, (folder_of(path_) + ".").c_str(), W_OK, AT_EACCESS) != 0) {
    fail_with_errno("write pos_file", path_);
  }
}

void PosFile::write(const std::map<Serial, Checkpoint>& checkpoints) const {
  std::string text;
  for (const auto& [serial, checkpoint] : checkpoints) {
    if (checkpoint.compressed || (checkpoint.rotated && (checkpoint.retired || !lists_rotated_files_))) continue;
    text += fmt::format("{}\t{:016x}\t{:016x}\n", checkpoint.path, checkpoint.position.offset(), checkpoint.id.inode);
  }
  check_folder();
  // The leading dot keeps it out of globs.
  const std::string draft = fmt::format("{}.{}.new", folder_of(path_), name_of(path_));
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file) fail_with_errno("write pos_file", path_);
  write_all(file.get(), text, path_);
  if (std::rename(draft.c_str(), path_.c_str()) != 0) fail_with_errno("write pos_file", path_);
}

void PosFile::sync_name() const {
  const Descriptor folder(::open((folder_of(path_) + ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (!folder || ::fsync(folder.get()) != 0) fail_with_errno("sync the folder of", path_);
}

}  // namespace lagline::tail
