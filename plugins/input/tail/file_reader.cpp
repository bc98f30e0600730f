#include "plugins/input/tail/file_reader.h"

#include "formats/text.h"
#include "plugins/input/tail/spool.h"

namespace lagline::tail {
namespace {

/// A throttled file is checked only at intervals. It may catch up on this much of the time that it waited.
constexpr Duration kThrottleSlack = std::chrono::milliseconds(250);
/// How long a file must be quiet before a last record or JSON line that looks complete is taken.
constexpr Duration kQuietTime = std::chrono::seconds(5);
/// The same for a record whose writer stopped in the middle of a line, as one with a buffer does.
constexpr Duration kQuietTimeMidRecord = std::chrono::seconds(30);

}  // namespace

FileReader::Outcome FileReader::take_turn(FollowedFile& file, Instant now, bool has_room) {
  try {
    return read_and_emit(file, now, has_room);
  } catch (const ReadError& error) {
    reporter.count_event("unreadable", 1, [&] {
      return fmt::format("cannot read {}: {}", printable(file.checkpoint.current_name()), error.cause());
    });
    file.reader.reset();
    return Outcome::Unreadable;
  }
}

bool FileReader::is_throttled(FollowedFile& file, uint64_t end, Instant now) {
  const bool throttled = file.throttled_until > now && file.offset() < end && !file.drain_end;
  if (!std::exchange(file.throttled, throttled) && throttled) gauge.note_throttled(file.serial);
  return throttled;
}

/// How long the file must be quiet before its last record is treated as complete.
std::optional<Duration> FileReader::record_flush_timeout(const FollowedFile& file) const {
  std::optional<Duration> timeout = options.multiline_flush_interval;
  // Without format_firstline, lines are held back only while they make no record.
  if (const LineGrouping* grouping = options.parser->grouping();
      !timeout && grouping != nullptr && grouping->first_line) {
    timeout = file.unfinished.stops_mid_record ? kQuietTimeMidRecord : kQuietTime;
  }
  return file.superseded ? std::min(options.rotate_wait, timeout.value_or(Duration::max())) : timeout;
}

FileReader::FlushDecision FileReader::decide_flush(const FollowedFile& file, const ContentSize& extent,
                                                   Duration quiet) const {
  if (file.checkpoint.compressed) {
    // A compressed file that is cut short ends in the middle of a line, and that line is never emitted.
    const bool has_ended = extent.is_complete || !extent.damage.empty();
    return {has_ended || (extent.size != ContentSize::kUnknown && quiet >= options.rotate_wait), extent.is_complete,
            has_ended};
  }
  const bool gives_up = file.checkpoint.rotated && quiet >= options.rotate_wait;
  const std::optional<Duration> for_record = record_flush_timeout(file);
  const bool takes_record = gives_up || (for_record && quiet >= *for_record);
  if (file.drain_end) {
    const bool is_at_end = extent.size <= *file.drain_end;
    return {false, is_at_end, is_at_end || takes_record};
  }
  const auto& for_line = options.partial_line_flush_interval;
  const bool is_whole_json = file.unfinished.is_whole_json && file.unfinished.end == extent.size;
  return {gives_up, gives_up || (for_line && quiet >= *for_line) || (is_whole_json && quiet >= kQuietTime),
          takes_record};
}

/// Whether the file will have work when a timeout expires, even if nothing is written to it.
bool FileReader::waits_for_timer(const FollowedFile& file, uint64_t end) const {
  return file.checkpoint.rotated || file.checkpoint.compressed || file.unfinished.is_whole_json ||
         (options.partial_line_flush_interval && file.offset() < end) ||
         (file.reader->holds_record_back() && record_flush_timeout(file));
}

FileReader::Outcome FileReader::read_and_emit(FollowedFile& file, Instant now, bool has_room) {
  Checkpoint& checkpoint = file.checkpoint;
  const OpenFile& opened = *file.reader->file();
  const FileStatus status = opened.status();
  if (checkpoint.compressed && checkpoint.finished_size == status.size) return retire(file);
  if (file.status && file.status->size != status.size) file.quiet_since = now;
  const ContentSize extent = opened.extent(status.size);
  const FlushDecision flush = decide_flush(file, extent, now - file.quiet_since);
  const uint64_t end = std::min(extent.size, file.drain_end.value_or(UINT64_MAX));
  if (is_throttled(file, end, now)) return Outcome::WaitsForTimer;
  // Thousands of files may be deleted together, and each is looked at several times a second until rotate_wait ends.
  if (checkpoint.rotated && !checkpoint.compressed && file.status == status && file.offset() == end) {
    return flush.closes_file ? retire(file) : Outcome::WaitsForTimer;
  }

  const bool has_news =
      file.offset() < end && (end != file.unfinished.end || flush.takes_last_line || flush.takes_last_record);
  if (has_news && !has_room) {
    file.room_needed = std::min<uint64_t>(end - file.offset(), LineReader::kChunk);
    return Outcome::NeedsRoom;
  }

  Batch batch(options.tag_for(checkpoint.path));
  const ReadResult reading = file.offset() == 0 && !checkpoint.start.fits(opened)
                                 ? ReadResult{ReadResult::Kind::Replaced}
                                 : file.reader->read({checkpoint.position, end, flush.takes_last_line,
                                                      flush.takes_last_record, options.limits},
                                                     batch.arena());
  if (reading.kind == ReadResult::Kind::Replaced ||
      (reading.kind == ReadResult::Kind::NotText && opened.has_become_compressed())) {
    file.reader.reset();
    return Outcome::Replaced;
  }
  file.status = status;
  if (file.offset() == 0 && file.reader->held_until().offset() > checkpoint.start.offset()) {
    checkpoint.start = file.reader->held_until();
    save(file);
  }
  if (reading.kind == ReadResult::Kind::NotText) return note_not_text(file, reading.text, flush.closes_file);
  if (reading.kind == ReadResult::Kind::CaughtUp) return note_caught_up(file, reading, extent, flush.closes_file);

  if (options.bytes_per_second) {
    const std::chrono::duration<double> cost(static_cast<double>(reading.next.offset() - file.offset()) /
                                             static_cast<double>(*options.bytes_per_second));
    file.throttled_until = std::max(file.throttled_until, now - kThrottleSlack) + std::chrono::ceil<Duration>(cost);
  }
  const Outcome outcome = emit(file, reading, std::move(batch), extent.is_complete);
  return outcome == Outcome::MayHaveMore && file.offset() == end && !waits_for_timer(file, end) ? Outcome::CaughtUp
                                                                                                : outcome;
}

FileReader::Outcome FileReader::note_not_text(FollowedFile& file, std::string_view why, bool gives_up) {
  gauge.note_not_text(file.serial, file.status->size, why);
  if (!std::exchange(file.warned, true)) {
    reporter.count_event("not_text", 1, [&] {
      return fmt::format("cannot read {}: {}", printable(file.checkpoint.current_name()), why);
    });
  }
  // An archive need not stay open, and deleting it loses no lines.
  if (gives_up || file.checkpoint.compressed) return retire(file);
  return file.checkpoint.rotated ? Outcome::WaitsForTimer : Outcome::CaughtUp;
}

FileReader::Outcome FileReader::note_caught_up(FollowedFile& file, const ReadResult& reading, const ContentSize& extent,
                                               bool gives_up) {
  // This turn found the end of a compressed file. The next turn uses that size.
  if (extent.size == ContentSize::kUnknown) return Outcome::MayHaveMore;
  gauge.note_caught_up(file.serial, file.status->size);
  if (gives_up && file.checkpoint.compressed && !extent.is_complete) {
    reporter.count_event("gap", 1, [&] {
      return fmt::format("cannot read {} after byte {} of its content: {}", printable(file.checkpoint.real_path),
                         file.offset(),
                         extent.damage.empty() ? "it is cut short; it is read on if it grows" : extent.damage);
    });
  }
  if (gives_up) return retire(file);
  const uint64_t end = std::min(extent.size, file.drain_end.value_or(UINT64_MAX));
  if (file.offset() < end && file.unfinished.end != end) {
    file.unfinished =
        UnfinishedRecord::examine(*file.reader, file.checkpoint.position, end, *reading.charset, options.limits);
  }
  return waits_for_timer(file, end) ? Outcome::WaitsForTimer : Outcome::CaughtUp;
}

FileReader::Outcome FileReader::emit(FollowedFile& file, const ReadResult& reading, Batch batch, bool is_final) {
  Checkpoint& checkpoint = file.checkpoint;
  const bool overlong = reading.kind == ReadResult::Kind::Overlong;
  const LineBlock block{reading.text,
                        batch.arena().copy(checkpoint.path),
                        batch.arena().copy(checkpoint.current_name()),
                        overlong ? file.offset() : reading.next.offset() - reading.text.size(),
                        checkpoint.position.lines(),
                        reading.charset,
                        reading.layout};
  if (reading.kind == ReadResult::Kind::LastLine && file.drain_end && !is_final) {
    if (const auto fault = decoder_.parse_error_in(block)) {
      reporter.log(LogLevel::Warn, "{}: the last line has no newline and does not parse, so it waits for its rest: {}",
                   block.place(), *fault);
      return Outcome::CaughtUp;
    }
  }
  if (!reading.layout.limit_reached.empty()) {
    reporter.count_event("record_cut", 1, [&] {
      return fmt::format("{}: the record before this line is cut, as it would be over {}",
                         block.place(block.text.size()), reading.layout.limit_reached);
    });
  }

  if (reading.next.offset() != file.offset()) file.unfinished = {};
  checkpoint.position = reading.next;
  checkpoint.modified = file.status->modified;
  if (!gauge.set(file.serial, checkpoint, file.reader->file())) return Outcome::CaughtUp;
  gauge.note_progress(clock.now());
  Transaction progress;
  checkpoint_store.put(progress, file.serial, checkpoint);
  if (overlong) {
    outbox.emit(std::move(batch), std::move(progress),
                [this, block, size = file.offset() - block.offset](Batch& /*records*/, Batch& rejected) {
                  decoder_.set_aside_overlong(block, size, rejected);
                });
  } else if (reading.text.empty()) {
    outbox.save(std::move(progress));
  } else {
    emit_lines(std::move(batch), std::move(progress), block);
  }
  return Outcome::MayHaveMore;
}

void FileReader::emit_lines(Batch batch, Transaction progress, const LineBlock& block) {
  batch.file = block.path;
  outbox.emit(std::move(batch), std::move(progress),
              [this, block](Batch& records, Batch& rejected) { decoder_.decode(block, records, rejected); });
}

void FileReader::emit_unfinished(const FollowedFile& file) {
  const std::string& text = file.unfinished.text;
  if (text.empty()) return;
  Batch batch(options.tag_for(file.checkpoint.path));
  Arena& arena = batch.arena();
  const size_t end = text.size();
  const LineBlock block{arena.copy(text),
                        arena.copy(file.checkpoint.path),
                        arena.copy(file.checkpoint.current_name()),
                        file.offset(),
                        file.checkpoint.position.lines(),
                        file.unfinished.charset,
                        {arena.copy(std::span<const size_t>(&end, 1))}};
  emit_lines(std::move(batch), {}, block);
}

bool FileReader::retire_if_read(FollowedFile& file) {
  if (!file.reader || file.checkpoint.rotated || file.checkpoint.compressed) return false;
  const std::optional<FileStatus> status = status_of(file.checkpoint.real_path);
  if (status != file.status || !status || status->size != file.offset()) return false;
  retire(file);
  return true;
}

void FileReader::spool(FollowedFile& file, const std::string& root_dir) {
  const std::shared_ptr<const OpenFile> opened = file.reader->file();
  try {
    const FileStatus status = opened->status();
    // Otherwise it has only just been renamed, or its folder cannot be read for now.
    if (!file.unlinked && !status.is_deleted) return;
    if (opened->extent(status.size).size == file.offset()) {
      retire(file);
      return;
    }
    file.checkpoint = write_spool_file(root_dir, *opened, file.checkpoint);
  } catch (const Error& error) {
    // The checkpoint stays, so the next run looks for a copy, and counts a gap if there is none.
    return reporter.log(LogLevel::Error, "cannot keep the unread part of a deleted {}: {}",
                        printable(file.checkpoint.path), error.what());
  }
  file.reader.reset();
  save(file);
  reporter.log(LogLevel::Info, "the unread part of a deleted {} is kept in {}", printable(file.checkpoint.path),
               printable(file.checkpoint.real_path));
}

FileReader::Outcome FileReader::retire(FollowedFile& file) {
  if (file.checkpoint.compressed && file.status) file.checkpoint.finished_size = file.status->size;
  file.reader.reset();
  file.checkpoint.retired = true;
  save(file);
  return Outcome::Retired;
}

void FileReader::save(const FollowedFile& file) {
  Transaction progress;
  checkpoint_store.put(progress, file.serial, file.checkpoint);
  if (file.checkpoint.retired) remove_spool_file_after(progress, file.checkpoint);
  outbox.save(std::move(progress));
}

}  // namespace lagline::tail
