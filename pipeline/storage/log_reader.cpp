#include "pipeline/storage/log_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/storage/segment_index.h"

namespace lagline {
namespace {

/// The last frame in the segment's index that `is_early`, or else the segment's start.
template <class Test>
LogPosition search_index(const SegmentedLog& log, const SegmentedLog::Segment& segment, Test is_early) {
  const std::vector<IndexEntry> entries = read_index(log.disk(), segment.path);
  const auto late = std::ranges::find_if(entries, [&](const IndexEntry& entry) {
    return entry.offset >= segment.end - segment.start || !is_early(entry);
  });
  if (late == entries.begin()) return {segment.start};
  const IndexEntry& entry = *std::prev(late);
  const LogPosition position{segment.start + entry.offset, entry.first_index};
  LogReader reader(log, position);
  const std::optional<FrameHeader> header = reader.next_header();
  const bool is_right = header && header->first_index == entry.first_index && header->time == entry.time;
  return is_right && reader.take_losses().damage.empty() ? position : LogPosition{segment.start};
}

}  // namespace

LogPosition LogReader::seek(const SegmentedLog& log, Instant time) {
  LogPosition start;
  const std::vector<SegmentedLog::Segment> segments = log.segments();
  const auto segment =
      std::find_if(segments.rbegin(), segments.rend(), [&](const auto& each) { return each.newest_before < time; });
  if (segment != segments.rend())
    start = search_index(log, *segment, [&](const IndexEntry& entry) { return entry.time < time; });
  LogReader reader(log, start);
  const LogPosition found = reader.skip_while([&](const FrameHeader& header) { return header.time < time; });
  if (time != Instant::min() || reader.losses_.damage.empty()) return found;
  // Damage at the very start is not skipped here, so that the reader reports it. The number of records that it held is
  // known only if none have expired before it.
  const uint64_t first_offset = log.expired_before();
  return {first_offset, first_offset == 0 ? 0 : found.index};
}

LogPosition LogReader::seek_index(const SegmentedLog& log, uint64_t index) {
  if (const LogPosition end = log.end().position; index >= end.index) return end;
  const std::vector<SegmentedLog::Segment> segments = log.segments();
  const auto later = std::ranges::partition_point(segments, [&](const SegmentedLog::Segment& segment) {
    const std::optional<FrameHeader> first = LogReader(log, {segment.start}).next_header();
    return first && first->first_index <= index;
  });
  const auto starts_early_enough = [&](const IndexEntry& entry) { return entry.first_index <= index; };
  LogReader reader(
      log, later == segments.begin() ? LogPosition() : search_index(log, *std::prev(later), starts_early_enough));
  return reader.skip_while([&](const FrameHeader& header) { return header.first_index + header.count <= index; });
}

/// Returns the position of the first frame that is not skipped.
template <class Test>
LogPosition LogReader::skip_while(Test is_skipped) {
  std::optional<StoredFrame> frame = read(nullptr);
  while (frame && is_skipped(frame->header)) frame = read(nullptr);
  return frame ? LogPosition{position_.offset - frame->size, frame->header.first_index} : position_;
}

std::optional<FrameHeader> LogReader::next_header() {
  const std::optional<StoredFrame> frame = read(nullptr);
  return frame ? std::optional(frame->header) : std::nullopt;
}

std::optional<StoredFrame> LogReader::read(Arena* arena) {
  const LogPosition end = log_.end().position;
  const size_t damage_before = losses_.damage.size();
  while (position_.offset < end.offset) {
    const std::optional<SegmentedLog::Segment> segment = log_.segment_from(position_.offset);
    pass_gap(segment ? segment->start : end.offset);
    if (!segment) break;
    if (!open(*segment)) {
      pass_gap(segment->end);
      continue;
    }
    uint64_t in_file = kPreambleSize + position_.offset - segment->start;
    const auto frame = scanner_->next(in_file, kPreambleSize + segment->end - segment->start, arena, losses_.damage);
    position_.offset = segment->start + in_file - kPreambleSize;
    if (!frame) continue;
    skip_to_index(frame->header.first_index, losses_.damage.size() > damage_before);
    position_.index = frame->header.first_index + frame->header.count;
    return frame;
  }
  skip_to_index(end.index, losses_.damage.size() > damage_before);
  position_.offset = std::max(position_.offset, end.offset);
  return std::nullopt;
}

bool LogReader::open(const SegmentedLog::Segment& segment) {
  if (scanner_ && scanner_start_ == segment.start) return true;
  std::unique_ptr<File> file = log_.disk().open_to_read(segment.path);
  if (!file) return false;
  scanner_.emplace(std::move(file), segment.path);
  scanner_start_ = segment.start;
  return true;
}

/// Skips to `end`, over offsets that are in no file.
void LogReader::pass_gap(uint64_t end) {
  if (end <= position_.offset) return;
  if (const uint64_t from = std::max(position_.offset, log_.expired_before()); from < end) {
    losses_.damage.push_back(
        {fmt::format("{}/{:019}-*.log", log_.folder(), from), 0, end - from, "the file is missing"});
  }
  position_.offset = end;
}

void LogReader::skip_to_index(uint64_t index, bool damaged) {
  if (index <= position_.index) return;
  (damaged ? losses_.damaged_records : losses_.expired_records) += index - position_.index;
  position_.index = index;
}

}  // namespace lagline
