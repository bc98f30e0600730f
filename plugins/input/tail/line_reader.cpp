#include "plugins/input/tail/line_reader.h"

#include <vector>

#include "formats/byte_scan.h"

namespace lagline::tail {
namespace {

using Kind = ReadResult::Kind;

constexpr size_t kSmallestChunk = 8 * 1024;
constexpr size_t kMaxSearchedPerTurn = 32 * LineReader::kChunk;

/// How many bytes at the start of `fresh` belong to no line. `before` is what precedes it.
size_t filler_size(std::string_view before, std::string_view fresh, const Charset& charset) {
  // A writer that keeps its offset through a truncation leaves a hole, which reads as zeros.
  const std::string_view zero("\0\0\0\0", charset.unit_size());
  if ((before.empty() || before.ends_with(zero)) && fresh.starts_with(zero)) {
    return charset.in_whole_units(std::min(fresh.find_first_not_of('\0'), fresh.size()));
  }
  if (before.empty()) return charset.bom_size(fresh);
  if (before.ends_with(charset.newline())) return 0;
  // The line before was taken without its newline, which may have come since.
  const size_t end = charset.end_of_line(fresh.substr(0, 2 * charset.unit_size()));
  return end != std::string_view::npos && charset.without_line_end(fresh.substr(0, end)).empty() ? end : 0;
}

struct WholeLines {
  size_t bytes = 0;
  uint64_t count = 0;
};

WholeLines whole_lines(std::string_view text, LineLimits limits, const Charset& charset) {
  if (charset.unit_size() == 1 && text.size() <= limits.bytes_per_line) {
    const char newline = charset.newline().front();
    const WholeLines all{text.rfind(newline) + 1, scan::count(text, newline)};
    if (all.count <= limits.lines_per_turn) return all;
  }
  WholeLines lines;
  while (lines.count < limits.lines_per_turn) {
    const size_t end = charset.end_of_line(text, lines.bytes);
    if (end == std::string_view::npos || end - lines.bytes > limits.bytes_per_line) break;
    lines = {end, lines.count + 1};
  }
  return lines;
}

}  // namespace

ReadResult LineReader::read(const Request& request, Arena& arena) {
  charset_ = &charsets_->of(*file_);
  Request aligned = request;
  aligned.end = charset_->in_whole_units(request.end);
  ReadResult reading = read_lines(aligned, arena);
  reading.charset = charset_;
  return reading;
}

ReadResult LineReader::read_again(const Position& from, uint64_t size, uint64_t lines, Arena& arena) const {
  const auto window = read_window(from, size, arena);
  if (!window || window->size() < from.overlap() + size) return {Kind::Replaced};
  return {Kind::Lines, window->substr(from.overlap()), from.after(*window, lines), charset_};
}

ReadResult LineReader::read_lines(const Request& request, Arena& arena) {
  const Position& from = request.from;
  const uint64_t unread = request.end - std::min(request.end, from.offset());
  chunk_ = charset_->in_whole_units(std::min<uint64_t>(chunk_, request.limits.bytes_per_turn));
  const auto window = read_window(from, std::min<uint64_t>(unread, chunk_), arena);
  if (!window) return {Kind::Replaced};
  const std::string_view fresh = window->substr(from.overlap());
  if (fresh.empty()) return {Kind::CaughtUp};
  if (const auto fault = from.offset() == 0 ? charsets_->encoding_error_in(fresh) : ""; !fault.empty()) {
    return {Kind::NotText, fault};
  }

  const size_t filler = filler_size(window->substr(0, from.overlap()), fresh, *charset_);
  const WholeLines lines = whole_lines(fresh.substr(filler), request.limits, *charset_);
  if (filler + lines.bytes == 0) return read_one_line(request, fresh, arena);

  // If the limits keep ending turns early, read less. Otherwise most of each chunk would be read twice.
  const bool cut_short = charset_->end_of_line(fresh, filler + lines.bytes) != std::string_view::npos;
  chunk_ = cut_short ? std::clamp(2 * lines.bytes, kSmallestChunk, kChunk) : kChunk;
  searched_to_ = 0;
  return {Kind::Lines, fresh.substr(filler, lines.bytes),
          from.after(window->substr(0, from.overlap() + filler + lines.bytes), lines.count)};
}

/// The fingerprinted bytes come in the same read as the new ones, so the file cannot be truncated between the two.
std::optional<std::string_view> LineReader::read_window(const Position& from, uint64_t size, Arena& arena) const {
  const size_t room = from.overlap() + size;
  const std::string_view window = file_->read(from.offset() - from.overlap(), {arena.allocate<char>(room), room});
  if (!from.fits_window(window) || !from.fits_first_line(*file_)) return std::nullopt;
  return window;
}

/// For a line that is unfinished, too long, or longer than a chunk. `start` is as much of it as has been read.
ReadResult LineReader::read_one_line(const Request& request, std::string_view start, Arena& arena) {
  const Position& from = request.from;
  if (searched_to_ > request.end || start.size() < chunk_) searched_to_ = 0;
  searched_to_ = std::max(searched_to_, from.offset() + start.size());
  const size_t end = charset_->end_of_line(start);
  const auto line_end = end != std::string_view::npos ? from.offset() + end : find_line_end(request.end);
  if (!line_end && searched_to_ < request.end) return {Kind::Lines, {}, from};
  if (!line_end && !request.take_last_line) return {Kind::CaughtUp};

  searched_to_ = 0;
  const uint64_t size = line_end.value_or(request.end) - from.offset();
  if (size > request.limits.bytes_per_line) {
    const auto lines = from.lines() ? std::optional(*from.lines() + 1) : std::nullopt;
    const Position next = Position::at(*file_, from.offset() + size, lines);
    return from.fits(*file_) ? ReadResult{Kind::Overlong, start.substr(0, size), next} : ReadResult{Kind::Replaced};
  }
  ReadResult line = read_again(from, size, 1, arena);
  if (line.kind == Kind::Lines && !line_end) line.kind = Kind::LastLine;
  return line;
}

std::optional<uint64_t> LineReader::find_line_end(uint64_t end) {
  if (searched_to_ >= end) return std::nullopt;
  std::vector<char> scratch(kChunk);
  for (const uint64_t stop = std::min(end, searched_to_ + kMaxSearchedPerTurn); searched_to_ < stop;) {
    const size_t size = std::min<uint64_t>(kChunk, stop - searched_to_);
    const size_t found = charset_->end_of_line(file_->read(searched_to_, {scratch.data(), size}));
    if (found != std::string_view::npos) return searched_to_ + found;
    searched_to_ += size;
  }
  return std::nullopt;
}

uint64_t start_of_unfinished_line(const OpenFile& file, uint64_t size, const Charsets& charsets) {
  const Charset& charset = charsets.of(file);
  std::vector<char> scratch(kSmallestChunk);
  if (size > 0 && !charsets.encoding_error_in(file.read(0, scratch)).empty()) return 0;
  for (uint64_t end = charset.in_whole_units(size); end > 0;) {
    const uint64_t start = end - std::min<uint64_t>(end, scratch.size());
    const size_t bytes = whole_lines(file.read(start, {scratch.data(), end - start}), {}, charset).bytes;
    if (bytes > 0) return start + bytes;
    end = start;
  }
  return 0;
}

uint64_t count_lines(const OpenFile& file, uint64_t from, uint64_t to, const Charsets& charsets) {
  uint64_t count = 0;
  uint64_t counted_to = from;
  std::vector<char> scratch(LineReader::kChunk);
  try {
    const Charset& charset = charsets.of(file);
    for (; from < to; from += scratch.size()) {
      const size_t size = std::min<uint64_t>(scratch.size(), to - from);
      const std::string_view text = file.read(from, {scratch.data(), size});
      if (text.size() < size) to = from + text.size();
      const WholeLines lines = whole_lines(text, {}, charset);
      count += lines.count;
      if (lines.count > 0) counted_to = from + lines.bytes;
    }
  } catch (const ReadError&) {
    return count + 1;
  }
  return count + (counted_to < to ? 1 : 0);
}

}  // namespace lagline::tail
