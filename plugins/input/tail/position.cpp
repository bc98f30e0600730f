#include "plugins/input/tail/position.h"

#include <array>

#include "pipeline/storage/frame.h"

namespace lagline::tail {
namespace {

using Buffer = std::array<char, Position::kSpan>;

}  // namespace

Position Position::at(const OpenFile& file, uint64_t offset, std::optional<uint64_t> lines) {
  Position position;
  if (offset == 0) return position;
  position.offset_ = offset;
  position.lines_ = lines;
  Buffer buffer;
  const std::span<char> room(buffer.data(), position.overlap());
  position.note_first_line(file.read(0, room));
  position.overlap_hash_ = checksum(file.read(offset - room.size(), room));
  return position;
}

bool Position::fits_window(std::string_view window) const {
  return offset_ == 0 || (window.size() >= overlap() && checksum(window.substr(0, overlap())) == overlap_hash_);
}

Position Position::after(std::string_view window, uint64_t lines) const {
  Position next = *this;
  next.offset_ += window.size() - overlap();
  if (next.lines_) *next.lines_ += lines;
  if (offset_ == overlap()) next.note_first_line(window);
  next.overlap_hash_ = checksum(window.substr(window.size() - next.overlap()));
  return next;
}

bool Position::fits_first_line(const OpenFile& file) const {
  Buffer buffer;
  return offset_ == 0 || checksum(file.read(0, {buffer.data(), first_line_size_})) == first_line_hash_;
}

bool Position::fits(const OpenFile& file) const {
  Buffer buffer;
  return fits_window(file.read(offset_ - overlap(), {buffer.data(), overlap()})) && fits_first_line(file);
}

void Position::note_first_line(std::string_view start_of_file) {
  std::string_view line = start_of_file.substr(0, kSpan);
  if (const size_t newline = line.find('\n'); newline != std::string_view::npos) line = line.substr(0, newline + 1);
  first_line_size_ = static_cast<uint16_t>(line.size());
  first_line_hash_ = checksum(line);
}

void Position::encode(ByteWriter& out) const {
  out.varint(offset_);
  out.varint(lines_ ? *lines_ + 1 : 0);
  out.fixed(first_line_size_);
  out.fixed(first_line_hash_);
  out.fixed(overlap_hash_);
}

Position Position::decode(ByteReader& in) {
  Position position;
  position.offset_ = in.varint();
  const uint64_t lines_plus_one = in.varint();
  position.lines_ = lines_plus_one == 0 ? std::nullopt : std::optional(lines_plus_one - 1);
  position.first_line_size_ = in.fixed<uint16_t>();
  if (position.first_line_size_ > kSpan) ByteReader::malformed();
  position.first_line_hash_ = in.fixed<uint64_t>();
  position.overlap_hash_ = in.fixed<uint64_t>();
  return position;
}

}  // namespace lagline::tail
