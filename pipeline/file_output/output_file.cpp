#include "pipeline/file_output/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <mutex>

#include "formats/error.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/storage/disk.h"

namespace lagline {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const std::string& path) { return fs::absolute(path).parent_path(); }

[[noreturn]] void fail_to_create(std::string_view action, const std::string& path) {
  if (errno != ENOTDIR && errno != EISDIR) fail_with_errno(action, path);
  throw PathClash(fmt::format("cannot {} {}: {}", action, path, errno_text()));
}

void create_folder(const fs::path& folder) {
  if (std::error_code unreadable; fs::is_directory(folder, unreadable)) return;
  create_folder(folder.parent_path());
  if (::mkdir(folder.c_str(), output_permissions().folder) != 0 && errno != EEXIST) {
    fail_to_create("create the folder", folder.native());
  }
  system_disk().sync_folder(folder.parent_path());
}

Descriptor create_file(const std::string& path, int flags) {
  create_folder(folder_of(path));
  Descriptor file(::open(path.c_str(), flags | O_CREAT | O_CLOEXEC, output_permissions().file));
  if (!file && errno != EEXIST) fail_to_create("create", path);
  return file;
}

void sync(const Descriptor& file, const std::string& path) {
  if (::fdatasync(file.get()) != 0) fail_with_errno("sync", path);
}

bool ends_within_line(const Descriptor& file, off_t size) {
  char last = '\n';
  return size > 0 && ::pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
}

/// A hidden file that holds another's inode and size while an append to that is under way. A gzip member or a
/// MessagePack value that a crash has cut short would make all that follows it unreadable.
class UndoNote {
 public:
  explicit UndoNote(const std::string& file)
      : file_(file), path_(folder_of(file) / fmt::format(".{}.undo", fs::path(file).filename().native())) {}

  /// Undoes the append that a crash has left a note of, and writes the note for the next.
  void begin(const Descriptor& file, struct stat& status) const {
    const Descriptor note = create_file(path_, O_RDWR | O_NOFOLLOW);
    std::array<uint64_t, 2> noted{};
    const bool is_whole = ::read(note.get(), noted.data(), sizeof noted) == sizeof noted;
    if (is_whole && noted[0] == status.st_ino && noted[1] < static_cast<uint64_t>(status.st_size)) {
      status.st_size = static_cast<off_t>(noted[1]);
      if (::ftruncate(file.get(), status.st_size) != 0) fail_with_errno("undo an unfinished write to", file_);
    }
    noted = {status.st_ino, static_cast<uint64_t>(status.st_size)};
    if (::pwrite(note.get(), noted.data(), sizeof noted, 0) != sizeof noted) fail_with_errno("write to", path_);
    sync(note, path_);
    system_disk().sync_folder(folder_of(path_));
  }

  /// Durably, since a note that came back would undo what has been delivered.
  void end() const {
    system_disk().remove(path_);
    system_disk().sync_folder(folder_of(path_));
  }

 private:
  const std::string file_;
  const std::string path_;
};

}  // namespace

OutputPermissions& output_permissions() {
  static OutputPermissions permissions;
  return permissions;
}

void append_to_file(const std::string& path, const FileContent& content, bool is_text) {
  const Descriptor file = create_file(path, O_RDWR | O_APPEND);
  if (::flock(file.get(), LOCK_EX) != 0) fail_with_errno("lock", path);
  struct stat before {};
  if (::fstat(file.get(), &before) != 0) fail_with_errno("examine", path);
  const bool is_regular = S_ISREG(before.st_mode);
  const std::optional<UndoNote> note = is_regular && !is_text ? std::optional(UndoNote(path)) : std::nullopt;
  if (note) note->begin(file, before);
  try {
    bool must_end_line = is_text && is_regular && ends_within_line(file, before.st_size);
    content([&](std::string_view part) {
      if (std::exchange(must_end_line, false) && part.ends_with('\n')) write_all(file.get(), "\n", path);
      write_all(file.get(), part, path);
    });
    if (is_regular) sync(file, path);
    if (is_regular && before.st_size == 0) system_disk().sync_folder(fs::canonical(path).parent_path());
    if (note) note->end();
  } catch (...) {
    // A file that was rotated by truncation meanwhile must not grow back.
    const bool has_grown = is_regular && ::lseek(file.get(), 0, SEEK_END) > before.st_size;
    if (has_grown && ::ftruncate(file.get(), before.st_size) != 0) fail_with_errno("undo a failed write to", path);
    throw;
  }
}

std::string write_numbered_file(const std::string& before, const std::string& after, std::string_view draft,
                                const FileContent& content) {
  const std::string draft_path = folder_of(before + "0") / fmt::format(".{}.tmp", draft);
  try {
    const Descriptor file = create_file(draft_path, O_WRONLY | O_TRUNC | O_NOFOLLOW);
    content([&](std::string_view part) { write_all(file.get(), part, draft_path); });
    sync(file, draft_path);
    for (uint64_t number = 0;; ++number) {
      std::string path = fmt::format("{}{}{}", before, number, after);
      // Creating it is what claims the name, on every kind of file system.
      if (!create_file(path, O_WRONLY | O_EXCL)) continue;
      system_disk().rename(draft_path, path);
      system_disk().sync_folder(folder_of(path));
      return path;
    }
  } catch (...) {
    ::unlink(draft_path.c_str());
    throw;
  }
}

void point_link(const std::string& link, const std::string& target) {
  static std::mutex one_draft_at_a_time;
  const std::lock_guard lock(one_draft_at_a_time);
  if (struct stat status{}; ::lstat(link.c_str(), &status) == 0 && !S_ISLNK(status.st_mode)) {
    fail("{} is not a symbolic link, so it is left as it is", link);
  }
  create_folder(folder_of(link));
  const std::string draft = folder_of(link) / fmt::format(".link{}.tmp", ::getpid());
  ::unlink(draft.c_str());
  if (::symlink(fs::absolute(target).c_str(), draft.c_str()) != 0) fail_with_errno("create the link", link);
  system_disk().rename(draft, link);
}

}  // namespace lagline
