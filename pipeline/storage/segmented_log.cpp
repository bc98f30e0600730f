#include "pipeline/storage/segmented_log.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr uint64_t kSmallestSegment = 64 << 10;
constexpr uint64_t kLargestSegment = 64 << 20;
// Retention works in whole segments, so each holds about this small a part of what is retained.
constexpr int kSegmentsPerRetention = 10;
constexpr uint64_t kSmallSegment = 1 << 20;
constexpr Duration kIdleSegment = std::chrono::seconds(10);

}  // namespace

std::string LogEnd::encode() const {
  ByteWriter out;
  out.varint(position.offset);
  out.varint(position.index);
  out.signed_varint(epoch_nanos(newest));
  return out.str();
}

LogEnd LogEnd::decode(std::string_view bytes) {
  ByteReader in(bytes);
  return {{in.varint(), in.varint()}, instant_from_nanos(in.signed_varint())};
}

SegmentedLog::SegmentedLog(Disk& disk, std::string folder, LogEnd end, Retention retention)
    : disk_(disk),
      folder_(std::move(folder)),
      retention_age_(retention.age),
      retention_bytes_(retention.bytes),
      synced_(end),
      published_(end) {
  for (const std::string& name : disk_.list(folder_)) {
    const auto parts = split(std::string_view(name).substr(0, name.find('.')), '-');
    const auto start = parse_integer(parts.front());
    const auto millis = parse_integer(parts.back());
    if (!start || !millis || *millis > epoch_millis(Instant::max())) continue;
    if (path_of(*start, instant_from_millis(*millis)) == folder_ + "/" + name) {
      segments_[*start] = instant_from_millis(*millis);
    }
  }
}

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
  Arena arena;
  std::vector<Damage> found_again_by_readers;
  for (auto each = segments_.rbegin(); each != segments_.rend(); ++each) {
    const std::string path = path_of(each->first, each->second);
    std::unique_ptr<File> file = disk_.open_to_read(path);
    if (!file) continue;  // a running daemon has removed it since the folder was listed
    check_preamble(*file, path);
    const uint64_t size = file->size();
    FrameScanner scanner(std::move(file), path);
    bool any = false;
    for (uint64_t offset = kPreambleSize;
         const auto frame = scanner.next(offset, size, &arena, found_again_by_readers);) {
      const LogPosition after{each->first + offset - kPreambleSize, frame->header.first_index + frame->header.count};
      if (after.offset > synced_.position.offset) synced_ = {after, frame->header.time};
      any = true;
      arena.clear();
    }
    if (any) break;
  }
  return synced_;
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
    active_.reset();
    throw;
  }
}

void SegmentedLog::publish() {
  const std::lock_guard lock(mutex_);
  published_ = synced_;
  for (const auto& listener : listeners_) listener();
}

void SegmentedLog::expire(Instant now) {
  if (is_needed_) return remove_unneeded(now);
  const uint64_t end = synced_.position.offset;
  const auto age_of = [&](Instant time) { return now - time; };
  const auto last = segments_.rbegin();
  if (last != segments_.rend() && last->first < end && age_of(last->second) >= retention() / kSegmentsPerRetention) {
    if (!active_) discard_unsynced();
    start_segment(synced_, now);
  }
  while (segments_.size() > 1) {
    const auto [start, newest_before] = *segments_.begin();
    const auto next = std::next(segments_.begin());
    const bool wanted = age_of(next->second) < retention() && end - start <= retention_bytes_;
    if (wanted || next->first > this->end().position.offset) break;
    disk_.remove(path_of(start, newest_before));
    const std::lock_guard lock(mutex_);
    segments_.erase(start);
  }
}

void SegmentedLog::remove_files() {
  active_.reset();
  while (!segments_.empty()) {
    disk_.remove(path_of(segments_.begin()->first, segments_.begin()->second));
    const std::lock_guard lock(mutex_);
    segments_.erase(segments_.begin());
  }
  disk_.create_folder(folder_);
  disk_.sync_folder(folder_);
}

void SegmentedLog::remove_unneeded(Instant now) {
  if (synced_.position != end().position) return;
  for (const Segment& segment : segments()) {
    if (is_needed_(segment.start, segment.end)) continue;
    if (segment.end == synced_.position.offset) {
      // Starting another costs three syncs, so a small one stays while frames keep coming.
      const bool is_in_use = std::chrono::abs(now - synced_.newest) < kIdleSegment;
      if (is_in_use && segment.end - segment.start < kSmallSegment) return;
      active_.reset();
    }
    disk_.remove(segment.path);
    const std::lock_guard lock(mutex_);
    segments_.erase(segment.start);
  }
}

void SegmentedLog::discard_unsynced() {
  const uint64_t end = synced_.position.offset;
  disk_.create_folder(folder_);
  while (!segments_.empty() && segments_.rbegin()->first >= end) {
    disk_.remove(path_of(segments_.rbegin()->first, segments_.rbegin()->second));
    const std::lock_guard lock(mutex_);
    segments_.erase(std::prev(segments_.end()));
  }
  // A removed segment must not come back after a power cut, for its offsets will be given out again.
  disk_.sync_folder(folder_);
  if (segments_.empty()) return;

  const auto [start, newest_before] = *segments_.rbegin();
  const std::string path = path_of(start, newest_before);
  std::unique_ptr<File> file = disk_.open_to_write(path);
  check_preamble(*file, path);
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
  write_preamble(*file);
  file->sync();
  disk_.sync_folder(folder_);
  active_ = std::move(file);
}

SegmentedLog::Segment SegmentedLog::describe(std::map<uint64_t, Instant>::const_iterator segment) const {
  const auto next = std::next(segment);
  const uint64_t end = std::min(published_.position.offset, next == segments_.end() ? UINT64_MAX : next->first);
  return {path_of(segment->first, segment->second), segment->first, end, segment->second};
}

std::string SegmentedLog::path_of(uint64_t start, Instant newest_before) const {
  return fmt::format("{}/{:019}-{}.log", folder_, start, std::max<int64_t>(0, epoch_millis(newest_before)));
}

}  // namespace lagline
