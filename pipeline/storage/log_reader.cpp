#include "pipeline/storage/log_reader.h"

#include <fmt/core.h>

#include <algorithm>

namespace lagline {

LogPosition LogReader::seek(const SegmentedLog& log, Instant time) {
  LogPosition start;
  const std::vector<SegmentedLog::Segment> segments = log.segments();
  for (const SegmentedLog::Segment& segment : segments) {
    if (segment.newest_before < time) start.offset = segment.start;
  }
  LogReader reader(log, start);
  std::optional<FrameHeader> header = reader.next_header();
  while (header && header->time < time) header = reader.next_header();
  LogPosition found = reader.position();
  if (header) found = {found.offset - kFrameHeaderSize - header->payload_size, header->first_index};
  if (time != Instant::min() || reader.losses_.damage.empty()) return found;
  // Damage at the very start is left in the reader's way, so that it gets reported. How many records it held is known
  // only if none have expired before it.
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
  LogReader reader(log, {later == segments.begin() ? 0 : std::prev(later)->start});
  std::optional<FrameHeader> header = reader.next_header();
  while (header && header->first_index + header->count <= index) header = reader.next_header();
  if (!header) return reader.position();
  return {reader.position().offset - kFrameHeaderSize - header->payload_size, header->first_index};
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
    losses_.damaged_records += frame->lost;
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

/// Moves on to `end` over offsets that no file holds.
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
