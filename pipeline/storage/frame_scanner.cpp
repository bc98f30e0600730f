#include "pipeline/storage/frame_scanner.h"

#include <algorithm>
#include <array>

namespace lagline {
namespace {

/// `room` is how much of the file a frame that starts here may take.
std::optional<FrameHeader> header_that_fits(std::string_view bytes, uint64_t room) {
  const std::optional<FrameHeader> header = FrameHeader::decode(bytes);
  return header && kFrameHeaderSize + header->payload_size <= room ? header : std::nullopt;
}

}  // namespace

std::optional<StoredFrame> FrameScanner::next(uint64_t& offset, uint64_t limit, Arena* arena,
                                              std::vector<Damage>& damage) {
  while (offset < limit) {
    const uint64_t start = offset;
    std::array<char, kFrameHeaderSize> buffer;
    const std::string_view bytes(buffer.data(), file_->read(start, buffer));
    std::optional<StoredFrame> frame;
    uint64_t size = kFrameHeaderSize;
    if (const std::optional<FrameHeader> header = header_that_fits(bytes, limit - start)) {
      frame = read_payload(*header, start, arena);
      size = frame->size;
    } else if (const std::optional<Continuation> next = Continuation::decode(bytes)) {
      size = next->size;
      if (size <= limit - start) frame = read_continuation(*next, start, arena);
    }
    if (frame && (frame->is_intact || bad_payloads_ == BadPayloads::Returned)) {
      offset += size;
      return frame;
    }
    offset = find_header(start + (frame ? size : 1), limit);
    const bool is_cut_short = start + size <= limit && file_->size() < start + size;
    damage.push_back({path_, start, offset - start,
                      is_cut_short ? "the file is cut short, or the next one is missing"
                      : frame      ? kChecksumMismatch
                                   : "no intact frame starts here"});
  }
  return std::nullopt;
}

StoredFrame FrameScanner::read_payload(const FrameHeader& header, uint64_t offset, Arena* arena) {
  constexpr size_t kHarmless = 1 << 20;
  StoredFrame frame{header, {}, kFrameHeaderSize + header.payload_size};
  if (arena == nullptr) return frame;
  // The file may be shorter than the header says.
  const size_t size = header.payload_size <= kHarmless
                          ? header.payload_size
                          : std::min<uint64_t>(header.payload_size, file_->size() - offset);
  char* const payload = arena->allocate<char>(size);
  frame.payload = {payload, file_->read(offset + kFrameHeaderSize, {payload, size})};
  frame.is_intact = checksum(frame.payload) == header.payload_checksum;
  return frame;
}

std::optional<StoredFrame> FrameScanner::read_continuation(const Continuation& next, uint64_t offset, Arena* arena) {
  if (next.back == 0 || next.back > offset) return std::nullopt;
  const uint64_t from = run_.resume(offset - next.back, offset);
  std::string bytes(offset + next.size - from, '\0');
  if (file_->read(from, bytes) < bytes.size() || !run_.decode(bytes)) return std::nullopt;
  return StoredFrame{run_.header(), arena != nullptr ? arena->copy(run_.payload()) : run_.payload(), next.size};
}

uint64_t FrameScanner::find_header(uint64_t from, uint64_t limit) {
  std::string window(64 << 10, '\0');
  for (; from < limit; from += window.size() - kFrameHeaderSize) {
    const std::string_view bytes(window.data(), file_->read(from, window));
    for (size_t at = 0; (at = bytes.find(kFrameMagic, at)) < std::min(bytes.size(), limit - from); ++at) {
      if (header_that_fits(bytes.substr(at), limit - from - at)) return from + at;
    }
    if (bytes.size() < window.size()) break;
  }
  return limit;
}

}  // namespace lagline
