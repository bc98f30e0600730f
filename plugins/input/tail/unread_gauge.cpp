#include "plugins/input/tail/unread_gauge.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline::tail {
namespace {

constexpr Metric kUnread{"lagline_tail_unread_bytes", "Bytes not yet read from a path and its rotated files."};
constexpr Metric kDeletedBytes{"lagline_tail_deleted_bytes", "Disk space held by deleted files that are still open."};
constexpr Metric kGivenUpBytes{"lagline_tail_given_up_bytes_total",
                               "Unread bytes of deleted files that were closed to keep within max_deleted_size."};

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

bool UnreadGauge::set(Serial serial, const Bookmark& bookmark, const std::shared_ptr<const OpenFile>& file) {
  const std::lock_guard lock(mutex_);
  if (given_up_.contains(serial)) return false;
  Entry& entry = entries_[serial];
  if (entry.file.lock() != file) ++times_opened_;
  const uint64_t offset = bookmark.position.offset();
  if (offset != entry.offset) entry = {.offset = offset, .examined = offset};
  entry.path = bookmark.path;
  entry.file = file;
  entry.inode = bookmark.id.inode;
  entry.rotated = bookmark.rotated;
  if (entries_.size() > 2 * size_after_forgetting_) forget_closed_files();
  return true;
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

std::vector<UnreadGauge::Deleted> UnreadGauge::give_up_deleted_beyond(uint64_t most_bytes) {
  const std::lock_guard lock(mutex_);
  const std::set<Serial> seen_before = std::exchange(seen_deleted_, {});
  std::vector<Deleted> candidates;
  uint64_t held = 0;
  for (const auto& [serial, entry] : entries_) {
    std::shared_ptr<const OpenFile> file = entry.file.lock();
    const std::optional<FileStatus> status = status_if_open(file);
    if (!status || !status->is_deleted) continue;
    // A bind mount still leads to it, and holds its space whether it is open or not.
    if (const auto at_path = status_of(entry.path); at_path && at_path->id == status->id) continue;
    seen_deleted_.insert(serial);
    // One that has only just been deleted gets the time to be finished.
    if (!seen_before.contains(serial)) continue;
    held += status->size;
    candidates.push_back({serial, entry.path, std::move(file), entry.offset, status->size});
  }
  std::stable_partition(candidates.begin(), candidates.end(), [](const Deleted& each) { return each.unread() == 0; });
  std::vector<Deleted> chosen;
  for (Deleted& each : candidates) {
    if (held <= most_bytes) break;
    held -= each.size;
    bytes_given_up_ += each.unread();
    given_up_.insert(each.serial);
    entries_.erase(each.serial);
    chosen.push_back(std::move(each));
  }
  return chosen;
}

std::set<Serial> UnreadGauge::take_given_up() {
  const std::lock_guard lock(mutex_);
  return std::exchange(given_up_, {});
}

void UnreadGauge::forget_closed_files() {
  std::erase_if(entries_, [](const auto& each) { return each.second.file.expired(); });
  size_after_forgetting_ = entries_.size();
}

void UnreadGauge::collect(const std::string& plugin_id, MetricWriter& out) const {
  std::unique_lock lock(mutex_);
  const std::map<Serial, Entry> entries = entries_;
  const uint64_t given_up = bytes_given_up_;
  lock.unlock();

  std::map<std::string_view, uint64_t> unread;
  uint64_t deleted = 0;
  for (const auto& [serial, entry] : entries) {
    const std::optional<FileStatus> status = status_if_open(entry.file);
    if (!status) continue;
    unread[entry.path] += bytes_after(entry.offset, status->size);
    if (status->is_deleted) deleted += status->size;
  }
  out.gauge(kDeletedBytes, {{"plugin_id", plugin_id}}, static_cast<double>(deleted));
  out.counter(kGivenUpBytes, {{"plugin_id", plugin_id}}, given_up);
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
