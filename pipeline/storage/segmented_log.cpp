#include "pipeline/storage/segmented_log.h"

#include <algorithm>

#include "formats/error.h"
#include "formats/text.h"
#include "pipeline/storage/segment_index.h"

namespace lagline {
namespace {

constexpr uint64_t kSmallestSegment = 64 << 10;
constexpr uint64_t kLargestSegment = 64 << 20;
// Retention removes whole segments, so the retained data is split into about this many.
constexpr int kSegmentsPerRetention = 10;
constexpr uint64_t kSmallSegment = 1 << 20;
constexpr Duration kIdleSegment = std::chrono::seconds(10);
// This much stays cached behind the readers, for `lagline stream cat`. It is also the least that is freed at a time.
constexpr uint64_t kCachedBehindReaders = 4 << 20;
// A buffer with many chunk keys reads its frames out of order, and each read decodes the run up to that frame.
constexpr size_t kFramesInBusyRun = 12;
constexpr std::string_view kMarkerPrefix = "expired-";
// If the clock is set back by less than this, frame times stand still until it catches up, so they stay in order.
constexpr Duration kSmallestStepBack = std::chrono::seconds(1);

struct SegmentName {
  uint64_t start;
  Instant newest_before;
  Instant written_before;

  static std::optional<SegmentName> parse(std::string_view name) {
    constexpr std::string_view kSuffix = ".log";
    constexpr size_t kOffsetDigits = 19;
    if (!name.ends_with(kSuffix) || name.find('-') != kOffsetDigits) return std::nullopt;
    std::vector<int64_t> numbers;
    for (const std::string_view part : split(name.substr(0, name.size() - kSuffix.size()), '-')) {
      const std::optional<int64_t> number = parse_integer(part);
      if (!number || (!numbers.empty() && *number > epoch_millis(Instant::max()))) return std::nullopt;
      numbers.push_back(*number);
    }
    if (numbers.size() < 2 || numbers.size() > 3) return std::nullopt;
    return SegmentName{static_cast<uint64_t>(numbers[0]), instant_from_millis(numbers[1]),
                       instant_from_millis(numbers.back())};
  }

