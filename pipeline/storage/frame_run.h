#pragma once

// At a few records a second each commit makes a tiny frame, which would hardly compress and be mostly header. So small
// frames form a run. Its first is an ordinary frame, and the others are compressed against all that precedes them in
// it:
//
//   continuation = 0xF8, varint distance back to the run's first frame, varint count, varint time in ns since the frame
//                  before, varint size, an LZ4 block of that size, low half of the XXH3 of all this (4)
//
// A run is about as large as one block of a busy log, and like that, it is what damage can cost.

#include <memory>

#include "pipeline/storage/frame.h"

namespace lagline {

constexpr size_t kLargestPayloadInRun = 4096;
/// For BlockWriter::finish(). It leaves room for what precedes a block in its payload.
constexpr size_t kLargestPlainBlock = 3072;

class FrameRunWriter {
 public:
  FrameRunWriter();
  ~FrameRunWriter();

  /// The bytes to write for `frame`, which starts at `offset`, right after the one before.
  std::string_view encode(Frame& frame, uint64_t offset, uint64_t first_index, Instant time);
  /// The next frame will not depend on the earlier ones.
  void end_run();

 private:
  struct Run;

  std::unique_ptr<Run> run_;
};

struct Continuation {
  uint64_t back = 0;
  uint32_t count = 0;
  Duration elapsed{};
  size_t header_size = 0;
  size_t size = 0;  // of all of it

  /// Nothing unless `bytes` start like one. It is not checked yet.
  static std::optional<Continuation> decode(std::string_view bytes);
};

/// Decodes a run from its start.
class FrameRunReader {
 public:
  /// Where decoding must start for the continuation at `offset` of the run at `run_start`.
  uint64_t resume(uint64_t run_start, uint64_t offset);
  /// Decodes the frames in `bytes`, which start there. False if any is damaged.
  bool decode(std::string_view bytes);

  // Of the last frame that was decoded.
  [[nodiscard]] const FrameHeader& header() const { return header_; }
  [[nodiscard]] std::string_view payload() const {
    return history_.view().substr(history_.size() - header_.payload_size);
  }

 private:
  size_t decode_first(std::string_view bytes);
  size_t decode_next(std::string_view bytes);

  uint64_t start_ = 0;
  uint64_t end_ = 0;
  FrameHeader header_;
  ByteWriter history_;
};

}  // namespace lagline
