#include "pipeline/storage/frame_scanner.h"

#include <algorithm>
#include <array>

namespace lagline {
namespace {

// Mending tries every value of every byte, so its cost grows with the square of this.
constexpr size_t kLargestMendedPart = 1024;
constexpr std::string_view kMended = "a wrong byte, which the checksums have put right";
constexpr std::string_view kMismatch = "the checksum does not match";
constexpr std::string_view kCutShort = "the file is cut short, or the next one is missing";

std::string_view view_of(std::span<const char> bytes) { return {bytes.data(), bytes.size()}; }

/// `room` is how much of the file a frame that starts here may take.
std::optional<FrameHeader> decode_header(std::string_view bytes, uint64_t room) {
  if (bytes.size() < kFrameHeaderSize || !bytes.starts_with(kFrameMagic)) return std::nullopt;
  ByteReader in(bytes.substr(kFrameMagic.size()));
  const FrameHeader header{in.fixed<uint32_t>(), in.fixed<uint64_t>(), in.fixed<uint32_t>(),
                           instant_from_nanos(in.fixed<int64_t>()), in.fixed<uint64_t>()};
  const bool is_intact = in.fixed<uint32_t>() == short_checksum(bytes.substr(0, kFrameHeaderSize - sizeof(uint32_t)));
  return is_intact && kFrameHeaderSize + header.payload_size <= room ? std::optional(header) : std::nullopt;
}

/// Changes the one byte that makes `is_right` true, and returns its place. If there is none, nothing is changed.
template <class Test>
std::optional<size_t> mend_one_byte(std::span<char> bytes, Test is_right) {
  for (size_t at = 0; at < bytes.size(); ++at) {
    const char found = bytes[at];
    for (int flipped = 1; flipped <= UINT8_MAX; ++flipped) {
      bytes[at] = static_cast<char>(found ^ flipped);
      if (is_right()) return at;
    }
    bytes[at] = found;
  }
  return std::nullopt;
}

/// A payload cut into its intact parts and the gaps between them.
struct Survey {
  std::vector<std::span<char>> parts;
  std::vector<std::span<char>> gaps;

  explicit Survey(std::span<char> payload) {
    while (!payload.empty()) {
      const std::string_view rest = view_of(payload);
      size_t gap = 0;
      size_t part = 0;
      while (gap < rest.size() && (part = size_of_intact_part(rest.substr(gap))) == 0) ++gap;
      if (gap > 0) gaps.push_back(payload.first(gap));
      if (part > 0) parts.push_back(payload.subspan(gap, part));
      payload = payload.subspan(gap + part);
    }
  }
};

}  // namespace

std::optional<StoredFrame> FrameScanner::next(uint64_t& offset, uint64_t limit, Arena* arena,
                                              std::vector<Damage>& damage) {
  while (offset < limit) {
    const uint64_t start = offset;
    const std::optional<FrameHeader> header = expected_header(start, limit, damage);
    if (!header) {
      offset = find_header(start + 1, limit);
      const bool has_ended = file_->size() < start + kFrameHeaderSize;
      damage.push_back({path_, start, offset - start, has_ended ? kCutShort : "no intact frame starts here"});
      continue;
    }
    offset += kFrameHeaderSize + header->payload_size;
    if (arena == nullptr) return StoredFrame{*header};
    const size_t size = size_to_read(*header, start);
    std::span<char> payload(arena->allocate<char>(size), size);
    payload = payload.first(file_->read(start + kFrameHeaderSize, payload));
    if (checksum(view_of(payload)) == header->payload_checksum) return StoredFrame{*header, view_of(payload)};
    if (auto frame = salvage(*header, payload, start + kFrameHeaderSize, damage)) return frame;
  }
  return std::nullopt;
}

std::optional<FrameHeader> FrameScanner::expected_header(uint64_t offset, uint64_t limit, std::vector<Damage>& damage) {
  std::array<char, kFrameHeaderSize> buffer;
  const std::span<char> bytes(buffer.data(), file_->read(offset, buffer));
  const auto decode = [&] { return decode_header(view_of(bytes), limit - offset); };
  if (const std::optional<FrameHeader> header = decode()) return header;
  if (const auto at = mend_one_byte(bytes, decode)) damage.push_back({path_, offset + *at, 1, kMended, true});
  return decode();
}

/// A header is no proof that the file is as long as it says.
size_t FrameScanner::size_to_read(const FrameHeader& header, uint64_t offset) {
  constexpr size_t kHarmless = 1 << 20;
  return header.payload_size <= kHarmless ? header.payload_size
                                          : std::min<uint64_t>(header.payload_size, file_->size() - offset);
}

uint64_t FrameScanner::find_header(uint64_t from, uint64_t limit) {
  std::string window(64 << 10, '\0');
  for (; from < limit; from += window.size() - kFrameHeaderSize) {
    const std::string_view bytes(window.data(), file_->read(from, window));
    for (size_t at = 0; (at = bytes.find(kFrameMagic, at)) < std::min(bytes.size(), limit - from); ++at) {
      if (decode_header(bytes.substr(at), limit - from - at)) return from + at;
    }
    if (bytes.size() < window.size()) break;
  }
  return limit;
}

/// `payload` is as much as the file holds of it, from `offset` on.
std::optional<StoredFrame> FrameScanner::salvage(const FrameHeader& header, std::span<char> payload, uint64_t offset,
                                                 std::vector<Damage>& damage) const {
  const Survey survey(payload);
  const auto offset_of = [&](std::span<char> bytes) { return offset + (bytes.data() - payload.data()); };
  const size_t missing = header.payload_size - payload.size();

  if (missing == 0 && survey.gaps.size() == 1 && survey.gaps[0].size() <= kLargestMendedPart) {
    const std::span<char> gap = survey.gaps[0];
    const auto at = mend_one_byte(gap, [&] {
      return size_of_intact_part(view_of(gap)) == gap.size() && checksum(view_of(payload)) == header.payload_checksum;
    });
    if (at) {
      damage.push_back({path_, offset_of(gap) + *at, 1, kMended, true});
      return StoredFrame{header, view_of(payload)};
    }
  }

  const bool has_head = !survey.parts.empty() && survey.parts[0].data() == payload.data();
  if (!has_head || survey.parts.size() > header.count) {
    damage.push_back({path_, offset - kFrameHeaderSize, kFrameHeaderSize + header.payload_size,
                      missing > 0 ? kCutShort : kMismatch});
    return std::nullopt;
  }
  for (const std::span<char> gap : survey.gaps) damage.push_back({path_, offset_of(gap), gap.size(), kMismatch});
  if (missing > 0) damage.push_back({path_, offset + payload.size(), missing, kCutShort});

  size_t kept = 0;
  for (const std::span<char> part : survey.parts) {
    std::memmove(payload.data() + kept, part.data(), part.size());
    kept += part.size();
  }
  const auto intact = static_cast<uint32_t>(survey.parts.size() - 1);
  return StoredFrame{header, view_of(payload.first(kept)), header.count - intact};
}

}  // namespace lagline
