#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>

#include "formats/decompressor.h"

namespace lagline::tail {

/// The length of a file's content, after any decompression.
struct ContentSize {
  static constexpr uint64_t kUnknown = UINT64_MAX;

  uint64_t size = kUnknown;   // for a compressed file, known only after reading to its end
  bool is_complete = false;   // it is compressed, and its format's end marker was read
  std::string_view damage{};  // why a compressed file cannot be read past `size`
};

/// Reads a compressed file's content at any offset, even while the file is still being written.
///
/// Reading forward is cheap, and so is going back by one chunk. Going back further uses a second cursor, which starts
/// at 0 and stays behind the first. So scanning long records and then reading them again still takes linear time.
class CompressedContent {
 public:
  /// Reads the file's compressed bytes, in the same way as OpenFile::read().
  using ReadStored = std::function<std::string_view(uint64_t offset, std::span<char> into)>;

  CompressedContent(Compression format, ReadStored read_stored)
      : format_(format), read_stored_(std::move(read_stored)) {}

  /// Fills `into` unless the content ends first, and returns the part that it filled.
  std::string_view read(uint64_t offset, std::span<char> into);
  /// What is known so far about the content's size, given that the file now has `stored_size` bytes.
  [[nodiscard]] ContentSize extent(uint64_t stored_size) const;
  /// The approximate offset in the compressed file that corresponds to `offset` in the content.
  [[nodiscard]] uint64_t stored_offset(uint64_t offset) const;
  void free_buffers() { cursors_.clear(); }

 private:
  struct Cursor {
    std::unique_ptr<Decompressor> decompressor;
    std::string input;
    std::string_view unused_input;
    uint64_t stored_end = 0;  // of the input
    std::string recent;       // the content from `start` on
    uint64_t start = 0;
    std::string_view damage;

    [[nodiscard]] uint64_t end() const { return start + recent.size(); }
  };

  Cursor& cursor_for(uint64_t offset);
  bool advance(Cursor& cursor);
  size_t decompress(Cursor& cursor, std::span<char> out);

  Compression format_;
  ReadStored read_stored_;
  std::list<Cursor> cursors_;
  std::string head_;  // every turn checks the first line
  ContentSize extent_;
  uint64_t stored_size_at_end_ = 0;
  // The furthest offsets reached.
  uint64_t reached_ = 0;
  uint64_t stored_reached_ = 0;
};

}  // namespace lagline::tail
