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

std::optional<FrameHeader> FrameHeader::decode(std::string_view bytes) {
  if (bytes.size() < kFrameHeaderSize || !bytes.starts_with(kFrameMagic)) return std::nullopt;
  ByteReader in(bytes.substr(kFrameMagic.size()));
  const FrameHeader header{in.fixed<PayloadLayout>(),
                           in.fixed<uint32_t>(),
                           in.fixed<uint64_t>(),
                           in.fixed<uint32_t>(),
                           instant_from_nanos(in.fixed<int64_t>()),
                           in.fixed<uint64_t>()};
  const bool is_intact = in.fixed<uint32_t>() == short_checksum(bytes.substr(0, kFrameHeaderSize - sizeof(uint32_t)));
  return is_intact ? std::optional(header) : std::nullopt;
}

Frame::Frame(uint32_t count, PayloadLayout layout) : count_(count) {
  bytes_.reserve(kFrameHeaderSize);
  bytes_.raw(kFrameMagic);
  bytes_.fixed(static_cast<char>(layout));
  bytes_.raw({std::array<char, kFrameHeaderSize>{}.data(), kFrameHeaderSize - bytes_.size()});
}

void Frame::seal() {
  if (payload().size() > UINT32_MAX) fail("cannot store {} bytes at once; the limit is 4 GiB", payload().size());
  // Compression leaves most of its room unused, and the frame may wait long for its commit.
  if (bytes_.capacity() > size() + size() / 4) bytes_.shrink_to_fit();
  checksum_ = checksum(payload());
}

std::string_view Frame::stamp(uint64_t first_index, Instant time) {
  size_t at = kFrameMagic.size() + sizeof(PayloadLayout);
  const auto put = [&](auto number) {
    bytes_.overwrite(at, number);
    at += sizeof number;
  };
  put(static_cast<uint32_t>(payload().size()));
  put(first_index);
  put(count_);
  put(epoch_nanos(time));
  put(checksum_);
  put(short_checksum(bytes_.view().substr(0, at)));
  return bytes_.view();
}

}  // namespace lagline
