#pragma once

// Every stored file starts with a preamble, and most continue with frames. Framing knows nothing of what a payload
// holds.
//
//   preamble = "lagline\n", format version (4), zero (4)
//   frame    = 0xF7, "LG", layout (1), payload size (4), first index (8), count (4), time in ns (8),
//              payload's XXH3 (8), low half of the XXH3 of those 36 bytes (4), payload
//
// Sizes are in bytes and numbers are little-endian. In a log, a small frame may take a shorter form; see frame_run.h.

#include <optional>
#include <string>
#include <string_view>

#include "formats/bytes.h"
#include "formats/instant.h"
#include "pipeline/storage/disk.h"

namespace lagline {

constexpr uint32_t kFormatVersion = 2;
constexpr size_t kPreambleSize = 16;
constexpr std::string_view kFrameMagic = "\xF7LG";
constexpr size_t kFrameHeaderSize = 40;

std::string preamble();
/// Throws Error if a newer version of lagline wrote the file. A damaged preamble passes, since frames have
/// their own checks.
void check_preamble(File& file, std::string_view path);

/// XXH3, 64 bits. Its values are stored, so it never changes.
uint64_t checksum(std::string_view bytes);
inline uint32_t short_checksum(std::string_view bytes) { return static_cast<uint32_t>(checksum(bytes)); }

enum class PayloadLayout : char {
  Block = 'B',  // in streams and buffers
  Parts = 'F',  // see parts.h; in the journal, and in the logs of format version 1
};

struct FrameHeader {
  PayloadLayout layout = PayloadLayout::Block;
  uint32_t payload_size = 0;
  uint64_t first_index = 0;  // how many records came before this frame
  uint32_t count = 0;
  Instant time;
  uint64_t payload_checksum = 0;

  /// Nothing unless `bytes` start with an intact one.
  static std::optional<FrameHeader> decode(std::string_view bytes);
};

/// A frame that is being built. The slow step, seal(), can run on any thread. Call stamp() once its index is known.
class Frame {
 public:
  explicit Frame(uint32_t count, PayloadLayout layout = PayloadLayout::Block);

  /// Where to append the payload.
  ByteWriter& out() { return bytes_; }
  [[nodiscard]] std::string_view payload() const { return bytes_.view().substr(kFrameHeaderSize); }

  /// Throws Error if it is too large.
  void seal();
  /// The bytes to write.
  std::string_view stamp(uint64_t first_index, Instant time);

  [[nodiscard]] uint32_t count() const { return count_; }
  /// The most that it can take in a log.
  [[nodiscard]] size_t size() const { return bytes_.size(); }

 private:
  ByteWriter bytes_;
  uint64_t checksum_ = 0;
  uint32_t count_;
};

}  // namespace lagline
