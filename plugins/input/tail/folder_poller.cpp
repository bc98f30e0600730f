#include "plugins/input/tail/folder_poller.h"

#include <fcntl.h>

#include "plugins/input/tail/open_file.h"

namespace lagline::tail {
namespace {

constexpr Instant kNotPolled = Instant::min();
constexpr Instant kUnreadable = Instant::max();

/// Opening the folder makes NFS ask the server, where stat() could answer from a cache.
Instant modification_time(const std::string& folder) {
  try {
    return OpenFile(Descriptor(::open(folder.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY))).status().modified;
  } catch (const ReadError&) {
    return kUnreadable;
  }
}

}  // namespace

void FolderPoller::watch(const std::set<std::string>& folders) {
  std::erase_if(modified_, [&](const auto& each) { return !folders.contains(each.first); });
  for (const std::string& folder : folders) modified_.try_emplace(folder, kNotPolled);
}

bool FolderPoller::poll() {
  bool changed = false;
  for (auto& [folder, before] : modified_) {
    const Instant now = modification_time(folder);
    changed |= std::exchange(before, now) != now;
  }
  return std::exchange(changed_last_time_, changed) || changed;
}

}  // namespace lagline::tail
