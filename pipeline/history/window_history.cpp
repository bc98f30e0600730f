#include "pipeline/history/window_history.h"

#include "formats/text.h"

namespace lagline {
namespace {

constexpr uint64_t kMergedFlag = 1;
constexpr uint64_t kCutFlag = 2;

struct WindowHead {
  explicit WindowHead(ByteReader& in)
      : length_ms(in.signed_within(0, epoch_millis(kLatestClockReading))), flags(in.varint()) {}

  int64_t length_ms;
  uint64_t flags;
};

HistoryPoint point_in(std::string_view bytes) {
  ByteReader in(bytes);
  return HistoryPoint::read(in);
}

}  // namespace

WindowHistory::Stored WindowHistory::Stored::encode(const HistoryWindow& window, bool is_merged) {
  std::vector<const decltype(window.points)::value_type*> worst_first;
  for (const auto& entry : window.points) worst_first.push_back(&entry);
  std::ranges::stable_sort(worst_first, std::greater(), [](const auto* entry) {
    return std::pair(rank_of(entry->second.status), entry->second.total_ms);
  });
  ByteWriter points;
  ByteWriter point;
  size_t written = 0;
  for (; written < worst_first.size() && points.size() < kMaxBytesOfWindow; ++written) {
    point.clear();
    worst_first[written]->second.write(point);
    points.text(worst_first[written]->first);
    points.text(point.view());
  }
  ByteWriter out;
  out.signed_varint(std::max<int64_t>(window.end_ms - window.start_ms, 0));
  out.varint((is_merged ? kMergedFlag : 0) | (window.is_cut || written < worst_first.size() ? kCutFlag : 0));
  out.raw(points.view());
  return {window.start_ms, window.end_ms, is_merged, out.str()};
}

HistoryWindow WindowHistory::Stored::decode() const {
  ByteReader in(bytes);
  HistoryWindow window{.start_ms = start_ms, .end_ms = end_ms, .is_cut = (WindowHead(in).flags & kCutFlag) != 0};
  while (!in.at_end()) {
    const std::string name(in.text());
    window.add(name, point_in(in.text()));
  }
  return window;
}

void WindowHistory::add(const HistoryWindow& window) {
  Stored stored = Stored::encode(window, false);
  const std::lock_guard lock(mutex_);
  // A window comes again after a crash, or when the clock was set back.
  while (!windows_.empty() && windows_.back().end_ms >= window.end_ms) drop(windows_.end() - 1);
  insert(windows_.end(), std::move(stored));
  merge_oldest();
  while (windows_.size() > kMaxWindows || bytes_ > kMaxBytes) drop(windows_.begin());
}

void WindowHistory::merge_oldest() {
  auto each = std::ranges::find(windows_, false, &Stored::is_merged);
  if (windows_.end() - each < static_cast<ptrdiff_t>(kRecentWindows + kWindowsPerMerge)) return;
  HistoryWindow merged = each->decode();
  each = drop(each);
  // It does not span a time without windows, in which the daemon was idle or down.
  for (size_t count = 1; count < kWindowsPerMerge && each->start_ms - merged.end_ms < each->end_ms - each->start_ms;
       ++count) {
    const HistoryWindow next = each->decode();
    for (const auto& [name, point] : next.points) merged.add(name, point);
    merged.end_ms = next.end_ms;
    merged.is_cut |= next.is_cut;
    each = drop(each);
  }
  insert(each, Stored::encode(merged, true));
}

WindowHistory::Windows::iterator WindowHistory::insert(const Windows::iterator& place, Stored window) {
  bytes_ += window.bytes.size();
  return windows_.insert(place, std::move(window));
}

WindowHistory::Windows::iterator WindowHistory::drop(const Windows::iterator& window) {
  bytes_ -= window->bytes.size();
  if (window->is_saved) dropped_keys_.push_back(key_of(window->end_ms));
  return windows_.erase(window);
}

std::vector<WindowHistory::Entry> WindowHistory::of(std::string_view name, size_t most) const {
  std::vector<Entry> entries;
  const std::lock_guard lock(mutex_);
  for (size_t i = windows_.size() - std::min(most, windows_.size()); i < windows_.size(); ++i) {
    Entry entry{windows_[i].start_ms, windows_[i].end_ms};
    ByteReader in(windows_[i].bytes);
    const WindowHead head(in);
    while (!in.at_end() && !entry.point) {
      const bool is_it = in.text() == name;
      const std::string_view bytes = in.text();
      if (is_it) entry.point = point_in(bytes);
    }
    if (entry.point || (head.flags & kCutFlag) != 0) entries.push_back(std::move(entry));
  }
  return entries;
}

void WindowHistory::for_each(const std::function<void(const HistoryWindow&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const Stored& window : windows_) visit(window.decode());
}

std::string WindowHistory::key_of(int64_t end_ms) const {
  return fmt::format("{}{}/{:020}", kKeyPrefix, scope_, end_ms);
}

void WindowHistory::restore(const Store& store) {
  const std::string prefix = fmt::format("{}{}/", kKeyPrefix, scope_);
  const std::lock_guard lock(mutex_);
  for (const auto& [end, bytes] : store.get_all(prefix)) {
    try {
      ByteReader in(bytes);
      const WindowHead head(in);
      const int64_t end_ms = parse_integer(end).value_or(-1);
      if (end_ms < head.length_ms || end_ms > epoch_millis(kLatestClockReading)) ByteReader::malformed();
      Stored window{end_ms - head.length_ms, end_ms, (head.flags & kMergedFlag) != 0, bytes, true};
      std::ignore = window.decode();
      insert(windows_.end(), std::move(window));
    } catch (const Error&) {
      dropped_keys_.push_back(prefix + end);
    }
  }
}

void WindowHistory::save(Transaction& transaction) {
  const std::lock_guard lock(mutex_);
  for (std::string& key : std::exchange(dropped_keys_, {})) transaction.erase(std::move(key));
  for (Stored& window : windows_) {
    if (!std::exchange(window.is_saved, true)) transaction.put(key_of(window.end_ms), window.bytes);
  }
}

}  // namespace lagline
