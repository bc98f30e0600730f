#pragma once

#include <variant>

#include "pipeline/buffer/chunk.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/schema/schema.h"

namespace lagline::s3 {

/// The options that name objects. A chunk has a series of keys, which differ in their index.
class KeyFormat {
 public:
  /// A chunk's key, cut at each place where the index goes.
  using Pattern = std::vector<std::string>;

  static void describe(Schema<KeyFormat>& s);
  void configure(const Setup& setup, std::string_view extension);
  void use_chunk_keys(const ChunkKeys& keys);

  [[nodiscard]] Pattern pattern_for(const Chunk& chunk, Instant now) const;
  [[nodiscard]] std::string key(const Pattern& pattern, uint64_t index) const;

  /// The format, with its path.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool checks_objects() const { return check_object_; }
  /// True if no two chunks, on any host, get the same key.
  [[nodiscard]] bool is_unique() const { return is_unique_; }
  /// True if every chunk of a pattern is meant to replace the last.
  [[nodiscard]] bool overwrites() const { return overwrite_ && !has_index_; }

 private:
  enum class Variable { Index, TimeOfUpload, HexRandom, Uuid };

  /// Calls `text` and `variable` for the pieces of the format in turn, the latter with the name within %{}.
  void for_each_piece(const std::function<void(std::string_view)>& text,
                      const std::function<void(std::string_view)>& variable) const;
  [[nodiscard]] std::string index_text(uint64_t index) const;

  std::string path_;
  std::string format_;
  std::optional<std::string> time_slice_format_;
  std::string index_format_;
  int64_t hex_random_length_ = 0;
  bool check_object_ = true;
  bool overwrite_ = false;

  Location at_;
  std::string text_;
  std::string extension_;
  bool has_index_ = false;
  bool is_unique_ = false;
  std::vector<std::variant<Placeholders, Variable>> pieces_;
};

}  // namespace lagline::s3
