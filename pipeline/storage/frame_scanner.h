#pragma once

#include <optional>
#include <vector>

#include "formats/arena.h"
#include "pipeline/storage/damage.h"
#include "pipeline/storage/frame_run.h"

namespace lagline {

struct StoredFrame {
  FrameHeader header;
  std::string_view payload;
  uint64_t size = 0;  // in its file
  bool is_intact = true;
};

/// Reads the frames of one file, and reports any damage that it finds. Damage costs the frames that it touches, and the
/// rest of their run.
class FrameScanner {
 public:
  enum class BadPayloads {
    Skipped,
    Returned,  // as far as they are in the file, and not reported
  };

  FrameScanner(std::unique_ptr<File> file, std::string path, BadPayloads bad_payloads = BadPayloads::Skipped)
      : file_(std::move(file)), path_(std::move(path)), bad_payloads_(bad_payloads) {}

  /// Returns the first frame at or after `offset` that ends by `limit`. Moves `offset` past it, or to `limit` if there
  /// is none. The payload is stored in `arena`. Without an arena, the payload is empty and unchecked, except that a
  /// continuation's lasts until the next call.
  std::optional<StoredFrame> next(uint64_t& offset, uint64_t limit, Arena* arena, std::vector<Damage>& damage);

 private:
  StoredFrame read_payload(const FrameHeader& header, uint64_t offset, Arena* arena);
  std::optional<StoredFrame> read_continuation(const Continuation& next, uint64_t offset, Arena* arena);
  uint64_t find_header(uint64_t from, uint64_t limit);

  std::unique_ptr<File> file_;
  std::string path_;
  BadPayloads bad_payloads_;
  FrameRunReader run_;
};

}  // namespace lagline
