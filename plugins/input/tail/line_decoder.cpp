#include "plugins/input/tail/line_decoder.h"

#include <vector>

#include "formats/text.h"

namespace lagline::tail {
namespace {

void split_lines(std::string_view text, std::vector<std::string_view>& lines) {
  lines.clear();
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.push_back(line);
  }
}

void add_path(Batch& batch, std::string_view key, std::string_view path) {
  for (Record& record : batch.records) {
    if (record.find(key) == nullptr) record.append(key, Value::text(path));
  }
}

}  // namespace

std::string Excerpt::place(size_t index, size_t bytes) const {
  return lines_before ? fmt::format("{}:{}", printable(file_name), *lines_before + index + 1)
                      : fmt::format("{} at byte {}", printable(file_name), offset + bytes);
}

void LineDecoder::decode(const Excerpt& excerpt, Batch& batch, Batch& rejected) const {
  thread_local std::vector<std::string_view> lines;
  split_lines(excerpt.text, lines);
  batch.records.reserve(lines.size());
  parser.parse(lines, batch, [&](const Parser::BadLine& bad) {
    const std::string_view line = lines[bad.index];
    const auto explain = [&] {
      return fmt::format("{}: {}; the line is: {}", excerpt.place(bad.index, line.data() - excerpt.text.data()),
                         bad.cause, printable(line));
    };
    if (emit_unmatched_lines) {
      reporter.count_event(bad.reason, 1, explain);
      batch.add(clock.now()).append("unmatched_line", Value::text(line));
    } else {
      reporter.count_dropped(bad.reason, 1, explain);
      rejected.add(clock.now()).set_text("unmatched_line", line);
    }
  });
  if (path_key) {
    add_path(batch, *path_key, excerpt.path);
    add_path(rejected, *path_key, excerpt.path);
  }
}

std::optional<std::string> LineDecoder::fault_in(std::string_view line) const {
  std::vector<std::string_view> lines;
  split_lines(line, lines);
  if (lines.front().find('\r') != std::string_view::npos) return "it holds a CR, but only LF or CRLF ends a line";
  Batch trial("");
  std::optional<std::string> fault;
  parser.parse(lines, trial, [&](const Parser::BadLine& bad) { fault = bad.cause; });
  return fault;
}

}  // namespace lagline::tail
