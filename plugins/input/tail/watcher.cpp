#include "plugins/input/tail/watcher.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace lagline::tail {
namespace {

constexpr uint32_t kNameEvents = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ATTRIB;
constexpr uint32_t kFolderEvents = IN_DELETE_SELF | IN_MOVE_SELF;

/// inotify accepts such a folder, but reports only writes from this machine.
bool is_shared_between_machines(const std::string& folder) {
  constexpr std::array<uint32_t, 7> kTypes{NFS_SUPER_MAGIC,  SMB_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                           CEPH_SUPER_MAGIC, V9FS_MAGIC,      FUSE_SUPER_MAGIC};
  struct statfs system {};
  return ::statfs(folder.c_str(), &system) == 0 && std::ranges::count(kTypes, static_cast<uint32_t>(system.f_type)) > 0;
}

Watcher::Change::Kind kind_of_event(uint32_t mask) {
  using enum Watcher::Change::Kind;
  if ((mask & IN_ISDIR) != 0) return FolderName;
  switch (mask & IN_ALL_EVENTS) {
    case IN_MODIFY: return Content;
    case IN_CREATE: return Created;
    case IN_MOVED_FROM: return MovedFrom;
    case IN_MOVED_TO: return MovedTo;
    case IN_DELETE: return Deleted;
    default: return (mask & IN_MODIFY) != 0 ? Content : Permissions;
  }
}

}  // namespace

Watcher::Watcher() : inotify_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  if (!inotify_) failure_reason_ = fmt::format("cannot use inotify: {}", errno_text());
}

bool Watcher::watch(const std::set<std::string>& folders) {
  if (!inotify_) return false;
  failure_reason_.clear();
  std::map<int, std::string> before = std::exchange(folders_, {});
  bool any_new = false;
  for (const std::string& folder : folders) {
    const int watch = ::inotify_add_watch(inotify_.get(), folder.c_str(), IN_MODIFY | kNameEvents | kFolderEvents);
    if (watch < 0 && errno == ENOENT) {
      any_new = true;
      continue;
    }
    if (watch < 0) {
      failure_reason_ = fmt::format("cannot watch {}: {}", folder,
                                    errno == ENOSPC ? "fs.inotify.max_user_watches is too low" : errno_text());
      continue;
    }
    if (is_shared_between_machines(folder)) failure_reason_ = fmt::format("{} is on a network file system", folder);
    if (folders_.try_emplace(watch, folder).second && before.erase(watch) == 0) any_new = true;
  }
  for (const auto& [watch, folder] : before) ::inotify_rm_watch(inotify_.get(), watch);
  return any_new;
}

bool Watcher::take_changes(const std::function<void(const Change&)>& on_change) {
  alignas(inotify_event) std::array<char, 64 * 1024> buffer;
  const ssize_t size = inotify_ ? ::read(inotify_.get(), buffer.data(), buffer.size()) : 0;
  for (ssize_t at = 0; at < size;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(buffer.data() + at);
    at += static_cast<ssize_t>(sizeof event + event.len);
    const auto folder = folders_.find(event.wd);
    if (folder == folders_.end() && (event.mask & IN_Q_OVERFLOW) == 0) continue;
    if (event.len == 0) {
      on_change({Change::Kind::Unknown});
      continue;
    }
    on_change({kind_of_event(event.mask), folder->second + event.name});
  }
  return size > 0;
}

}  // namespace lagline::tail
