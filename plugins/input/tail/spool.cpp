#include "plugins/input/tail/spool.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "pipeline/storage/disk.h"
#include "pipeline/storage/store.h"
#include "plugins/input/tail/candidates.h"

namespace lagline::tail {
namespace {

constexpr std::string_view kSpoolEnding = ".lagline-spool";
constexpr size_t kSpoolBufferSize = 1 << 20;

std::string spool_folder(const std::string& root_dir) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(root_dir, error);
  return (error ? root_dir : real.native()) + "/spool/";
}

std::string unused_spool_path(const std::string& folder, uint64_t inode) {
  for (int number = 0;; ++number) {
    std::string path = fmt::format("{}{}-{}{}", folder, inode, number, kSpoolEnding);
    if (!status_of(path)) return path;
  }
}

void copy_range(const OpenFile& from, File& to, uint64_t offset, uint64_t end) {
  std::string buffer(std::min<uint64_t>(kSpoolBufferSize, end - offset), '\0');
  while (offset < end) {
    const std::string_view bytes =
        from.read_stored(offset, {buffer.data(), std::min<uint64_t>(buffer.size(), end - offset)});
    if (bytes.empty()) return;
    to.write(offset, bytes);
    offset += bytes.size();
  }
}

/// Rotations are ordered by their file times.
void set_modified(const std::string& path, Instant time) {
  const int64_t nanos = epoch_nanos(time);
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {nanos / kNanosPerSecond, nanos % kNanosPerSecond}}};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0) fail_with_errno("set the time of", path);
}

}  // namespace

bool is_spool_file(std::string_view path) { return path.ends_with(kSpoolEnding); }

Checkpoint write_spool_file(const std::string& root_dir, const OpenFile& file, Checkpoint checkpoint) {
  // This does not use the store's Disk, because the copy is read through a descriptor like any log file.
  Disk& disk = system_disk();
  const std::string folder = spool_folder(root_dir);
  disk.create_folder(folder.substr(0, folder.size() - 1));
  const FileStatus status = file.status();
  const Position& position = checkpoint.position;
  const uint64_t rest = file.is_compressed() ? 0 : std::min(position.offset() - position.overlap(), status.size);
  if (status.size - rest >= disk.space(folder).available) throw Error("there is no room for it under root_dir");

  checkpoint.real_path = unused_spool_path(folder, status.id.inode);
  try {
    const std::unique_ptr<File> copy = disk.open_to_write(checkpoint.real_path);
    // A compressed copy of the file is recognised by this first part.
    copy_range(file, *copy, 0, std::min(rest, kSampleSize));
    copy_range(file, *copy, rest, status.size);
    set_modified(checkpoint.real_path, status.modified);
    copy->sync();
    disk.sync_folder(folder);
  } catch (const Error&) {
    attempt([&] { disk.remove(checkpoint.real_path); });
    throw;
  }
  const std::optional<FileStatus> copied = status_of(checkpoint.real_path);
  if (!copied) fail_with_errno("find", checkpoint.real_path);
  checkpoint.id = copied->id;
  checkpoint.birth_time.reset();
  checkpoint.rotated = true;
  return checkpoint;
}

void remove_spool_file_after(Transaction& transaction, const Checkpoint& checkpoint) {
  if (!is_spool_file(checkpoint.real_path)) return;
  transaction.after_commit([path = checkpoint.real_path] { attempt([&] { system_disk().remove(path); }); });
}

void remove_unused_spool_files(const Store& store) {
  attempt([&] {
    const std::string folder = spool_folder(store.root());
    const std::vector<std::string> names = system_disk().list(folder);
    if (names.empty()) return;
    std::set<std::string> in_use;
    for (const auto& [state_name, state] : CheckpointStore::read_all(store)) {
      for (const auto& [serial, checkpoint] : state.checkpoints) {
        if (!checkpoint.retired) in_use.insert(name_of(checkpoint.real_path));
      }
    }
    for (const std::string& name : names) {
      if (is_spool_file(name) && !in_use.contains(name)) system_disk().remove(folder + name);
    }
  });
}

}  // namespace lagline::tail
