#include "plugins/input/tail/collector.h"

#include "formats/text.h"

namespace lagline::tail {
namespace {

/// Turns come only so often while a file is throttled, and this much of the wait is made up for.
constexpr Duration kThrottleSlack = std::chrono::milliseconds(250);

}  // namespace

Collector::Outcome Collector::take_turn(FollowedFile& file, Instant now) {
  try {
    return read_and_emit(file, now);
  } catch (const ReadError& error) {
    reporter_.count_event("unreadable", 1, [&] {
      return fmt::format("cannot read {}: {}", printable(file.bookmark.current_name()), error.cause());
    });
    file.reader.reset();
    return Outcome::Unreadable;
  }
}

bool Collector::is_throttled(FollowedFile& file, uint64_t end, Instant now) {
  const bool throttled = file.paid_until > now && file.offset() < end && !file.drain_end;
  if (!std::exchange(file.throttled, throttled) && throttled) gauge_.note_throttled(file.serial);
  return throttled;
}

/// How long the file must be quiet before its last record is taken for complete.
std::optional<Duration> Collector::patience_for_record(const FollowedFile& file) const {
  if (!file.left_behind) return options_.multiline_flush_interval;
  return std::min(options_.rotate_wait, options_.multiline_flush_interval.value_or(Duration::max()));
}

Collector::Outcome Collector::read_and_emit(FollowedFile& file, Instant now) {
  const FileStatus status = file.reader->file()->status();
  if (file.status && file.status->size != status.size) file.quiet_since = now;
  const Duration quiet = now - file.quiet_since;
  const auto& flush_interval = options_.partial_line_flush_interval;
  const bool giving_up = file.bookmark.rotated && quiet >= options_.rotate_wait;
  const bool take_last_line =
      file.drain_end ? status.size <= *file.drain_end : giving_up || (flush_interval && quiet >= *flush_interval);
  const std::optional<Duration> patience = patience_for_record(file);
  const bool take_last_record = (take_last_line && file.drain_end) || giving_up || (patience && quiet >= *patience);
  const uint64_t end = std::min(status.size, file.drain_end.value_or(UINT64_MAX));
  if (is_throttled(file, end, now)) return Outcome::Lingering;

  Batch batch(options_.tag_for(file.bookmark.path));
  const Reading reading = file.reader->read(
      {file.bookmark.position, end, take_last_line, take_last_record, options_.limits}, batch.arena());
  if (reading.kind == Reading::Kind::Replaced) {
    file.reader.reset();
    return Outcome::Replaced;
  }
  file.status = status;
  file.held_until = file.reader->held_until();

  const bool lingers = file.bookmark.rotated || (flush_interval && file.offset() < end) ||
                       (patience && file.reader->holds_record_back());
  if (reading.kind == Reading::Kind::CaughtUp) gauge_.note_caught_up(file.serial, status.size);
  if (reading.kind == Reading::Kind::NotText) gauge_.note_not_text(file.serial, status.size, reading.text);
  if (reading.kind == Reading::Kind::NotText && !std::exchange(file.warned, true)) {
    reporter_.count_event("not_text", 1, [&] {
      return fmt::format("cannot read {}: {}", printable(file.bookmark.current_name()), reading.text);
    });
  }
  if (reading.kind == Reading::Kind::NotText || reading.kind == Reading::Kind::CaughtUp) {
    // An archive needs no descriptor, and its deletion is no gap.
    const bool is_done = reading.text == Charsets::kCompressed || (giving_up && !file.drain_end);
    if (!is_done) return lingers ? Outcome::Lingering : Outcome::CaughtUp;
    retire(file);
    return Outcome::Retired;
  }
  if (options_.bytes_per_second) {
    const std::chrono::duration<double> cost(static_cast<double>(reading.next.offset() - file.offset()) /
                                             static_cast<double>(*options_.bytes_per_second));
    file.paid_until = std::max(file.paid_until, now - kThrottleSlack) + std::chrono::ceil<Duration>(cost);
  }
  const Outcome outcome = emit(file, reading, std::move(batch));
  return outcome == Outcome::MayHaveMore && file.offset() == end && !lingers ? Outcome::CaughtUp : outcome;
}

Collector::Outcome Collector::emit(FollowedFile& file, const Reading& reading, Batch batch) {
  Bookmark& bookmark = file.bookmark;
  const bool overlong = reading.kind == Reading::Kind::Overlong;
  const Excerpt excerpt{reading.text,
                        batch.arena().copy(bookmark.path),
                        batch.arena().copy(bookmark.current_name()),
                        overlong ? file.offset() : reading.next.offset() - reading.text.size(),
                        bookmark.position.lines(),
                        reading.charset,
                        reading.layout};
  if (reading.kind == Reading::Kind::LastLine && file.drain_end) {
    if (const auto fault = decoder_.fault_in(excerpt)) {
      reporter_.log(LogLevel::Warn, "{}: the last line has no newline and does not parse, so it waits for its rest: {}",
                    excerpt.place(), *fault);
      return Outcome::CaughtUp;
    }
  }
  if (!reading.layout.limit_reached.empty()) {
    reporter_.count_event("record_cut", 1, [&] {
      return fmt::format("{}: the record before this line is cut, as it would be over {}",
                         excerpt.place(excerpt.text.size()), reading.layout.limit_reached);
    });
  }

  bookmark.position = reading.next;
  bookmark.modified = file.status->modified;
  if (!gauge_.set(file.serial, bookmark, file.reader->file())) return Outcome::CaughtUp;
  gauge_.note_progress(clock_.now());
  Transaction progress;
  ledger_.put(progress, file.serial, bookmark);
  if (overlong) {
    emitter_.emit(std::move(batch), std::move(progress),
                  [this, excerpt, size = file.offset() - excerpt.offset](Batch& /*records*/, Batch& rejected) {
                    decoder_.set_aside_overlong(excerpt, size, rejected);
                  });
  } else if (reading.text.empty()) {
    emitter_.save(std::move(progress));
  } else {
    emitter_.emit(std::move(batch), std::move(progress),
                  [this, excerpt](Batch& records, Batch& rejected) { decoder_.decode(excerpt, records, rejected); });
  }
  return Outcome::MayHaveMore;
}

bool Collector::retire_if_read(FollowedFile& file) {
  if (!file.reader || file.bookmark.rotated) return false;
  const std::optional<FileStatus> status = status_of(file.bookmark.real_path);
  if (status != file.status || !status || status->size != file.offset()) return false;
  retire(file);
  return true;
}

void Collector::retire(FollowedFile& file) {
  file.reader.reset();
  file.bookmark.retired = true;
  Transaction progress;
  ledger_.put(progress, file.serial, file.bookmark);
  emitter_.save(std::move(progress));
}

}  // namespace lagline::tail
