#include "plugins/input/tail/unread_gauge.h"

namespace lagline::tail {
namespace {

constexpr Metric kUnread{"lagline_tail_unread_bytes", "Bytes not yet read from a path and its rotated files."};

}  // namespace

void UnreadGauge::set(Serial serial, const Bookmark& bookmark, const std::shared_ptr<const OpenFile>& file) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[serial];
  entry.path = bookmark.path;
  entry.offset = bookmark.position.offset();
  entry.file = file;
  if (entries_.size() > 2 * size_after_forgetting_) forget_closed_files();
}

void UnreadGauge::forget_closed_files() {
  std::erase_if(entries_, [](const auto& each) { return each.second.file.expired(); });
  size_after_forgetting_ = entries_.size();
}

void UnreadGauge::collect(const std::string& plugin_id, MetricWriter& out) {
  std::unique_lock lock(mutex_);
  const std::map<Serial, Entry> entries = entries_;
  lock.unlock();

  std::map<std::string_view, uint64_t> unread;
  for (const auto& [serial, entry] : entries) {
    const std::shared_ptr<const OpenFile> file = entry.file.lock();
    if (!file) continue;
    try {
      const uint64_t size = file->status().size;
      unread[entry.path] += size >= entry.offset ? size - entry.offset : size;
    } catch (const ReadError&) {
      continue;  // the source reports it at the file's next turn
    }
  }
  for (const auto& [path, bytes] : unread) {
    out.gauge(kUnread, {{"plugin_id", plugin_id}, {"path", std::string(path)}}, static_cast<double>(bytes));
  }
}

}  // namespace lagline::tail
