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

/// How lines are grouped into records. By default, each line is one record.
struct RecordLayout {
  std::span<const size_t> record_ends;  // in the text
  std::string_view limit_reached;       // the limit that cut the last record short, if any
  bool is_stray = false;                // no first line of a record comes before these lines
};

/// The result of one read from a file.
struct ReadResult {
  enum class Kind {
    Lines,     // `text` is whole lines, or empty if bytes were only skipped
    LastLine,  // `text` is a line that has no newline
    Overlong,  // `text` is the start of a line to drop
    CaughtUp,  // no whole line is left
    Replaced,  // the file no longer holds what was read from it
    NotText,   // `text` says what the file is instead
  };

  Kind kind;
  std::string_view text;
  Position next;  // the position after the bytes read, for the first three kinds
  const Charset* charset = nullptr;
  RecordLayout layout{};
};

/// Reads an open file in blocks of whole lines. It buffers nothing between turns: an incomplete line stays in the file,
/// so a position never moves past data that has not been emitted.
class LineReader {
 public:
  static constexpr size_t kChunk = 256 * 1024;

  struct Request {
    const Position& from;
    uint64_t end;  // read nothing at or after this
    bool take_last_line;
    bool take_last_record;  // take a multiline record even though no next record has started
    LineLimits limits;
  };

  LineReader(std::shared_ptr<const OpenFile> file, const Charsets& charsets)
      : file_(std::move(file)), charsets_(&charsets) {}

  [[nodiscard]] const std::shared_ptr<const OpenFile>& file() const { return file_; }

  /// Reads about a chunk into `arena`. Throws ReadError.
  ReadResult read(const Request& request, Arena& arena);
  /// Reads `size` bytes again, in which read() already found `lines` lines. Throws ReadError.
  ReadResult read_again(const Position& from, uint64_t size, uint64_t lines, Arena& arena) const;

 private:
  ReadResult read_lines(const Request& request, Arena& arena);
  [[nodiscard]] std::optional<std::string_view> read_window(const Position& from, uint64_t size, Arena& arena) const;
  ReadResult read_one_line(const Request& request, std::string_view start, Arena& arena);
  std::optional<uint64_t> find_line_end(uint64_t end);

  std::shared_ptr<const OpenFile> file_;
  const Charsets* charsets_;
  const Charset* charset_ = nullptr;  // as of the last read()
  size_t chunk_ = kChunk;
  uint64_t searched_to_ = 0;  // a line longer than a chunk has no newline before this
};

/// The offset of the last line in the first `size` bytes if that line has no newline yet, otherwise `size`. Returns 0
/// for a file that is not text, because a reader can detect that only at offset 0. Throws ReadError.
uint64_t start_of_unfinished_line(const OpenFile& file, uint64_t size, const Charsets& charsets);

/// Counts the lines between two offsets, including a last line with no newline. An unreadable part counts as one line.
uint64_t count_lines(const OpenFile& file, uint64_t from, uint64_t to, const Charsets& charsets);

}  // namespace lagline::tail
