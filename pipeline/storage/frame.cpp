#include "pipeline/storage/frame.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // picks the widest instructions that the machine has
#endif

#include <array>

#include "formats/error.h"

namespace lagline {
namespace {

constexpr std::string_view kFileMagic = "lagline\n";

}  // namespace

std::string preamble() {
  ByteWriter out;
  out.raw(kFileMagic);
  out.fixed(kFormatVersion);
  out.fixed(uint32_t{0});
  return out.str();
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
  constexpr std::array<char, kFrameHeaderSize + kPartHeaderSize> kRoomForHeaders{};
  bytes_.reserve(kRoomForHeaders.size() + expected_payload);
  bytes_.raw({kRoomForHeaders.data(), kRoomForHeaders.size()});
}

std::string_view Frame::payload() {
  const std::string_view bytes = bytes_.view().substr(kFrameHeaderSize);
  if (bytes.size() > UINT32_MAX) fail("cannot store {} bytes at once; the limit is 4 GiB", bytes.size());
  end_part();
  return bytes;
}

void Frame::seal() {
  const std::string_view bytes = payload();
  for (Parts parts(bytes); !parts.at_end();) {
    const std::string_view part = parts.next().rest();
    bytes_.overwrite(part.data() - bytes_.view().data() - sizeof(uint32_t), short_checksum(part));
  }
  header_.payload_size = static_cast<uint32_t>(bytes.size());
  header_.payload_checksum = checksum(bytes);
}

std::string_view Frame::stamp(uint64_t first_index, Instant time) {
  bytes_.overwrite(0, ByteReader(kFrameMagic).fixed<uint32_t>());
  bytes_.overwrite(4, header_.payload_size);
  bytes_.overwrite(8, first_index);
  bytes_.overwrite(16, header_.count);
  bytes_.overwrite(20, epoch_nanos(time));
  bytes_.overwrite(28, header_.payload_checksum);
  bytes_.overwrite(36, short_checksum(bytes_.view().substr(0, 36)));
  return bytes_.view();
}

size_t size_of_intact_part(std::string_view bytes) {
  if (bytes.size() < kPartHeaderSize) return 0;
  ByteReader in(bytes);
  const auto size = in.fixed<uint32_t>();
  const auto check = in.fixed<uint32_t>();
  return size <= in.rest().size() && short_checksum(in.raw(size)) == check ? kPartHeaderSize + size : 0;
}

}  // namespace lagline
