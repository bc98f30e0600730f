#include "plugins/input/tail/line_decoder.h"

#include <vector>

#include "formats/text.h"
#include "formats/units.h"
#include "plugins/parser/line_parser.h"

namespace lagline::tail {
namespace {

constexpr std::string_view kStray = "it follows no line that matches format_firstline";

/// A block's records or lines, as the parser takes them.
class ParserInputs {
 public:
  void cut(const LineBlock& block, Arena& arena) {
    texts_.clear();
    starts_.clear();
    replaced_ = 0;
    const Charset& charset = *block.charset;
    const std::span<const size_t> ends = block.layout.record_ends;
    if (ends.empty() && !charset.encoding()) return cut_plain_lines(block.text);
    for (size_t start = 0, end = 0; start < block.text.size(); start = end) {
      end = ends.empty() ? std::min(charset.end_of_line(block.text, start), block.text.size()) : ends[texts_.size()];
      if (replaced_ == 0) first_replaced_ = start;
      const std::string_view text = charset.text_of(block.text.substr(start, end - start), buffer_, replaced_);
      texts_.push_back(text.data() == buffer_.data() ? arena.copy(text) : text);
      starts_.push_back(start);
    }
  }

  [[nodiscard]] std::span<const std::string_view> texts() const { return texts_; }
  /// In the block's text.
  [[nodiscard]] size_t start_of(size_t index) const {
    return starts_.empty() ? texts_[index].data() - texts_[0].data() : starts_[index];
  }
  [[nodiscard]] size_t replaced() const { return replaced_; }
  [[nodiscard]] size_t first_replaced() const { return first_replaced_; }

 private:
  void cut_plain_lines(std::string_view text) {
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      if (line.ends_with('\r')) line.remove_suffix(1);
      texts_.push_back(line);
    }
  }

  std::vector<std::string_view> texts_;
  std::vector<size_t> starts_;  // empty if the texts view the block
  std::string buffer_;
  size_t replaced_ = 0;
  size_t first_replaced_ = 0;
};

void count_bad_bytes(const LineBlock& block, const ParserInputs& pieces, Reporter& reporter) {
  const std::optional<Encoding>& encoding = block.charset->encoding();
  if (encoding && pieces.replaced() > 0) {
    reporter.count_event("bytes_replaced", pieces.replaced(), [&] {
      return fmt::format("{}: bytes that are not {} were replaced", block.place(pieces.first_replaced()),
                         encoding->name());
    });
  }
  if (encoding || is_valid_utf8(block.text)) return;
  for (size_t index = 0; index < pieces.texts().size(); ++index) {
    if (is_valid_utf8(pieces.texts()[index])) continue;
    reporter.count_event("not_utf8", 1, [&] {
      return fmt::format("{}: the line is not UTF-8, so JSON will have U+FFFD in it; set from_encoding to convert it",
                         block.place(pieces.start_of(index)));
    });
  }
}

void add_path(Batch& batch, std::string_view key, std::string_view path) {
  for (Record& record : batch.records) {
    const Value* own = record.find(key);
    if (own == nullptr || own->is_null()) record.set(key, Value::text(path));
  }
}

}  // namespace

std::string LineBlock::place(size_t bytes) const {
  if (!lines_before) return fmt::format("{} at byte {}", printable(file_name), offset + bytes);
  uint64_t line = *lines_before + 1;
  for (std::string_view before = text.substr(0, bytes); !before.empty(); ++line) charset->take_line(before);
  return fmt::format("{}:{}", printable(file_name), line);
}

void LineDecoder::decode(const LineBlock& block, Batch& batch, Batch& rejected) const {
  thread_local ParserInputs pieces;
  pieces.cut(block, batch.arena());
  if (block.charset->encoding() || !parser.takes_pieces()) count_bad_bytes(block, pieces, reporter);
  const std::span<const std::string_view> texts = pieces.texts();
  const auto set_aside = [&](const Parser::BadLine& bad) {
    const std::string_view line = bad.part.empty() ? texts[bad.index] : bad.part;
    const auto explain = [&] {
      return fmt::format("{}: {}; the line is: {}", block.place(pieces.start_of(bad.index)), bad.cause,
                         printable(line));
    };
    if (emit_unmatched_lines) {
      reporter.count_event(bad.reason, 1, explain);
      batch.add(clock.now()).append("unmatched_line", Value::text(line));
    } else {
      reporter.count_dropped(bad.reason, 1, explain);
      rejected.add(clock.now()).set_text("unmatched_line", line);
    }
  };
  batch.records.reserve(texts.size());
  if (block.layout.is_stray) {
    for (size_t index = 0; index < texts.size(); ++index) {
      if (!trim(texts[index]).empty()) set_aside({index, kUnmatchedLine, kStray});
    }
  } else {
    parser.parse(texts, batch, set_aside);
  }
  if (path_key) {
    add_path(batch, *path_key, block.path);
    add_path(rejected, *path_key, block.path);
  }
}

void LineDecoder::set_aside_overlong(const LineBlock& block, uint64_t size, Batch& rejected) const {
  const std::string start = block.charset->readable_start(block.text);
  reporter.count_dropped("line_too_long", 1, [&] {
    return fmt::format("{}: a line of {} is over max_line_size; it starts: {}", block.place(), describe_size(size),
                       printable(start, 80));
  });
  Record& record = rejected.add(clock.now());
  record.set_text("unmatched_line", start);
  record.append("cut_from_bytes", Value::integer(static_cast<int64_t>(size)));
  if (path_key) add_path(rejected, *path_key, block.path);
}

std::optional<std::string> LineDecoder::parse_error_in(const LineBlock& block) const {
  if (block.layout.is_stray) return std::string(kStray);
  Batch trial("");
  ParserInputs pieces;
  pieces.cut(block, trial.arena());
  const std::string_view text = pieces.texts().back();
  if (text.find('\r', text.rfind('\n') + 1) != std::string_view::npos)
    return "it holds a CR, but only LF or CRLF ends a line";
  std::optional<std::string> fault;
  parser.parse(pieces.texts(), trial, [&](const Parser::BadLine& bad) { fault = bad.cause; });
  return fault;
}

}  // namespace lagline::tail
