#include "plugins/input/tail/line_reader.h"

#include <vector>

#include "formats/text.h"

namespace lagline::tail {
namespace {

using Kind = Reading::Kind;
constexpr size_t kNone = std::string_view::npos;

constexpr size_t kSmallestChunk = 8 * 1024;
constexpr size_t kMostSearchedPerTurn = 32 * LineReader::kChunk;

/// What a file that starts so is, if its lines cannot be read.
std::string_view foreign_format(std::string_view start) {
  const auto zeros_at = [&](size_t zero, size_t other) {
    return start.size() >= 4 && start[zero] == 0 && start[zero + 2] == 0 && start[other] != 0 && start[other + 2] != 0;
  };
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") || zeros_at(0, 1) || zeros_at(1, 0)) {
    return "it is in UTF-16; have it written in UTF-8";
  }
  if (start.starts_with("\x1F\x8B") || start.starts_with("\x28\xB5\x2F\xFD") || start.starts_with("\xFD\x37zXZ")) {
    return "it is compressed; leave it out with exclude_path";
  }
  return {};
}

/// How many bytes at the start of `fresh` belong to no line. `before` is what precedes it.
size_t filler_size(std::string_view before, std::string_view fresh) {
  // A writer that keeps its offset through a truncation leaves a hole, which reads as zeros.
  if ((before.empty() || before.ends_with('\0')) && fresh.starts_with('\0')) {
    return std::min(fresh.find_first_not_of('\0'), fresh.size());
  }
  if (before.empty()) return fresh.size() - without_bom(fresh).size();
  if (before.ends_with('\n')) return 0;
  // The line before was taken without its newline, which may have come since.
  return fresh.starts_with('\n') ? 1 : fresh.starts_with("\r\n") ? 2 : 0;
}

struct WholeLines {
  size_t bytes = 0;
  uint64_t count = 0;
};

WholeLines whole_lines(std::string_view text, LineLimits limits) {
  WholeLines lines;
  while (lines.count < limits.lines_per_turn) {
    const size_t newline = text.find('\n', lines.bytes);
    if (newline == kNone || newline - lines.bytes >= limits.bytes_per_line) break;
    lines = {newline + 1, lines.count + 1};
  }
  return lines;
}

}  // namespace

Reading LineReader::read(const Request& request, Arena& arena) {
  const Position& from = request.from;
  const uint64_t unread = request.end - std::min(request.end, from.offset());
  const auto window = read_window(from, std::min<uint64_t>(unread, chunk_), arena);
  if (!window) return {Kind::Replaced};
  const std::string_view fresh = window->substr(from.overlap());
  if (fresh.empty()) return {Kind::CaughtUp};
  if (const auto format = from.offset() == 0 ? foreign_format(fresh) : ""; !format.empty()) {
    return {Kind::NotText, format};
  }

  const size_t filler = filler_size(window->substr(0, from.overlap()), fresh);
  const WholeLines lines = whole_lines(fresh.substr(filler), request.limits);
  if (filler + lines.bytes == 0) return read_one_line(request, fresh, arena);

  // Where the limits keep cutting turns short, whole chunks would be read only to be read again.
  const bool cut_short = fresh.find('\n', filler + lines.bytes) != kNone;
  chunk_ = cut_short ? std::clamp(2 * lines.bytes, kSmallestChunk, kChunk) : kChunk;
  searched_to_ = 0;
  return {Kind::Lines, fresh.substr(filler, lines.bytes),
          from.after(window->substr(0, from.overlap() + filler + lines.bytes), lines.count)};
}

/// The fingerprinted bytes come in the same read as the new ones, so no truncation can slip in between.
std::optional<std::string_view> LineReader::read_window(const Position& from, uint64_t size, Arena& arena) const {
  const size_t room = from.overlap() + size;
  const std::string_view window = file_->read(from.offset() - from.overlap(), {arena.allocate<char>(room), room});
  if (!from.fits_window(window) || !from.fits_first_line(*file_)) return std::nullopt;
  return window;
}

/// For a line that is unfinished, too long, or longer than a chunk. `start` is as much of it as has been read.
Reading LineReader::read_one_line(const Request& request, std::string_view start, Arena& arena) {
  const Position& from = request.from;
  if (searched_to_ > request.end || start.size() < chunk_) searched_to_ = 0;
  searched_to_ = std::max(searched_to_, from.offset() + start.size());
  const size_t newline = start.find('\n');
  const auto line_end = newline != kNone ? from.offset() + newline + 1 : find_line_end(request.end);
  if (!line_end && searched_to_ < request.end) return {Kind::Lines, {}, from};
  if (!line_end && !request.take_last_line) return {Kind::CaughtUp};

  searched_to_ = 0;
  const uint64_t size = line_end.value_or(request.end) - from.offset();
  if (size > request.limits.bytes_per_line) {
    const auto lines = from.lines() ? std::optional(*from.lines() + 1) : std::nullopt;
    const Position next = Position::at(*file_, from.offset() + size, lines);
    return from.fits(*file_) ? Reading{Kind::Overlong, start.substr(0, size), next} : Reading{Kind::Replaced};
  }
  const auto window = read_window(from, size, arena);
  if (!window || window->size() < from.overlap() + size) return {Kind::Replaced};
  return {line_end ? Kind::Lines : Kind::LastLine, window->substr(from.overlap()), from.after(*window, 1)};
}

std::optional<uint64_t> LineReader::find_line_end(uint64_t end) {
  if (searched_to_ >= end) return std::nullopt;
  std::vector<char> scratch(kChunk);
  for (const uint64_t stop = std::min(end, searched_to_ + kMostSearchedPerTurn); searched_to_ < stop;) {
    const size_t size = std::min<uint64_t>(kChunk, stop - searched_to_);
    const size_t newline = file_->read(searched_to_, {scratch.data(), size}).find('\n');
    if (newline != kNone) return searched_to_ + newline + 1;
    searched_to_ += size;
  }
  return std::nullopt;
}

uint64_t start_of_unfinished_line(const OpenFile& file, uint64_t size) {
  std::vector<char> scratch(kSmallestChunk);
  for (uint64_t end = size; end > 0;) {
    const uint64_t start = end - std::min<uint64_t>(end, scratch.size());
    const size_t newline = file.read(start, {scratch.data(), end - start}).rfind('\n');
    if (newline != kNone) return start + newline + 1;
    end = start;
  }
  return 0;
}

}  // namespace lagline::tail