  [[nodiscard]] std::string to_string() const {
    return fmt::format("{:019}-{}-{}.log", start, std::max<int64_t>(0, epoch_millis(newest_before)),
                       std::max<int64_t>(0, epoch_millis(written_before)));
  }
};

}  // namespace

std::string LogEnd::encode() const {
  ByteWriter out;
  out.varint(position.offset);
  out.varint(position.index);
  out.signed_varint(epoch_nanos(newest));
  out.varint(is_in_doubt ? 1 : 0);
  out.signed_varint(epoch_nanos(written));
  return out.str();
}

LogEnd LogEnd::decode(std::string_view bytes) {
  ByteReader in(bytes);
  LogEnd end{{in.varint(), in.varint()}, in.clock_reading(), in.varint() != 0};
  end.written = in.at_end() ? end.newest : in.clock_reading();  // format version 1 ends here
  return end;
}

SegmentedLog::SegmentedLog(Context context, const std::string& name, LogEnd end, Retention retention)
    : disk_(context.disk),
      root_(context.root),
      budget_(context.budget),
      clock_(context.clock),
      folder_(root_ + "/" + name),
      retention_age_(retention.age),
      retention_bytes_(retention.bytes),
      expires_unread_(retention.expires_unread),
      expired_before_(read_marker()),
      marked_(expired_before_),
      synced_(end),
      published_(end) {
  uint64_t total = 0;
  for (const std::string& file_name : disk_.list(folder_)) {
    const std::optional<SegmentName> parsed = SegmentName::parse(file_name);
    if (!parsed) continue;
    SegmentFile& segment = segments_[parsed->start];
    segment = {folder_ + "/" + file_name, parsed->newest_before, parsed->written_before};
    if (const std::unique_ptr<File> file = disk_.open_to_read(segment.path)) {
      check_preamble(*file, segment.path);
      total += segment.size = file->size();
    }
  }
  charge(static_cast<int64_t>(total));
}

void SegmentedLog::charge(int64_t bytes) {
  bytes_ += bytes;
  budget_.charge(bytes);
}

void SegmentedLog::resize(SegmentFile& file, uint64_t size) {
  charge(static_cast<int64_t>(size - std::exchange(file.size, size)));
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

LogEnd SegmentedLog::recover_intact_frames() {
  is_end_recovered_ = true;
  synced_.is_in_doubt = false;
  const uint64_t last_start = segments_.empty() ? 0 : segments_.rbegin()->first;
  Arena arena;
  std::vector<Damage> found_again_by_readers;
  for (auto each = segments_.rbegin(); each != segments_.rend(); ++each) {
    const std::string& path = each->second.path;
    std::unique_ptr<File> file = disk_.open_to_read(path);
    if (!file) continue;  // a running daemon has removed it since the folder was listed
    const uint64_t size = file->size();
    FrameScanner scanner(std::move(file), path);
    bool any = false;
    for (uint64_t offset = kPreambleSize; offset < size;) {
      const auto frame = scanner.next(offset, UINT64_MAX, &arena, found_again_by_readers);
      if (!frame) break;
      const LogPosition after{each->first + offset - kPreambleSize, frame->header.first_index + frame->header.count};
      if (after.offset > synced_.position.offset) synced_ = {after, frame->header.time, false, clock_.now()};
      any = true;
      arena.clear();
    }
    if (any) break;
  }
  // Offsets are never reused, even if no frame is left to show the highest one.
  synced_.position.offset = std::max({synced_.position.offset, last_start, marked_});
  return synced_;
}

std::vector<Damage> SegmentedLog::uncommitted_tail() const {
  std::vector<Damage> found;
  const uint64_t end = synced_.position.offset;
  for (auto each = segments_.rbegin(); each != segments_.rend(); ++each) {
    const std::string& path = each->second.path;
    const std::unique_ptr<File> file = disk_.open_to_read(path);
    const uint64_t kept = kPreambleSize + end - std::min(end, each->first);
    if (file && file->size() > kept) found.push_back({path, kept, file->size() - kept, "no commit covers them"});
    if (each->first < end) break;
  }
  return found;
}

LogEnd SegmentedLog::append(std::span<Frame> frames, Instant now) {
  const uint64_t segment_size = std::clamp(std::min(retention_bytes_ / kSegmentsPerRetention, budget_.share() / 2),
                                           kSmallestSegment, kLargestSegment);
  try {
    if (!active_) discard_unsynced();
    LogEnd end = synced_;
    std::vector<uint32_t> sizes;
    for (Frame& frame : frames) {
      if (!active_ || end.position.offset - segments_.rbegin()->first >= segment_size) start_segment(end, now);
      if (now > end.newest || now < end.newest - kSmallestStepBack) end.newest = now;
      end.written = clock_.now();
      auto& [start, file] = *segments_.rbegin();
      const uint64_t offset = end.position.offset - start;
      if (is_needed_ && frames.size() > kFramesInBusyRun && sizes.size() % kFramesInBusyRun == 0) run_.end_run();
      const std::string_view bytes = run_.encode(frame, offset, end.position.index, end.newest);
      resize(file, kPreambleSize + offset + bytes.size());
      active_->write(kPreambleSize + offset, bytes);
      if (is_needed_) {
        sizes.push_back(static_cast<uint32_t>(bytes.size()));
      } else {
        add_to_index(disk_, file.path, {offset, end.position.index, end.newest}, bytes.size());
      }
      end.position = {end.position.offset + bytes.size(), end.position.index + frame.count()};
    }
    if (active_) sync_in_place(*active_, segments_.rbegin()->second.path);
    frame_sizes_.insert(frame_sizes_.end(), sizes.begin(), sizes.end());
    return synced_ = end;
  } catch (const Error&) {
    cut_back_to(synced_);
    throw;
  }
}

uint32_t SegmentedLog::take_frame_size() {
  const uint32_t size = frame_sizes_.front();
  frame_sizes_.pop_front();
  return size;
}

void SegmentedLog::roll_back_unpublished() {
  frame_sizes_.clear();
  cut_back_to(end());
}

void SegmentedLog::cut_back_to(LogEnd end) {
  synced_ = end;
  active_.reset();
  // Free the space at once, in case the disk is full. The next append() would do it anyway.
  attempt([this] { discard_unsynced(); });
}

void SegmentedLog::publish() {
  const std::lock_guard lock(mutex_);
  published_ = synced_;
  for (const auto& listener : listeners_) listener();
}

void SegmentedLog::uncache_read_frames() {
  // Nothing is freed while there is no reader, because the first one may be about to start.
  const uint64_t passed = reader_offsets_.has_untracked_reader() ? 0 : reader_offsets_.minimum().value_or(0);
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

void SegmentedLog::expire() {
  if (is_needed_) return remove_unneeded();
  // Removing comes first, since it is the only part that works on a full disk.
  remove_expired();
  mark_expiry();
  const auto last = segments_.rbegin();
  if (last == segments_.rend() || last->first >= synced_.position.offset) return;
  if (clock_.now() - last->second.written_before < retention() / kSegmentsPerRetention) return;
  if (!active_) discard_unsynced();
  start_segment(synced_, synced_.newest);
}

std::vector<SegmentedLog::Segment> SegmentedLog::consumed_segments() const {
  const std::optional<uint64_t> passed = reader_offsets_.has_untracked_reader() ? std::nullopt : consumers_.minimum();
  std::vector<Segment> consumed = passed ? committed_segments() : std::vector<Segment>();
  std::erase_if(consumed, [&](const Segment& segment) { return segment.end > *passed; });
  return consumed;
}

void SegmentedLog::remove_front(std::span<const Segment> expired) {
  if (expired.empty()) return;
  expired_before_ = std::max<uint64_t>(expired_before_, expired.back().end);
  attempt([this] { mark_expiry(); });
  for (const Segment& segment : expired) remove_segment(segment.start);
}

void SegmentedLog::forget_missing_files() {
  active_.reset();
  disk_.create_folder(folder_);
  marked_ = read_marker();
  for (auto& [start, file] : segments_) {
    if (!disk_.open_to_read(file.path)) resize(file, 0);
  }
}

void SegmentedLog::remove_files() {
  active_.reset();
  while (!segments_.empty()) remove_segment(segments_.begin()->first);
  disk_.create_folder(folder_);
  disk_.remove(marker_for(read_marker()));
  disk_.sync_folder(folder_);
  disk_.remove(folder_);
}

/// The segments that hold only committed frames.
std::vector<SegmentedLog::Segment> SegmentedLog::committed_segments() const {
  std::vector<Segment> all = segments();
  if (all.empty()) return all;
  const auto next = segments_.upper_bound(all.back().start);
  if ((next == segments_.end() ? synced_.position.offset : next->first) > all.back().end) all.pop_back();
  return all;
}

void SegmentedLog::remove_expired() {
  const uint64_t read = expires_unread_ ? UINT64_MAX : consumers_.minimum().value_or(UINT64_MAX);
  const std::vector<Segment> all = committed_segments();
  const auto stays = [&](const Segment& segment) {
    const auto next = segments_.upper_bound(segment.start);
    const bool is_last = next == segments_.end();
    const bool is_old = clock_.now() - (is_last ? synced_.written : next->second.written_before) >= retention();
    const bool is_surplus = !is_last && synced_.position.offset - segment.start > retention_bytes_;
    return !is_surplus && !(is_old && segment.end <= read);
  };
  remove_front({all.begin(), std::ranges::find_if(all, stays)});
}

void SegmentedLog::remove_unneeded() {
  for (const Segment& segment : committed_segments()) {
    if (is_needed_(segment.start, segment.end)) continue;
    // Starting a segment costs three syncs, so a small last segment is kept while frames keep arriving.
    const bool is_in_use = segment.end == synced_.position.offset && clock_.now() - synced_.written < kIdleSegment;
    if (is_in_use && segment.end - segment.start < kSmallSegment && !budget_.is_short(kSmallSegment)) return;
    remove_segment(segment.start);
  }
}

void SegmentedLog::remove_segment(uint64_t start) {
  if (start == segments_.rbegin()->first) active_.reset();
  SegmentFile& file = segments_.at(start);
  if (!is_needed_) disk_.remove(index_path_of(file.path));
  disk_.remove(file.path);
  resize(file, 0);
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
  run_.end_run();
  const uint64_t end = synced_.position.offset;
  disk_.create_folder(folder_);
  while (!segments_.empty() && segments_.rbegin()->first >= end) remove_segment(segments_.rbegin()->first);
  // A removed segment must not come back after a power cut, because its offsets will be reused.
  disk_.sync_folder(folder_);
  if (segments_.empty()) return;

  auto& [start, last] = *segments_.rbegin();
  std::unique_ptr<File> file = disk_.open_to_write(last.path);
  // A truncated file is left as it is, and the next frame starts a new segment.
  if (file->size() < kPreambleSize + end - start) return;
  file->truncate(kPreambleSize + end - start);
  resize(last, kPreambleSize + end - start);
  active_ = std::move(file);
}

void SegmentedLog::start_segment(const LogEnd& at, Instant now) {
  if (const std::unique_ptr<File> full = std::move(active_)) sync_in_place(*full, segments_.rbegin()->second.path);
  run_.end_run();
  const bool is_first = at.position.offset == 0;
  const SegmentName name{at.position.offset, std::chrono::ceil<std::chrono::milliseconds>(is_first ? now : at.newest),
                         std::chrono::ceil<std::chrono::milliseconds>(is_first ? clock_.now() : at.written)};
  const std::string path = folder_ + "/" + name.to_string();
  {
    const std::lock_guard lock(mutex_);
    SegmentFile& segment = segments_[name.start] = {path, name.newest_before, name.written_before};
    resize(segment, kPreambleSize);
  }
  std::unique_ptr<File> file = disk_.open_to_write(path);
  file->write(0, preamble());
  file->sync();
  disk_.sync_folder(folder_);
  active_ = std::move(file);
}

SegmentedLog::Segment SegmentedLog::describe(SegmentFiles::const_iterator segment) const {
  const auto next = std::next(segment);
  const uint64_t end = std::min(published_.position.offset, next == segments_.end() ? UINT64_MAX : next->first);
  return {segment->second.path, segment->first, end, segment->second.newest_before};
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

}  // namespace lagline
