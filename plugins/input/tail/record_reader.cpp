#include "plugins/input/tail/record_reader.h"

namespace lagline::tail {
namespace {

using Kind = ReadResult::Kind;

constexpr int kMaxChunksPerTurn = 32;
/// Without a first-line pattern, each new line needs a search through the whole record so far.
constexpr uint64_t kMaxLinesToMatch = 500;

uint64_t start_of(const ReadResult& reading) { return reading.next.offset() - reading.text.size(); }

/// The result is valid until this thread's next call.
std::string_view text_of(std::string_view lines, const Charset& charset) {
  thread_local std::string buffer;
  size_t counted_by_the_decoder = 0;
  return charset.text_of(lines, buffer, counted_by_the_decoder);
}

}  // namespace

ReadResult RecordReader::read(const LineReader::Request& request, Arena& arena) {
  if (grouping_ == nullptr) return lines_.read(request, arena);
  const Position& from = request.from;
  if (open_.start != from.offset() || open_.lines == 0) open_ = {from.offset(), 0, from};
  for (int chunk = 1;; ++chunk) {
    const uint64_t seen_before = open_.seen_until.offset();
    const ReadResult reading = read_ahead(request, arena);
    const bool only_looked = reading.kind == Kind::Lines && reading.next.offset() == from.offset();
    if (!only_looked || open_.seen_until.offset() == seen_before || chunk == kMaxChunksPerTurn) return reading;
  }
}

/// Looks through the next lines, and takes the records that they finish.
ReadResult RecordReader::read_ahead(const LineReader::Request& request, Arena& arena) {
  thread_local Arena scratch;
  scratch.clear();
  const Position& from = request.from;
  const bool take_last_line = request.take_last_line && request.take_last_record;
  ReadResult ahead = lines_.read({open_.seen_until, request.end, take_last_line, false, request.limits}, scratch);

  if (ahead.kind == Kind::Replaced || ahead.kind == Kind::NotText) return ahead;
  if (ahead.kind == Kind::CaughtUp && !(holds_record_back() && request.take_last_record)) return ahead;
  if (ahead.kind == Kind::Overlong && !holds_record_back()) {
    ahead.text = arena.copy(ahead.text);
    return ahead;
  }
  Finished finished;
  if (ahead.kind == Kind::CaughtUp || ahead.kind == Kind::Overlong) {
    finish_open_record(from, open_.seen_until.offset(), finished);
    return take(from, finished, arena);
  }
  if (!holds_record_back() && start_of(ahead) > from.offset()) {
    ReadResult filler = lines_.read_again(from, start_of(ahead) - from.offset(), 0, arena);
    filler.text = {};
    return filler;
  }
  if (ahead.text.empty()) return {Kind::Lines, {}, from, ahead.charset};
  if (grouping_->first_line && !holds_record_back()) {
    if (const ReadResult strays = take_strays(from, ahead, arena); strays.kind != Kind::CaughtUp) return strays;
  }

  const uint64_t most_bytes = request.limits.bytes_per_line;
  finished =
      grouping_->first_line ? split_at_first_lines(from, ahead, most_bytes) : split_at_matches(from, ahead, most_bytes);
  open_.seen_until = ahead.next;
  if (ahead.kind == Kind::LastLine) {
    if (finished.ends.empty()) finish_open_record(from, ahead.next.offset(), finished);
    open_.lines = 0;  // a line without its newline is never held back, since it may grow
  }
  if (finished.ends.empty()) return {Kind::Lines, {}, from, ahead.charset};
  ReadResult records = take(from, finished, arena);
  if (records.kind == Kind::Lines && records.next.offset() == ahead.next.offset()) records.kind = ahead.kind;
  return records;
}

bool RecordReader::is_first_line(std::string_view line, const Charset& charset) const {
  return grouping_->first_line && grouping_->first_line->matches(text_of(line, charset));
}

/// Takes the lines that come before the first record starts. Returns CaughtUp if there are none.
ReadResult RecordReader::take_strays(const Position& from, const ReadResult& ahead, Arena& arena) const {
  uint64_t size = 0;
  uint64_t lines = 0;
  for (std::string_view rest = ahead.text; !rest.empty(); ++lines) {
    const std::string_view line = ahead.charset->take_line(rest);
    if (is_first_line(line, *ahead.charset)) break;
    size += line.size();
  }
  if (lines == 0) return {Kind::CaughtUp};
  ReadResult strays = lines_.read_again(from, size, lines, arena);
  if (!ahead.next.fits(*file())) return {Kind::Replaced};
  if (strays.kind == Kind::Lines) strays.kind = ahead.kind;
  strays.layout.is_stray = true;
  return strays;
}

// These two stop where a limit cuts a record. No record is open then, so the next turn looks again from there.

RecordReader::Finished RecordReader::split_at_first_lines(const Position& from, const ReadResult& ahead,
                                                          uint64_t most_bytes) {
  Finished finished;
  uint64_t at = start_of(ahead);
  for (std::string_view rest = ahead.text; !rest.empty(); ++open_.lines) {
    const std::string_view line = ahead.charset->take_line(rest);
    if (holds_record_back() && is_first_line(line, *ahead.charset)) finish_open_record(from, at, finished);
    if (at + line.size() - open_.start > most_bytes) {
      finish_open_record(from, at, finished);
      finished.limit_reached = "max_line_size";
      break;
    }
    at += line.size();
  }
  return finished;
}

RecordReader::Finished RecordReader::split_at_matches(const Position& from, const ReadResult& ahead,
                                                      uint64_t most_bytes) {
  Finished finished;
  uint64_t at = start_of(ahead);
  std::string record;
  if (holds_record_back()) {
    Arena scratch;
    record = text_of(lines_.read_again(from, at - from.offset(), open_.lines, scratch).text, *ahead.charset);
  }
  for (std::string_view rest = ahead.text; !rest.empty();) {
    const std::string_view line = ahead.charset->take_line(rest);
    if (open_.lines == kMaxLinesToMatch || at + line.size() - open_.start > most_bytes) {
      finished.limit_reached = open_.lines == kMaxLinesToMatch ? "500 lines without format_firstline" : "max_line_size";
      finish_open_record(from, at, finished);
      break;
    }
    if (open_.lines++ > 0) record += '\n';
    record += text_of(line, *ahead.charset);
    at += line.size();
    if (!grouping_->whole.matches(record)) continue;
    finish_open_record(from, at, finished);
    record.clear();
  }
  return finished;
}

void RecordReader::finish_open_record(const Position& from, uint64_t end, Finished& finished) {
  finished.ends.push_back(end - from.offset());
  finished.lines += std::exchange(open_.lines, 0);
  open_.start = end;
}

ReadResult RecordReader::take(const Position& from, const Finished& finished, Arena& arena) const {
  ReadResult records = lines_.read_again(from, finished.ends.back(), finished.lines, arena);
  // At offset 0 any content matches `from`, so only this check shows that these are the bytes that were scanned.
  if (!open_.seen_until.fits(*file())) return {Kind::Replaced};
  records.layout = {arena.copy(std::span<const size_t>(finished.ends)), finished.limit_reached};
  return records;
}

}  // namespace lagline::tail
