#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "formats/compressed.h"

namespace lagline {

/// Decompresses a file that is given a piece at a time, in bounded memory. Concatenated streams count as one.
class Decompressor {
 public:
  struct Step {
    size_t made = 0;
    std::string_view fault{};  // why decompression cannot continue
  };

  static std::unique_ptr<Decompressor> make(Compression format);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Consumes bytes from `input`, and writes to the start of `out`. If it does neither, it needs more input. Both must
  /// be smaller than 4 GiB.
  virtual Step run(std::string_view& input, std::span<char> out) = 0;
  /// Whether the input so far is a whole file.
  [[nodiscard]] bool is_complete() const { return is_complete_; }

 protected:
  bool is_complete_ = false;
};

}  // namespace lagline
