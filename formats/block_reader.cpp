#include "formats/block_reader.h"

#include <lz4.h>

#include "formats/block.h"
#include "formats/error.h"

namespace lagline {
namespace {

template <class T>
std::span<T> make_array(size_t count, Arena& arena) {
  T* const start = arena.allocate<T>(count);
  std::uninitialized_value_construct_n(start, count);
  return {start, count};
}

template <class T>
[[gnu::always_inline]] inline T& checked_at(std::span<T> items, uint64_t index) {
  if (index >= items.size()) ByteReader::malformed();
  return items[index];
}

}  // namespace

BlockReader::BlockReader(std::string_view bytes, const FieldSelection& selection, Arena& arena)
    : selection_(selection), arena_(arena) {
  ByteReader sections(bytes);
  ByteReader head = read_section(sections, true);
  count_ = head.varint();
  trails_ = TrailReader(head, arena);
  nanos_ = epoch_nanos(trails_.first_read());
  read_keys(head);
  read_shapes(head);
  contexts_ = read_column(head, sections, true);
  for (Column& column : columns_) column.values = read_column(head, sections, column.is_wanted);
  if (count_ > contexts_.rest().size()) ByteReader::malformed();
}

void BlockReader::read_keys(ByteReader& head) {
  columns_ = make_array<Column>(head.count() + 1, arena_);
  for (size_t id = 1; id < columns_.size(); ++id) {
    const Column& parent = checked_at(columns_.first(id), head.varint());
    if (parent.depth == block::kDeepestShape) ByteReader::malformed();
    const std::string_view key = head.text();
    const bool is_selected =
        parent.depth > 0 || selection_.is_all() || selection_.match(key) != FieldSelection::Match::None;
    columns_[id] = {
        .key = key, .parent = &parent, .depth = parent.depth + 1, .is_wanted = parent.is_wanted && is_selected};
  }
}

void BlockReader::read_shapes(ByteReader& head) {
  shapes_ = make_array<Shape>(head.count(), arena_);
  for (Shape& shape : shapes_) {
    const Column& owner = checked_at(columns_, head.varint());
    size_t left = head.count();
    auto* const members = arena_.allocate<std::reference_wrapper<Column>>(owner.is_wanted ? left : 0);
    size_t wanted = 0;
    for (; left > 0; --left) {
      Column& member = checked_at(columns_, head.varint());
      if (member.parent != &owner) ByteReader::malformed();
      if (member.is_wanted) std::construct_at(members + wanted++, member);
    }
    shape = {&owner, {members, wanted}};
  }
}

ByteReader BlockReader::read_column(ByteReader& head, ByteReader& sections, bool is_wanted) {
  const uint64_t size_plus_one = head.varint();
  return size_plus_one > 0 ? ByteReader(head.raw(size_plus_one - 1)) : read_section(sections, is_wanted);
}

ByteReader BlockReader::read_section(ByteReader& sections, bool is_wanted) {
  constexpr uint64_t kBestRatio = 255;  // of LZ4's format
  const uint64_t lead = sections.varint();
  const uint64_t size = lead / 2;
  size_ += size;
  if (lead % 2 == 0) return ByteReader(sections.raw(size));
  const std::string_view stored = sections.raw(sections.fixed<uint32_t>());
  if (size > std::min<uint64_t>(kBestRatio * stored.size(), LZ4_MAX_INPUT_SIZE)) ByteReader::malformed();
  if (!is_wanted) return ByteReader({});
  char* const plain = arena_.allocate<char>(size);
  const auto expected = static_cast<int>(size);
  if (LZ4_decompress_safe(stored.data(), plain, static_cast<int>(stored.size()), expected) != expected) {
    ByteReader::malformed();
  }
  return ByteReader({plain, size});
}

/// Null, with nothing taken, unless the column's next value has a shape.
[[gnu::always_inline]] inline const BlockReader::Shape* BlockReader::take_shape(Column& column) const {
  ByteReader in = column.values;
  if (in.fixed<uint8_t>() != block::kShapedObject) return nullptr;
  const Shape& shape = checked_at(shapes_, in.varint());
  if (shape.owner != &column) ByteReader::malformed();
  column.values = in;
  return &shape;
}

void BlockReader::note_text(Column& column, std::string_view text) {
  if (column.known_count == 0) {
    column.known_texts =
        arena_.allocate<std::string_view>(std::min(block::kMostKnownTexts, column.values.rest().size()));
  }
  std::construct_at(column.known_texts + column.known_count++, text);
}

[[gnu::always_inline]] inline Value BlockReader::read_member(Column& column) {
  // A copy stays in registers.
  ByteReader in = column.values;
  const auto lead = in.fixed<uint8_t>();
  Value value;
  if (lead >= block::kShortText) {
    value = Value::text(in.raw(lead - block::kShortText));
    if (column.known_count < block::kMostKnownTexts) note_text(column, value.as_text());
  } else if (static_cast<size_t>(lead - block::kKnownText) < column.known_count) {
    value = Value::text(column.known_texts[lead - block::kKnownText]);
  } else if (PackedKind{lead} == PackedKind::Integer) {
    value = Value::integer(in.signed_varint());
  } else if (lead == block::kThousandths) {
    value = Value::real(static_cast<double>(in.signed_varint()) / 1000);
  } else {
    const Shape* shape = take_shape(column);
    return shape != nullptr ? Value::object(read_members(*shape, 0)) : unpack(column.values, arena_);
  }
  column.values = in;
  return value;
}

/// The result is followed by room for `spare` more fields.
std::span<Field> BlockReader::read_members(const Shape& shape, size_t spare) {
  auto* const fields = arena_.allocate<Field>(shape.members.size() + spare);
  Field* next = fields;
  for (Column& column : shape.members) std::construct_at(next++, Field{column.key, read_member(column)});
  return {fields, next};
}

Value BlockReader::next_data() {
  const Shape* shape = take_shape(columns_.front());
  if (shape == nullptr) return unpack_selected(columns_.front().values, selection_, arena_);
  return Value::object(read_members(*shape, 0));
}

Record BlockReader::next_record() {
  if (const Shape* shape = take_shape(columns_.front())) {
    const std::span<Field> fields = read_members(*shape, Record::kSpareFields);
    return {arena_, {}, {fields.data(), fields.size() + Record::kSpareFields}, fields.size()};
  }
  const Value data = next_data();
  if (!data.is_object()) ByteReader::malformed();
  return {arena_, {}, data};
}

const Value* BlockReader::next_metadata() {
  const Value* metadata = unpack_metadata(contexts_, arena_);
  if (metadata == nullptr) ByteReader::malformed();
  return metadata;
}

const Value* LazyBlock::find(uint64_t index) {
  if (!bytes_.empty()) {
    try {
      const FieldSelection all = FieldSelection::all();
      BlockReader reader(std::exchange(bytes_, {}), all, arena_);
      const std::span<Value> data = make_array<Value>(reader.count(), arena_);
      for (Value& each : data) each = reader.next_data();
      data_ = data;
    } catch (const Error&) {
      return nullptr;
    }
  }
  return index - first_index_ < data_.size() ? &data_[index - first_index_] : nullptr;
}

}  // namespace lagline
