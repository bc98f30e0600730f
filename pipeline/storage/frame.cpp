#include "pipeline/storage/frame.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

namespace lagline {
namespace {

constexpr std::string_view kFileMagic = "lagline\n";
constexpr std::string_view kFrameMagic = "\xF7LGF";
constexpr size_t kCheckedHeaderSize = kFrameHeaderSize - sizeof(uint32_t);

uint32_t header_checksum(std::string_view frame) {
  return static_cast<uint32_t>(checksum(frame.substr(0, kCheckedHeaderSize)));
}

}  // namespace

void write_preamble(File& file) {
  ByteWriter out;
  out.raw(kFileMagic);
  out.fixed(kFormatVersion);
  out.fixed(uint32_t{0});
  file.write(0, out.view());
}

void check_preamble(File& file, std::string_view path) {
  std::array<char, kPreambleSize> bytes{};
  file.read(0, bytes);
  ByteReader in({bytes.data(), bytes.size()});
  if (in.raw(kFileMagic.size()) != kFileMagic) return;
  if (const auto version = in.fixed<uint32_t>(); version > kFormatVersion) {
    fail("{} has format version {}, and this lagline reads up to {}; run a newer one", path, version, kFormatVersion);
  }
}

uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

Frame::Frame(size_t expected_payload) {
  constexpr std::array<char, kFrameHeaderSize> kRoomForHeader{};
  bytes_.reserve(kFrameHeaderSize + expected_payload);
  bytes_.raw({kRoomForHeader.data(), kRoomForHeader.size()});
}

void Frame::seal(size_t record_count) {
  const std::string_view payload = bytes_.view().substr(kFrameHeaderSize);
  if (payload.size() > UINT32_MAX) fail("cannot store {} bytes at once; the limit is 4 GiB", payload.size());
  header_.payload_size = static_cast<uint32_t>(payload.size());
  header_.count = static_cast<uint32_t>(record_count);
  header_.payload_checksum = checksum(payload);
}

std::string_view Frame::stamp(uint64_t first_index, Instant time) {
  bytes_.overwrite(0, ByteReader(kFrameMagic).fixed<uint32_t>());
  bytes_.overwrite(4, header_.payload_size);
  bytes_.overwrite(8, first_index);
  bytes_.overwrite(16, header_.count);
  bytes_.overwrite(20, epoch_nanos(time));
  bytes_.overwrite(28, header_.payload_checksum);
  bytes_.overwrite(kCheckedHeaderSize, header_checksum(bytes_.view()));
  return bytes_.view();
}

std::string Damage::to_string() const {
  return fmt::format("{}: {} bytes at offset {}: {}", path, bytes, offset, reason);
}

std::optional<StoredFrame> FrameScanner::next(uint64_t& offset, uint64_t limit, Arena* arena,
                                              std::vector<Damage>& damage) {
  while (offset < limit) {
    const uint64_t start = offset;
    const std::optional<FrameHeader> header = header_at(start, limit);
    if (!header) {
      offset = find_header(start + 1, limit);
      damage.push_back({path_, start, offset - start, "no intact frame starts here"});
      continue;
    }
    offset += kFrameHeaderSize + header->payload_size;
    if (arena == nullptr) return StoredFrame{*header};
    char* room = arena->allocate<char>(header->payload_size);
    const std::string_view payload(room, file_->read(start + kFrameHeaderSize, {room, header->payload_size}));
    if (checksum(payload) == header->payload_checksum) return StoredFrame{*header, payload};
    damage.push_back({path_, start, offset - start, "the checksum does not match"});
  }
  return std::nullopt;
}

std::optional<FrameHeader> FrameScanner::header_at(uint64_t offset, uint64_t limit) {
  std::array<char, kFrameHeaderSize> buffer;
  const std::string_view bytes(buffer.data(), file_->read(offset, buffer));
  if (bytes.size() < kFrameHeaderSize || !bytes.starts_with(kFrameMagic)) return std::nullopt;
  ByteReader in(bytes.substr(kFrameMagic.size()));
  const FrameHeader header{in.fixed<uint32_t>(), in.fixed<uint64_t>(), in.fixed<uint32_t>(),
                           instant_from_nanos(in.fixed<int64_t>()), in.fixed<uint64_t>()};
  const bool fits = offset + kFrameHeaderSize + header.payload_size <= limit;
  return fits && in.fixed<uint32_t>() == header_checksum(bytes) ? std::optional(header) : std::nullopt;
}

uint64_t FrameScanner::find_header(uint64_t from, uint64_t limit) {
  std::string window(64 << 10, '\0');
  for (; from < limit; from += window.size() - kFrameMagic.size()) {
    const std::string_view bytes(window.data(), file_->read(from, window));
    for (size_t at = 0; (at = bytes.find(kFrameMagic, at)) != std::string_view::npos; ++at) {
      if (header_at(from + at, limit)) return from + at;
    }
    if (bytes.size() < window.size()) break;
  }
  return limit;
}

}  // namespace lagline
