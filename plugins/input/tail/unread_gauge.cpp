#include "plugins/input/tail/unread_gauge.h"

#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr Metric kUnread{"lagline_tail_unread_bytes", "Bytes not yet read from a path and its rotated files."};

std::optional<FileStatus> status_if_open(const std::weak_ptr<const OpenFile>& file) {
  try {
    const std::shared_ptr<const OpenFile> open = file.lock();
    return open ? std::optional(open->status()) : std::nullopt;
  } catch (const ReadError&) {
    return std::nullopt;  // the source reports it at the file's next turn
  }
}

/// A file that is shorter than the place reached was truncated, and will be read from its start.
uint64_t bytes_after(uint64_t offset, uint64_t size) { return size >= offset ? size - offset : size; }

}  // namespace

void UnreadGauge::set(Serial serial, const Bookmark& bookmark, const std::shared_ptr<const OpenFile>& file) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[serial];
  if (entry.file.lock() != file) ++times_opened_;
  const uint64_t offset = bookmark.position.offset();
  if (offset != entry.offset) entry = {.offset = offset, .examined = offset};
  entry.path = bookmark.path;
  entry.file = file;
  entry.inode = bookmark.id.inode;
  entry.rotated = bookmark.rotated;
  if (entries_.size() > 2 * size_after_forgetting_) forget_closed_files();
}

void UnreadGauge::note_progress(Instant now) {
  const std::lock_guard lock(mutex_);
  last_progress_ = now;
}

void UnreadGauge::note_caught_up(Serial serial, uint64_t size) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[serial];
  entry.examined = size;
  entry.obstacle.clear();
  entry.waiting_since.reset();
}

void UnreadGauge::note_throttled(Serial serial) {
  const std::lock_guard lock(mutex_);
  entries_[serial].throttled = true;
  ++times_throttled_;
}

void UnreadGauge::note_not_text(Serial serial, uint64_t size, std::string_view why) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[serial];
  if (std::exchange(entry.obstacle, why).empty()) entry.examined = size;
}

void UnreadGauge::set_unreadable(const std::map<std::string, std::string>& causes) {
  const std::lock_guard lock(mutex_);
  std::erase_if(unreadable_, [&](const auto& each) { return !causes.contains(each.first); });
  for (const auto& [path, cause] : causes) {
    const std::optional<FileStatus> status = unreadable_.contains(path) ? std::nullopt : status_of(path);
    if (status) unreadable_[path] = {.path = path, .examined = status->size, .obstacle = cause};
  }
}

void UnreadGauge::forget_closed_files() {
  std::erase_if(entries_, [](const auto& each) { return each.second.file.expired(); });
  size_after_forgetting_ = entries_.size();
}

void UnreadGauge::collect(const std::string& plugin_id, MetricWriter& out) const {
  std::unique_lock lock(mutex_);
  const std::map<Serial, Entry> entries = entries_;
  lock.unlock();

  std::map<std::string_view, uint64_t> unread;
  for (const auto& [serial, entry] : entries) {
    if (const auto status = status_if_open(entry.file)) unread[entry.path] += bytes_after(entry.offset, status->size);
  }
  for (const auto& [path, bytes] : unread) {
    out.gauge(kUnread, {{"plugin_id", plugin_id}, {"path", std::string(path)}}, static_cast<double>(bytes));
  }
}

TailFigures UnreadGauge::figures() const {
  const std::lock_guard lock(mutex_);
  TailFigures figures{.opened = times_opened_, .closed = times_opened_, .throttled = times_throttled_};
  for (const auto& [serial, entry] : entries_) {
    if (entry.file.expired()) continue;
    --figures.closed;
    if (!entry.rotated) figures.files.push_back({entry.path, entry.offset, entry.inode});
  }
  return figures;
}

std::optional<Backlog> UnreadGauge::backlog(Instant now) const {
  std::optional<Backlog> oldest;
  const auto consider = [&](const Entry& entry, const std::optional<FileStatus>& status) {
    std::optional<Backlog> waiting = status ? backlog_of(entry, *status, now) : std::nullopt;
    const auto urgency = [](const Backlog& each) { return std::tuple(each.since, UINT64_MAX - each.bytes); };
    if (waiting && (!oldest || urgency(*waiting) < urgency(*oldest))) oldest = std::move(waiting);
  };
  const std::lock_guard lock(mutex_);
  for (const auto& [serial, entry] : entries_) consider(entry, status_if_open(entry.file));
  for (const auto& [path, entry] : unreadable_) consider(entry, status_of(path));
  last_look_ = now;
  return oldest;
}

std::optional<Backlog> UnreadGauge::backlog_of(const Entry& entry, const FileStatus& status, Instant now) const {
  if (status.size == entry.examined || bytes_after(entry.offset, status.size) == 0) return std::nullopt;
  // A time from before the last look was not set by a write, but by a copy that kept it.
  const bool is_plausible = last_look_ && status.modified >= *last_look_ && status.modified <= now;
  if (!entry.waiting_since) entry.waiting_since = is_plausible ? status.modified : now;
  const bool is_blocked = !entry.obstacle.empty();
  const char* slowed = entry.throttled ? "read_bytes_limit_per_second holds it back" : "";
  return Backlog{.place = "file " + printable(entry.path),
                 .bytes = bytes_after(entry.offset, status.size),
                 .since = *entry.waiting_since,
                 // Files take turns, so one that can be read is moving as long as any is.
                 .last_left = is_blocked ? Instant() : last_progress_,
                 .why = is_blocked ? fmt::format("it cannot be read ({})", entry.obstacle) : slowed,
                 .failing = is_blocked};
}

}  // namespace lagline::tail
