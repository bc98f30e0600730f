#include "pipeline/storage/segmented_log.h"

#include <algorithm>

#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr uint64_t kSmallestSegment = 64 << 10;
constexpr uint64_t kLargestSegment = 64 << 20;
// Retention works in whole segments, so each holds about this small a part of what is retained.
constexpr int kSegmentsPerRetention = 10;
constexpr uint64_t kSmallSegment = 1 << 20;
constexpr Duration kIdleSegment = std::chrono::seconds(10);
// This much stays cached behind the readers, for `lagline stream cat`; and no less goes at a time.
constexpr uint64_t kCachedBehindReaders = 4 << 20;
constexpr std::string_view kMarkerPrefix = "expired-";

}  // namespace

std::string LogEnd::encode() const {
  ByteWriter out;
  out.varint(position.offset);
  out.varint(position.index);
  out.signed_varint(epoch_nanos(newest));
  out.varint(is_in_doubt ? 1 : 0);
  return out.str();
}

LogEnd LogEnd::decode(std::string_view bytes) {
  ByteReader in(bytes);
  return {{in.varint(), in.varint()}, in.clock_reading(), in.varint() != 0};
}

SegmentedLog::SegmentedLog(Disk& disk, std::string root, const std::string& name, LogEnd end, Retention retention)
    : disk_(disk),
      root_(std::move(root)),
      folder_(root_ + "/" + name),
      retention_age_(retention.age),
      retention_bytes_(retention.bytes),
      expired_before_(read_marker()),
      marked_(expired_before_),
      synced_(end),
      published_(end) {
  for (const std::string& file_name : disk_.list(folder_)) {
    const auto parts = split(std::string_view(file_name).substr(0, file_name.find('.')), '-');
    const auto start = parts.empty() ? std::nullopt : parse_integer(parts.front());
    const auto millis = parts.empty() ? std::nullopt : parse_integer(parts.back());
    if (!start || !millis || *millis > epoch_millis(Instant::max())) continue;
    const std::string path = path_of(*start, instant_from_millis(*millis));
    if (path != folder_ + "/" + file_name) continue;
    segments_[*start] = instant_from_millis(*millis);
    if (const std::unique_ptr<File> file = disk_.open_to_read(path)) check_preamble(*file, path);
  }
}

uint64_t SegmentedLog::expired_before() const { return std::max<uint64_t>(expired_before_, read_marker()); }

LogEnd SegmentedLog::end() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

std::vector<SegmentedLog::Segment> SegmentedLog::segments() const {
  const std::lock_guard lock(mutex_);
  std::vector<Segment> all;
  for (auto each = segments_.begin(); each != segments_.lower_bound(published_.position.offset); ++each) {
    all.push_back(describe(each));
  }
  return all;
}

std::optional<SegmentedLog::Segment> SegmentedLog::segment_from(uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  auto segment = segments_.upper_bound(offset);
  if (segment != segments_.begin()) --segment;
  if (segment == segments_.end() || std::max(offset, segment->first) >= published_.position.offset) return std::nullopt;
  return describe(segment);
}

void SegmentedLog::on_publish(std::function<void()> listener) {
  const std::lock_guard lock(mutex_);
  listeners_.push_back(std::move(listener));
}

LogEnd SegmentedLog::adopt_intact_frames() {
  is_adopted_ = true;
  synced_.is_in_doubt = false;
  const uint64_t last_start = segments_.empty() ? 0 : segments_.rbegin()->first;
  Arena arena;
  std::vector<Damage> found_again_by_readers;
  for (auto each = segments_.rbegin(); each != segments_.rend(); ++each) {
    const std::string path = path_of(each->first, each->second);
    std::unique_ptr<File> file = disk_.open_to_read(path);
    if (!file) continue;  // a running daemon has removed it since the folder was listed
    const uint64_t size = file->size();
    FrameScanner scanner(std::move(file), path);
    bool any = false;
    for (uint64_t offset = kPreambleSize; offset < size;) {
      const auto frame = scanner.next(offset, UINT64_MAX, &arena, found_again_by_readers);
      if (!frame) break;
      const LogPosition after{each->first + offset - kPreambleSize, frame->header.first_index + frame->header.count};
      if (after.offset > synced_.position.offset) synced_ = {after, frame->header.time};
      any = true;
      arena.clear();
    }
    if (any) break;
  }
  // Offsets are never given out twice, even if no frame is left to show how far they had come.
  synced_.position.offset = std::max({synced_.position.offset, last_start, marked_});
  return synced_;
}

