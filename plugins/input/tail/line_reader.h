#pragma once

#include <memory>
#include <string_view>

#include "formats/arena.h"
#include "plugins/input/tail/charset.h"
#include "plugins/input/tail/position.h"

namespace lagline::tail {

struct LineLimits {
  uint64_t bytes_per_line = UINT64_MAX;  // with its newline
  uint64_t lines_per_turn = UINT64_MAX;
  uint64_t bytes_per_turn = UINT64_MAX;  // unless a line is longer
};

/// How lines make records. Without anything here, each line is one.
struct Layout {
  std::span<const size_t> record_ends;  // in the text
  std::string_view limit_reached;       // what cut the last record short, if anything did
  bool is_stray = false;                // the lines follow no first line
};

/// What one turn at a file came to.
struct Reading {
  enum class Kind {
    Lines,     // `text` is whole lines, or none if there were only bytes to step over
    LastLine,  // `text` is a line that has no newline
    Overlong,  // `text` is the start of a line to drop
    CaughtUp,  // no whole line is left
    Replaced,  // the file no longer holds what was read from it
    NotText,   // `text` says what the file is instead
  };

  Kind kind;
  std::string_view text;
  Position next;  // just after what was taken, for the first three kinds
  const Charset* charset = nullptr;
  Layout layout{};
};

/// Cuts an open file into runs of whole lines. It holds no bytes between turns: a line that is still being written
/// stays in the file, so a position never passes anything that has not been handed over.
class LineReader {
 public:
  static constexpr size_t kChunk = 256 * 1024;

  struct Request {
    const Position& from;
    uint64_t end;  // read nothing at or after this
    bool take_last_line;
    bool take_last_record;  // of several lines, although nothing follows it yet
    LineLimits limits;
  };

  LineReader(std::shared_ptr<const OpenFile> file, const Charsets& charsets)
      : file_(std::move(file)), charsets_(&charsets) {}

  [[nodiscard]] const std::shared_ptr<const OpenFile>& file() const { return file_; }

  /// Reads about a chunk into `arena`. Throws ReadError.
  Reading read(const Request& request, Arena& arena);
  /// Reads `size` bytes again, which read() has shown to be `lines` lines. Throws ReadError.
  Reading read_again(const Position& from, uint64_t size, uint64_t lines, Arena& arena) const;

 private:
  Reading read_lines(const Request& request, Arena& arena);
  [[nodiscard]] std::optional<std::string_view> read_window(const Position& from, uint64_t size, Arena& arena) const;
  Reading read_one_line(const Request& request, std::string_view start, Arena& arena);
  std::optional<uint64_t> find_line_end(uint64_t end);

  std::shared_ptr<const OpenFile> file_;
  const Charsets* charsets_;
  const Charset* charset_ = nullptr;  // as of the last read()
  size_t chunk_ = kChunk;
  uint64_t searched_to_ = 0;  // a line longer than a chunk has no newline before this
};

/// Where the last line of the first `size` bytes starts, if it has no newline yet; else `size`. In a file that is not
/// text it is 0, the one place where a reader finds that out. Throws ReadError.
uint64_t start_of_unfinished_line(const OpenFile& file, uint64_t size, const Charsets& charsets);

/// The lines between two offsets, with a last one that has no newline. What cannot be read counts as one line.
uint64_t count_lines(const OpenFile& file, uint64_t from, uint64_t to, const Charsets& charsets);

}  // namespace lagline::tail
