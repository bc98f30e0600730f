#include "plugins/input/tail/unread_gauge.h"

#include <algorithm>

#include "formats/text.h"
#include "plugins/input/tail/spool.h"

namespace lagline::tail {
namespace {

constexpr Metric kUnread{"lagline_tail_unread_bytes", "Bytes not yet read from a path and its rotated files."};
constexpr Metric kDeletedBytes{"lagline_tail_deleted_bytes", "Disk space held by deleted files that are still open."};
constexpr Metric kGivenUpBytes{"lagline_tail_given_up_bytes_total",
                               "Unread bytes of deleted files that were closed to keep within max_deleted_size."};
constexpr Metric kScanned{"lagline_tail_scanned_files_total", "Files looked at while listing folders."};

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

bool UnreadGauge::set(Serial serial, const Checkpoint& checkpoint, const std::shared_ptr<const OpenFile>& file) {
  const uint64_t offset = checkpoint.position.offset();
  const uint64_t stored = file->stored_offset(offset);
  const std::lock_guard lock(mutex_);
  if (given_up_.contains(serial)) return false;
  Entry& entry = entries_[serial];
  if (entry.file.lock() != file) ++times_opened_;
  if (offset != entry.offset) entry = {.offset = offset, .examined = stored};
  entry.stored_offset = stored;
  entry.path = checkpoint.path;
  entry.file = file;
  entry.inode = checkpoint.id.inode;
  entry.rotated = checkpoint.rotated;
  entry.is_spooled = is_spool_file(checkpoint.real_path);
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
  entry.lacks_room = false;
  entry.read_error.clear();
  entry.waiting_since.reset();
}

void UnreadGauge::note_throttled(Serial serial) {
  const std::lock_guard lock(mutex_);
  entries_[serial].throttled = true;
  ++times_throttled_;
}

void UnreadGauge::note_no_room(Serial serial) {
  const std::lock_guard lock(mutex_);
  entries_[serial].lacks_room = true;
}

void UnreadGauge::note_scanned(uint64_t files) {
  const std::lock_guard lock(mutex_);
  files_scanned_ += files;
}

void UnreadGauge::note_not_text(Serial serial, uint64_t size, std::string_view why) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[serial];
  if (std::exchange(entry.read_error, why).empty()) entry.examined = size;
}

void UnreadGauge::set_unreadable(const std::map<std::string, std::string>& causes) {
  const std::lock_guard lock(mutex_);
  std::erase_if(unreadable_, [&](const auto& each) { return !causes.contains(each.first); });
  for (const auto& [path, cause] : causes) {
    const std::optional<FileStatus> status = unreadable_.contains(path) ? std::nullopt : status_of(path);
    if (status) unreadable_[path] = {.path = path, .examined = status->size, .read_error = cause};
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
    if (!status || !(status->is_deleted || entry.is_spooled)) continue;
    // It is still reachable through a bind mount, so closing it would free no space.
    if (const auto at_path = status_of(entry.path); at_path && at_path->id == status->id) continue;
    seen_deleted_.insert(serial);
    // A file that was just deleted gets some time to be read to its end.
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
  const uint64_t scanned = files_scanned_;
  lock.unlock();

  std::map<std::string_view, uint64_t> unread;
  uint64_t deleted = 0;
  for (const auto& [serial, entry] : entries) {
    const std::optional<FileStatus> status = status_if_open(entry.file);
    if (!status) continue;
    unread[entry.path] += bytes_after(entry.stored_offset, status->size);
    if (status->is_deleted || entry.is_spooled) deleted += status->size;
  }
  out.gauge(kDeletedBytes, {{"plugin_id", plugin_id}}, static_cast<double>(deleted));
  out.counter(kGivenUpBytes, {{"plugin_id", plugin_id}}, given_up);
  out.counter(kScanned, {{"plugin_id", plugin_id}}, scanned);
  for (const auto& [path, bytes] : unread) {
    out.gauge(kUnread, {{"plugin_id", plugin_id}, {"path", std::string(path)}}, static_cast<double>(bytes));
  }
}

TailStats UnreadGauge::figures() const {
  const std::lock_guard lock(mutex_);
  TailStats figures{.opened = times_opened_, .closed = times_opened_, .throttled = times_throttled_};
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
    const auto urgency = [](const Backlog& each) {
      return std::tuple(each.unfinished, each.since, UINT64_MAX - each.bytes);
    };
    if (waiting && (!oldest || urgency(*waiting) < urgency(*oldest))) oldest = std::move(waiting);
  };
  const std::lock_guard lock(mutex_);
  for (const auto& [serial, entry] : entries_) consider(entry, status_if_open(entry.file));
  for (const auto& [path, entry] : unreadable_) consider(entry, status_of(path));
  last_look_ = now;
  return oldest;
}

std::optional<Backlog> UnreadGauge::backlog_of(const Entry& entry, const FileStatus& status, Instant now) const {
  const uint64_t bytes = bytes_after(entry.stored_offset, status.size);
  const bool is_blocked = !entry.read_error.empty();
  const bool is_examined = status.size == entry.examined;
  if (bytes == 0 || (is_examined && is_blocked)) return std::nullopt;
  // A time before the last check was not set by a write, but by a copy that preserved the timestamp.
  const bool is_plausible = last_look_ && status.modified >= *last_look_ && status.modified <= now;
  std::optional<Instant>& since = is_examined ? entry.unfinished_since : entry.waiting_since;
  if (!since) since = is_plausible ? status.modified : now;
  Backlog backlog{.place = "file " + printable(entry.path), .bytes = bytes, .since = *since, .may_be_older = true};
  if (is_blocked) {
    backlog.why = fmt::format("it cannot be read ({})", entry.read_error);
    backlog.failing = true;
  } else if (is_examined) {
    backlog.why = "its last line or record is not finished";
    backlog.unfinished = true;
    backlog.last_left = now;  // a pause by the writer is not a stall
  } else if (entry.lacks_room) {
    backlog.why = "the buffer of its tag is full";
  } else {
    // Files are read in turn, so a readable file counts as making progress while any file does.
    backlog.last_left = last_progress_;
    if (entry.throttled) backlog.why = "read_bytes_limit_per_second holds it back";
  }
  return backlog;
}

}  // namespace lagline::tail