std::vector<Damage> SegmentedLog::leftovers() const {
  std::vector<Damage> found;
  const uint64_t end = synced_.position.offset;
  for (auto each = segments_.rbegin(); each != segments_.rend(); ++each) {
    const std::string path = path_of(each->first, each->second);
    const std::unique_ptr<File> file = disk_.open_to_read(path);
    const uint64_t kept = kPreambleSize + end - std::min(end, each->first);
    if (file && file->size() > kept) found.push_back({path, kept, file->size() - kept, "no commit covers them"});
    if (each->first < end) break;
  }
  return found;
}

LogEnd SegmentedLog::append(std::span<Frame> frames, Instant now) {
  const uint64_t segment_size = std::clamp(retention_bytes_ / kSegmentsPerRetention, kSmallestSegment, kLargestSegment);
  try {
    if (!active_) discard_unsynced();
    LogEnd end = synced_;
    for (Frame& frame : frames) {
      if (!active_ || end.position.offset - segments_.rbegin()->first >= segment_size) start_segment(end, now);
      end.newest = std::max(end.newest, now);
      active_->write(kPreambleSize + end.position.offset - segments_.rbegin()->first,
                     frame.stamp(end.position.index, end.newest));
      end.position = {end.position.offset + frame.size(), end.position.index + frame.count()};
    }
    if (active_) active_->sync();
    return synced_ = end;
  } catch (const Error&) {
    cut_back_to(synced_);
    throw;
  }
}

void SegmentedLog::withdraw_unpublished() { cut_back_to(end()); }

void SegmentedLog::cut_back_to(LogEnd end) {
  synced_ = end;
  active_.reset();
  // A full disk gets its room back at once. The next append() would do it anyway.
  attempt([this] { discard_unsynced(); });
}

void SegmentedLog::publish() {
  const std::lock_guard lock(mutex_);
  published_ = synced_;
  for (const auto& listener : listeners_) listener();
}

void SegmentedLog::uncache_read_frames() {
  const uint64_t passed = bookmarks_.passed_by_all();
  if (passed < uncached_before_ + 2 * kCachedBehindReaders) return;
  const uint64_t wanted_from = passed - kCachedBehindReaders;
  const std::optional<Segment> segment = segment_from(uncached_before_);
  if (!segment || segment->start >= wanted_from) return;
  uncached_before_ = std::min(segment->end, wanted_from);
  attempt([&] {
    if (const std::unique_ptr<File> file = disk_.open_to_read(segment->path)) {
      file->uncache(kPreambleSize + uncached_before_ - segment->start);
    }
  });
}

void SegmentedLog::expire(Instant now) {
  if (is_needed_) return remove_unneeded(now);
  // Removing comes first, since it is the only part that works on a full disk.
  remove_expired(now);
  mark_expiry();
  const auto last = segments_.rbegin();
  if (last == segments_.rend() || last->first >= synced_.position.offset) return;
  if (now - last->second < retention() / kSegmentsPerRetention) return;
  if (!active_) discard_unsynced();
  start_segment(synced_, now);
}

void SegmentedLog::remove_files() {
  active_.reset();
  while (!segments_.empty()) remove_segment(segments_.begin()->first);
  disk_.create_folder(folder_);
  disk_.remove(marker_for(read_marker()));
  disk_.sync_folder(folder_);
}

