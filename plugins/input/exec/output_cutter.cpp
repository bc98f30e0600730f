#include "plugins/input/exec/output_cutter.h"

#include "formats/text.h"

namespace lagline::exec {

void OutputCutter::append(std::string_view bytes) {
  if (is_skipping_) {
    // Only text has a place at which to go on after a piece that was too large.
    const size_t newline = bytes.find('\n');
    if (newline == std::string_view::npos || framing_ == Framing::Msgpack || framing_ == Framing::Whole) return;
    bytes.remove_prefix(newline + 1);
    is_skipping_ = false;
  }
  bytes_.erase(0, std::exchange(taken_, 0));
  bytes_ += bytes;
}

std::optional<OutputCutter::Piece> OutputCutter::next() {
  while (framing_ == Framing::Json && taken_ < bytes_.size() && is_space(bytes_[taken_])) ++taken_;
  const std::string_view rest = std::string_view(bytes_).substr(taken_);
  if (const size_t size = rest.empty() ? 0 : measure(rest); size > 0) return take(size);
  if (rest.size() <= kLargestPiece) return std::nullopt;
  is_skipping_ = true;
  return take_rest();
}

OutputCutter::Piece OutputCutter::take_rest() { return take(bytes_.size() - taken_); }

size_t OutputCutter::measure(std::string_view bytes) {
  if (framing_ == Framing::Whole) return 0;
  if (framing_ == Framing::Msgpack) {
    const Result<size_t> size = msgpack_.scan(bytes);
    return size ? *size : bytes.size();  // the parser says what is wrong
  }
  return framing_ == Framing::Json && (bytes[0] == '{' || bytes[0] == '[') ? measure_json(bytes) : measure_line(bytes);
}

size_t OutputCutter::measure_line(std::string_view bytes) {
  const size_t newline = bytes.find('\n', std::exchange(searched_, bytes.size()));
  return newline == std::string_view::npos ? 0 : newline + 1;
}

size_t OutputCutter::measure_json(std::string_view bytes) {
  // A line that starts with { where no value can follow starts the next record. So a broken one spoils only itself.
  for (size_t newline = 0; (newline = bytes.find("\n{", searched_)) != std::string_view::npos;) {
    searched_ = newline + 1;
    if (const size_t size = json_.scan(bytes.substr(0, searched_)); size > 0) return size;
    if (std::string_view(":,[").find(trim(bytes.substr(0, newline)).back()) == std::string_view::npos) return searched_;
  }
  searched_ = bytes.size() - 1;
  return json_.scan(bytes);
}

OutputCutter::Piece OutputCutter::take(size_t size) {
  std::string_view text = std::string_view(bytes_).substr(taken_, size);
  taken_ += size;
  searched_ = 0;
  json_ = {};
  msgpack_ = {};
  if (framing_ != Framing::Msgpack && text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text.size() > kLargestPiece ? Piece{text.substr(0, 1024), true} : Piece{text};
}

}  // namespace lagline::exec
