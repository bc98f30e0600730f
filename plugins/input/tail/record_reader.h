#pragma once

#include <string>
#include <vector>

#include "pipeline/plugin/parser.h"
#include "plugins/input/tail/line_reader.h"

namespace lagline::tail {

/// Reads an open file in blocks of whole records. A record has one line or several.
///
/// Like LineReader, it buffers nothing between turns. A record that may continue stays in the file, and the reader
/// remembers only how far it has scanned. So a position never moves past a line that has not been emitted.
class RecordReader {
 public:
  /// Without `grouping`, each line is a record.
  RecordReader(LineReader lines, const LineGrouping* grouping) : lines_(std::move(lines)), grouping_(grouping) {}

  [[nodiscard]] const std::shared_ptr<const OpenFile>& file() const { return lines_.file(); }
  /// Whether the last turn left whole lines in the file, because their record may continue.
  [[nodiscard]] bool holds_record_back() const { return open_.lines > 0; }
  /// Where those lines end, or the start of the file if there are none.
  [[nodiscard]] Position held_until() const { return holds_record_back() ? open_.seen_until : Position(); }

  [[nodiscard]] bool is_first_line(std::string_view line, const Charset& charset) const;

  /// Reads about a chunk into `arena`. Throws ReadError.
  ReadResult read(const LineReader::Request& request, Arena& arena);

 private:
  /// The record whose end has not been seen yet.
  struct OpenRecord {
    uint64_t start = 0;
    uint64_t lines = 0;
    Position seen_until;
  };

  /// The complete records found in one turn.
  struct Finished {
    std::vector<size_t> ends;  // from the turn's start
    uint64_t lines = 0;
    std::string_view limit_reached;
  };

  ReadResult read_ahead(const LineReader::Request& request, Arena& arena);
  ReadResult take_strays(const Position& from, const ReadResult& ahead, Arena& arena) const;
  Finished split_at_first_lines(const Position& from, const ReadResult& ahead, uint64_t most_bytes);
  Finished split_at_matches(const Position& from, const ReadResult& ahead, uint64_t most_bytes);
  void finish_open_record(const Position& from, uint64_t end, Finished& finished);
  ReadResult take(const Position& from, const Finished& finished, Arena& arena) const;

  LineReader lines_;
  const LineGrouping* grouping_;
  OpenRecord open_;
};

}  // namespace lagline::tail
