#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "pipeline/plugin/parser.h"
#include "plugins/input/tail/line_reader.h"

namespace lagline::tail {

/// Lines of one file. The views lie in the arena of the batch that they are for.
struct Excerpt {
  std::string_view text;
  std::string_view path;       // the name that the file is followed under
  std::string_view file_name;  // the name to look for it under now
  uint64_t offset = 0;
  std::optional<uint64_t> lines_before;
  const Charset* charset = nullptr;
  Layout layout;

  /// Where the line that starts `bytes` into the text is: "app.log:12" or "app.log at byte 3400".
  [[nodiscard]] std::string place(size_t bytes = 0) const;
};

/// Turns excerpts into records. Any thread may use it, and several at once.
struct LineDecoder {
  const Parser& parser;
  Reporter& reporter;
  const Clock& clock;
  std::optional<std::string> path_key;
  bool emit_unmatched_lines = false;

  void decode(const Excerpt& excerpt, Batch& batch, Batch& rejected) const;
  /// For a line of `size` bytes, of which the excerpt is the start.
  void set_aside_overlong(const Excerpt& excerpt, uint64_t size, Batch& rejected) const;
  /// Why an excerpt of one record, whose last line has no newline, cannot pass for a whole one; nothing if it can.
  [[nodiscard]] std::optional<std::string> fault_in(const Excerpt& excerpt) const;
};

}  // namespace lagline::tail
