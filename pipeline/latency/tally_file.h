#pragma once

#include "formats/bytes.h"
#include "pipeline/latency/window_tally.h"
#include "pipeline/os/descriptor.h"

namespace lagline {

/// One group's tally of one window.
struct GroupWindow {
  size_t group = 0;
  int64_t start_ms = 0;
  WindowTally tally;
};

/// Holds tallies outside memory, in a temporary file without a name. A few stay in its buffer, and need no file.
/// Everything here throws Error.
class TallyFile {
 public:
  void append(size_t group, int64_t start_ms, const WindowTally& tally);
  /// Where the next one will start.
  [[nodiscard]] uint64_t end() const { return written_ + buffer_.size(); }

  /// Reads those between two values of end(), in order.
  class Cursor {
   public:
    /// `empty` has their stamps and limits.
    Cursor(const TallyFile& file, uint64_t start, uint64_t end, const WindowTally& empty)
        : file_(&file), next_(start), end_(end), empty_(&empty) {}

    std::optional<GroupWindow> next();

   private:
    std::string_view take(size_t size);

    const TallyFile* file_;
    uint64_t next_;  // to be read into `ahead_`
    uint64_t end_;
    const WindowTally* empty_;
    std::string ahead_;
    size_t taken_ = 0;
  };

 private:
  void read(uint64_t offset, std::span<char> out) const;

  Descriptor file_;
  uint64_t written_ = 0;
  ByteWriter buffer_;
};

}  // namespace lagline
