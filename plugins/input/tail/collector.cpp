#include "plugins/input/tail/collector.h"

#include "formats/text.h"
#include "formats/units.h"

namespace lagline::tail {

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

Collector::Outcome Collector::read_and_emit(FollowedFile& file, Instant now) {
  const FileStatus status = file.reader->file()->status();
  if (file.status && file.status->size != status.size) file.quiet_since = now;
  const Duration quiet = now - file.quiet_since;
  const auto& flush_interval = options_.partial_line_flush_interval;
  const bool giving_up = file.bookmark.rotated && quiet >= options_.rotate_wait;
  const bool take_last_line =
      file.drain_end ? status.size <= *file.drain_end : giving_up || (flush_interval && quiet >= *flush_interval);

  Batch batch(options_.tag_for(file.bookmark.path));
  const uint64_t end = std::min(status.size, file.drain_end.value_or(UINT64_MAX));
  const Reading reading =
      file.reader->read({file.bookmark.position, end, take_last_line, options_.limits}, batch.arena());
  if (reading.kind == Reading::Kind::Replaced) {
    file.reader.reset();
    return Outcome::Replaced;
  }
  file.status = status;

  const bool lingers = file.bookmark.rotated || (flush_interval && file.offset() < end);
  if (reading.kind == Reading::Kind::CaughtUp) gauge_.note_caught_up(file.serial, status.size);
  if (reading.kind == Reading::Kind::NotText) gauge_.note_not_text(file.serial, status.size, reading.text);
  if (reading.kind == Reading::Kind::NotText && !std::exchange(file.warned, true)) {
    reporter_.count_event("not_text", 1, [&] {
      return fmt::format("cannot read {}: {}", printable(file.bookmark.current_name()), reading.text);
    });
  }
  if (reading.kind == Reading::Kind::NotText || reading.kind == Reading::Kind::CaughtUp) {
    if (!giving_up || file.drain_end) return lingers ? Outcome::Lingering : Outcome::CaughtUp;
    retire(file);
    return Outcome::Retired;
  }
  const Outcome outcome = emit(file, reading, std::move(batch));
  return outcome == Outcome::MayHaveMore && file.offset() == end && !lingers ? Outcome::CaughtUp : outcome;
}

Collector::Outcome Collector::emit(FollowedFile& file, const Reading& reading, Batch batch) {
  Bookmark& bookmark = file.bookmark;
  const bool overlong = reading.kind == Reading::Kind::Overlong;
  const Excerpt excerpt{reading.text, batch.arena().copy(bookmark.path), batch.arena().copy(bookmark.current_name()),
                        overlong ? file.offset() : reading.next.offset() - reading.text.size(),
                        bookmark.position.lines()};
  if (reading.kind == Reading::Kind::LastLine && file.drain_end) {
    if (const auto fault = decoder_.fault_in(reading.text)) {
      reporter_.log(LogLevel::Warn, "{}: the last line has no newline and does not parse, so it waits for its rest: {}",
                    excerpt.place(), *fault);
      return Outcome::CaughtUp;
    }
  }
  if (overlong) {
    reporter_.count_dropped("line_too_long", 1, [&] {
      return fmt::format("{}: a line of {} is over max_line_size; it starts: {}", excerpt.place(),
                         describe_size(reading.next.offset() - file.offset()), printable(reading.text, 80));
    });
  }

  bookmark.position = reading.next;
  bookmark.modified = file.status->modified;
  gauge_.set(file.serial, bookmark, file.reader->file());
  gauge_.note_progress(clock_.now());
  Transaction progress;
  ledger_.put(progress, file.serial, bookmark);
  if (overlong || reading.text.empty()) {
    emitter_.save(std::move(progress));
  } else {
    emitter_.emit(std::move(batch), std::move(progress),
                  [this, excerpt](Batch& records, Batch& rejected) { decoder_.decode(excerpt, records, rejected); });
  }
  return Outcome::MayHaveMore;
}

void Collector::retire(FollowedFile& file) {
  file.reader.reset();
  file.bookmark.retired = true;
  Transaction progress;
  ledger_.put(progress, file.serial, file.bookmark);
  emitter_.save(std::move(progress));
}

}  // namespace lagline::tail
