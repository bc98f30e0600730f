#pragma once

// Every stored file starts with a preamble, and most go on with frames. Framing knows nothing of what a part holds.
//
//   preamble = "lagline\n", format version (4), zero (4)
//   frame    = magic (4), payload size (4), first index (8), count (4), time in ns (8), payload's XXH3 (8),
//              low half of the XXH3 of those 36 bytes (4), payload
//   payload  = a part for the head, which says what the records share, then a part for each record
//   part     = size (4), low half of the XXH3 of the bytes (4), bytes
//
// Sizes are in bytes and numbers are little-endian. A reader checks the payload at once, and turns to the checksums of
// the parts only to find out which of them are damaged.

#include <string>
#include <string_view>

#include "formats/bytes.h"
#include "formats/instant.h"
#include "pipeline/storage/disk.h"

namespace lagline {

constexpr uint32_t kFormatVersion = 1;
constexpr size_t kPreambleSize = 16;
constexpr std::string_view kFrameMagic = "\xF7LGF";
constexpr size_t kFrameHeaderSize = 40;
constexpr size_t kPartHeaderSize = 8;

std::string preamble();
/// Throws Error if a later lagline wrote the file. A damaged preamble passes, since frames have their own checks.
void check_preamble(File& file, std::string_view path);

/// XXH3, 64 bits. Its values are stored, so it never changes.
uint64_t checksum(std::string_view bytes);
inline uint32_t short_checksum(std::string_view bytes) { return static_cast<uint32_t>(checksum(bytes)); }

struct FrameHeader {
  uint32_t payload_size = 0;
  uint64_t first_index = 0;  // how many records came before this frame
  uint32_t count = 0;
  Instant time;
  uint64_t payload_checksum = 0;
};

/// A frame on its way to disk. The slow part, seal(), can run on any thread; stamp() comes once its place is known.
class Frame {
 public:
  explicit Frame(size_t expected_payload = 0);

  /// Where to append the head, before any record.
  ByteWriter& head() { return bytes_; }
  /// Where to append the next record.
  ByteWriter& add_record() {
    end_part();
    previous_part_start_ = std::exchange(part_start_, bytes_.size());
    bytes_.fixed(uint64_t{0});
    ++header_.count;
    return bytes_;
  }
  /// Takes back the latest add_record(). It cannot be called twice in a row.
  void remove_last_record() {
    bytes_.truncate(std::exchange(part_start_, previous_part_start_));
    --header_.count;
  }
  /// What Parts can read, also of a frame that is not sealed.
  std::string_view payload();

  void seal();
  /// The bytes to write.
  std::string_view stamp(uint64_t first_index, Instant time);

  [[nodiscard]] uint32_t count() const { return header_.count; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }

 private:
  void end_part() {
    bytes_.overwrite(part_start_, static_cast<uint32_t>(bytes_.size() - part_start_ - kPartHeaderSize));
  }

  FrameHeader header_;
  ByteWriter bytes_;
  size_t part_start_ = kFrameHeaderSize;
  size_t previous_part_start_ = 0;
};

/// Steps through a payload without checking it: the head, and then each record.
class Parts {
 public:
  explicit Parts(std::string_view payload) : in_(payload) {}

  [[nodiscard]] bool at_end() const { return in_.at_end(); }
  ByteReader next() { return ByteReader(in_.raw(static_cast<uint32_t>(in_.fixed<uint64_t>()))); }

 private:
  ByteReader in_;
};

/// The size of the part that `bytes` start with, its header included; 0 if they start with no intact one.
size_t size_of_intact_part(std::string_view bytes);

}  // namespace lagline
