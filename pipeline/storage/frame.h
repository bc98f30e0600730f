#pragma once

// Every stored file is a preamble and a run of frames. Framing knows nothing of what a payload holds.
//
//   preamble = "lagline\n", format version (4), zero (4)
//   frame    = magic (4), payload size (4), first index (8), count (4), time in ns (8), payload's XXH3 (8),
//              low half of the XXH3 of those 36 bytes (4), payload
//
// Sizes are in bytes and numbers are little-endian.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/arena.h"
#include "formats/bytes.h"
#include "formats/time/instant.h"
#include "pipeline/storage/disk.h"

namespace lagline {

constexpr uint32_t kFormatVersion = 1;
constexpr size_t kPreambleSize = 16;
constexpr size_t kFrameHeaderSize = 40;

void write_preamble(File& file);
/// Throws Error if a later lagline wrote the file. A damaged preamble passes, since frames have their own checks.
void check_preamble(File& file, std::string_view path);

/// XXH3, 64 bits. Its values are stored, so it never changes.
uint64_t checksum(std::string_view bytes);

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

  /// Where to append the payload.
  ByteWriter& payload() { return bytes_; }
  void seal(size_t record_count);
  /// The bytes to write.
  std::string_view stamp(uint64_t first_index, Instant time);

  [[nodiscard]] uint32_t count() const { return header_.count; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }

 private:
  FrameHeader header_;
  ByteWriter bytes_;
};

struct StoredFrame {
  FrameHeader header;
  std::string_view payload;
};

/// Bytes that a reader had to step over.
struct Damage {
  std::string path;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::string_view reason;

  [[nodiscard]] std::string to_string() const;
};

/// Reads the frames of one file. It steps over damage to the next intact frame, and notes what it skipped.
class FrameScanner {
 public:
  FrameScanner(std::unique_ptr<File> file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  /// The first intact frame at or after `offset` that ends by `limit`; `offset` moves past it, or to `limit` if
  /// there is none. The payload lies in `arena`. Without an arena, it is neither read nor checked.
  std::optional<StoredFrame> next(uint64_t& offset, uint64_t limit, Arena* arena, std::vector<Damage>& damage);

 private:
  std::optional<FrameHeader> header_at(uint64_t offset, uint64_t limit);
  uint64_t find_header(uint64_t from, uint64_t limit);

  std::unique_ptr<File> file_;
  std::string path_;
};

}  // namespace lagline
