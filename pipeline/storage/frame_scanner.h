#pragma once

#include <optional>
#include <vector>

#include "formats/arena.h"
#include "pipeline/storage/damage.h"
#include "pipeline/storage/frame.h"

namespace lagline {

struct StoredFrame {
  FrameHeader header;
  std::string_view payload;  // the head, and the records that are intact
  uint32_t lost = 0;         // the other records
};

/// Reads the frames of one file, and notes the damage that it meets.
///
/// One wrong byte in a header, or in a part of up to 1 KiB, is put right. Other damage costs the records that it
/// touches, or the whole frame if it touches the header or the head.
class FrameScanner {
 public:
  FrameScanner(std::unique_ptr<File> file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  /// The first frame at or after `offset` that ends by `limit`; `offset` moves past it, or to `limit` if there is
  /// none. The payload lies in `arena`. Without an arena, it is neither read nor checked.
  std::optional<StoredFrame> next(uint64_t& offset, uint64_t limit, Arena* arena, std::vector<Damage>& damage);

 private:
  std::optional<FrameHeader> expected_header(uint64_t offset, uint64_t limit, std::vector<Damage>& damage);
  size_t size_to_read(const FrameHeader& header, uint64_t offset);
  uint64_t find_header(uint64_t from, uint64_t limit);
  std::optional<StoredFrame> salvage(const FrameHeader& header, std::span<char> payload, uint64_t offset,
                                     std::vector<Damage>& damage) const;

  std::unique_ptr<File> file_;
  std::string path_;
};

}  // namespace lagline