void SegmentedLog::remove_expired(Instant now) {
  const LogEnd committed = end();
  const std::vector<Segment> all = segments();
  size_t expired = 0;
  for (; expired < all.size(); ++expired) {
    const auto next = segments_.upper_bound(all[expired].start);
    const bool is_last = next == segments_.end();
    const bool is_old = now - (is_last ? synced_.newest : next->second) >= retention();
    const bool is_surplus = !is_last && synced_.position.offset - all[expired].start > retention_bytes_;
    const bool is_committed = (is_last ? synced_.position.offset : next->first) <= committed.position.offset;
    if (!is_committed || !(is_old || is_surplus)) break;
    expired_before_ = std::max<uint64_t>(expired_before_, all[expired].end);
  }
  if (expired == 0) return;
  attempt([this] { mark_expiry(); });
  for (const Segment& segment : std::span(all).first(expired)) remove_segment(segment.start);
}

void SegmentedLog::remove_unneeded(Instant now) {
  for (const Segment& segment : segments()) {
    if (is_needed_(segment.start, segment.end)) continue;
    if (segment.end == end().position.offset) {
      // Starting another costs three syncs, so a small one stays while frames keep coming.
      const bool is_in_use = std::chrono::abs(now - synced_.newest) < kIdleSegment;
      if (segment.end != synced_.position.offset || (is_in_use && segment.end - segment.start < kSmallSegment)) return;
    }
    remove_segment(segment.start);
  }
}

void SegmentedLog::remove_segment(uint64_t start) {
  if (start == segments_.rbegin()->first) active_.reset();
  disk_.remove(path_of(start, segments_.at(start)));
  const std::lock_guard lock(mutex_);
  segments_.erase(start);
}

void SegmentedLog::mark_expiry() {
  const uint64_t offset = expired_before_;
  if (offset == marked_) return;
  if (const uint64_t old = read_marker(); old > 0) {
    disk_.rename(marker_for(old), marker_for(offset));
  } else {
    disk_.open_to_write(marker_for(offset));
  }
  disk_.sync_folder(folder_);
  marked_ = offset;
}

void SegmentedLog::discard_unsynced() {
  const uint64_t end = synced_.position.offset;
  disk_.create_folder(folder_);
  while (!segments_.empty() && segments_.rbegin()->first >= end) remove_segment(segments_.rbegin()->first);
  // A removed segment must not come back after a power cut, for its offsets will be given out again.
  disk_.sync_folder(folder_);
  if (segments_.empty()) return;

  const auto [start, newest_before] = *segments_.rbegin();
  const std::string path = path_of(start, newest_before);
  std::unique_ptr<File> file = disk_.open_to_write(path);
  // A file that has lost its end stays as it is, and the next frame starts a new segment.
  if (file->size() < kPreambleSize + end - start) return;
  file->truncate(kPreambleSize + end - start);
  active_ = std::move(file);
}

void SegmentedLog::start_segment(const LogEnd& at, Instant now) {
  if (const std::unique_ptr<File> full = std::move(active_)) full->sync();
  const Instant newest_before = std::chrono::ceil<std::chrono::milliseconds>(at.position.offset == 0 ? now : at.newest);
  {
    const std::lock_guard lock(mutex_);
    segments_[at.position.offset] = newest_before;
  }
  std::unique_ptr<File> file = disk_.open_to_write(path_of(at.position.offset, newest_before));
  file->write(0, preamble());
  file->sync();
  disk_.sync_folder(folder_);
  active_ = std::move(file);
}

SegmentedLog::Segment SegmentedLog::describe(std::map<uint64_t, Instant>::const_iterator segment) const {
  const auto next = std::next(segment);
  const uint64_t end = std::min(published_.position.offset, next == segments_.end() ? UINT64_MAX : next->first);
  return {path_of(segment->first, segment->second), segment->first, end, segment->second};
}

std::string SegmentedLog::marker_for(uint64_t offset) const {
  return fmt::format("{}/{}{}", folder_, kMarkerPrefix, offset);
}

uint64_t SegmentedLog::read_marker() const {
  int64_t offset = 0;
  for (const std::string& name : disk_.list(folder_)) {
    if (!name.starts_with(kMarkerPrefix)) continue;
    offset = std::max(offset, parse_integer(name.substr(kMarkerPrefix.size())).value_or(0));
  }
  return offset;
}

std::string SegmentedLog::path_of(uint64_t start, Instant newest_before) const {
  return fmt::format("{}/{:019}-{}.log", folder_, start, std::max<int64_t>(0, epoch_millis(newest_before)));
}

}  // namespace lagline
