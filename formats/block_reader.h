#pragma once

#include <functional>

#include "formats/packed.h"
#include "formats/trail.h"

namespace lagline {

/// Reads a block (see block.h). What it gives views the block's bytes and `arena`. Its methods throw Error.
///
/// The records' data and their contexts are two sequences, which can be read independently.
class BlockReader {
 public:
  /// Only the columns of the selected fields are decompressed. `selection` must outlast the reader.
  BlockReader(std::string_view bytes, const FieldSelection& selection, Arena& arena);

  [[nodiscard]] size_t count() const { return count_; }
  /// Of the whole block, decompressed.
  [[nodiscard]] size_t size() const { return size_; }

  /// An object has the selected fields, and perhaps others.
  Value next_data();
  /// For a block of objects.
  Record next_record();

  /// Sets the time, trail and metadata of a Record or StreamRecord. Returns where to read what the owner added.
  template <class AnyRecord>
  [[gnu::always_inline]] ByteReader& next_context(AnyRecord& record) {
    nanos_ += contexts_.signed_varint();
    record.time = instant_from_nanos(static_cast<int64_t>(nanos_));
    const uint64_t flags = contexts_.varint();
    trails_.apply(flags / 2, record);
    if (flags % 2 != 0) record.metadata = next_metadata();
    return contexts_;
  }

 private:
  struct Column {
    ByteReader values{{}};
    std::string_view key;
    std::string_view* known_texts = nullptr;
    size_t known_count = 0;
    const Column* parent = nullptr;
    int depth = 0;
    bool is_wanted = true;
  };
  struct Shape {
    const Column* owner = nullptr;
    std::span<const std::reference_wrapper<Column>> members;  // those that are wanted
  };

  void read_keys(ByteReader& head);
  void read_shapes(ByteReader& head);
  ByteReader read_column(ByteReader& head, ByteReader& sections, bool is_wanted);
  ByteReader read_section(ByteReader& sections, bool is_wanted);
  const Shape* take_shape(Column& column) const;
  std::span<Field> read_members(const Shape& shape, size_t spare);
  Value read_member(Column& column);
  void note_text(Column& column, std::string_view text);
  const Value* next_metadata();

  const FieldSelection& selection_;
  Arena& arena_;
  size_t count_ = 0;
  size_t size_ = 0;
  TrailReader trails_;
  std::span<Column> columns_;
  std::span<Shape> shapes_;
  ByteReader contexts_{{}};
  uint64_t nanos_ = 0;
};

/// The whole data of a block's records, for the rare case that a reader needs more than the fields that it selected.
/// It lies in the arena, and decodes the block when it is first asked.
class LazyBlock {
 public:
  /// The records are numbered from `first_index`.
  LazyBlock(std::string_view bytes, uint64_t first_index, Arena& arena)
      : bytes_(bytes), first_index_(first_index), arena_(arena) {}

  /// Null if the block cannot be decoded.
  const Value* find(uint64_t index);

 private:
  std::string_view bytes_;  // empty once it is decoded
  uint64_t first_index_;
  Arena& arena_;
  std::span<const Value> data_;
};

}  // namespace lagline
