#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/plugin/parser.h"
#include "plugins/input/tail/line_reader.h"

namespace lagline::tail {

/// Lines from one file. The views point into the arena of the batch that they belong to.
struct LineBlock {
  std::string_view text;
  std::string_view path;       // the name that the file is followed under
  std::string_view file_name;  // the file's current name
  uint64_t offset = 0;
  std::optional<uint64_t> lines_before;
  const Charset* charset = nullptr;
  RecordLayout layout;

  /// Where the line that starts `bytes` into the text is: "app.log:12" or "app.log at byte 3400".
  [[nodiscard]] std::string place(size_t bytes = 0) const;
};

/// Turns blocks of lines into records. Any thread may use it, and several at once.
struct LineDecoder {
  const Parser& parser;
  Reporter& reporter;
  const Clock& clock;
  std::optional<std::string> path_key;
  bool emit_unmatched_lines = false;

  void decode(const LineBlock& block, Batch& batch, Batch& rejected) const;
  /// Rejects a line that is too long. The line has `size` bytes, and `block` holds its start.
  void set_aside_overlong(const LineBlock& block, uint64_t size, Batch& rejected) const;
  /// For a block of one record whose last line has no newline: why it is not a complete record, or nothing if it is.
  [[nodiscard]] std::optional<std::string> parse_error_in(const LineBlock& block) const;
};

}  // namespace lagline::tail
