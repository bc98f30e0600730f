#include "pipeline/storage/damage.h"

#include <algorithm>

#include "formats/error.h"
#include "pipeline/storage/frame.h"

namespace lagline {
namespace {

/// The damaged bytes that are still in the file.
std::string bytes_of(const Damage& damage, Disk& disk) {
  const std::unique_ptr<File> file = disk.open_to_read(damage.path);
  if (!file || file->size() <= damage.offset) return {};
  std::string bytes(std::min(damage.bytes, file->size() - damage.offset), '\0');
  file->read(damage.offset, bytes);
  return bytes;
}

}  // namespace

std::string Damage::to_string() const {
  return fmt::format("{}: {} {} at offset {}: {}", path, bytes, bytes == 1 ? "byte" : "bytes", offset, reason);
}

std::string set_aside(const Damage& damage, Disk& disk, const std::string& root, DiskBudget& budget) {
  try {
    const std::string bytes = bytes_of(damage, disk);
    if (bytes.empty()) return damage.to_string();
    std::string name = damage.path.substr(root.size() + 1);
    std::ranges::replace(name, '/', '_');
    const std::string folder = root + "/damaged";
    const std::string path = fmt::format("{}/{}@{}-{:08x}", folder, name, damage.offset, short_checksum(bytes));
    if (!disk.open_to_read(path)) budget.take(bytes.size());
    disk.create_folder(folder);
    const std::unique_ptr<File> copy = disk.open_to_write(path);
    copy->write(0, bytes);
    copy->sync();
    disk.sync_folder(folder);
    return fmt::format("{}; a copy is kept as {}", damage.to_string(), path);
  } catch (const Error& error) {
    return fmt::format("{}; no copy could be kept: {}", damage.to_string(), error.what());
  }
}

}  // namespace lagline
