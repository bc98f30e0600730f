#include "formats/block_writer.h"

#include <lz4.h>

#include <algorithm>
#include <cmath>

#include "formats/block.h"
#include "formats/key_table.h"
#include "formats/known_texts.h"
#include "formats/packed.h"

namespace lagline {
namespace {

constexpr size_t kFewestRecordsForShapes = 4;
// A smaller column compresses better among the others, and costs a reader little.
constexpr size_t kSmallestColumnOnItsOwn = 1024;
constexpr size_t kShapeSlots = 2048;
constexpr size_t kMaxBytesKept = 1 << 20;
// Against the default of 1, prose takes a tenth more room and a quarter less time.
constexpr int kAcceleration = 4;

struct Shape;

struct Column {
  ByteWriter bytes;
  KnownTexts* known_texts = nullptr;  // only while it pays
  bool has_had_text = false;
  const Shape* last_shape = nullptr;  // of its latest object
  KeyTable::Id key = KeyTable::kRecord;
};

struct Member {
  std::string_view key;
  Column* column;
};

struct Shape {
  KeyTable::Id owner;
  std::span<const Member> members;
  uint32_t number;
  uint64_t packed_size;  // of such an object, less its values

  [[nodiscard, gnu::always_inline]] bool fits(std::span<const Field> fields) const {
    if (fields.size() != members.size()) return false;
    for (size_t i = 0; i < fields.size(); ++i) {
      // The records of a batch mostly share the very bytes of their keys.
      const std::string_view key = members[i].key;
      const bool is_shared = fields[i].key.data() == key.data() && fields[i].key.size() == key.size();
      if (!is_shared && !equal_short(fields[i].key, key)) return false;
    }
    return true;
  }
};

size_t largest_section(size_t size, bool is_compressed) {
  return kLongestVarint + sizeof(uint32_t) + size + (is_compressed ? size / 255 + 16 : 0);
}

void write_section(ByteWriter& out, std::string_view bytes, bool is_compressed) {
  if (!is_compressed || bytes.size() > LZ4_MAX_INPUT_SIZE) {
    out.varint(2 * bytes.size());
    return out.raw(bytes);
  }
  out.varint(2 * bytes.size() + 1);
  const auto size = static_cast<int>(bytes.size());
  char* const start = out.room(sizeof(int32_t) + LZ4_compressBound(size));
  const int32_t stored =
      LZ4_compress_fast(bytes.data(), start + sizeof stored, size, LZ4_compressBound(size), kAcceleration);
  std::memcpy(start, &stored, sizeof stored);
  out.keep_until(start + sizeof stored + stored);
}

/// Returns how many bytes it took.
size_t write_packed(ByteWriter& out, const Value& value) {
  const size_t before = out.size();
  pack(out, value);
  return out.size() - before;
}

}  // namespace

/// A block's keys, shapes and columns.
class BlockWriter::Columns {
 public:
  static Columns& of_this_thread() {
    thread_local Columns columns;
    return columns;
  }

  Columns() : columns_(KeyTable::kCapacity) {
    for (size_t id = 0; id < columns_.size(); ++id) columns_[id].key = static_cast<KeyTable::Id>(id);
  }

  ByteWriter& contexts() { return contexts_; }

  /// Returns the packed size of `data`.
  size_t write_data(const Value& data, bool uses_shapes) {
    Column& column = columns_[KeyTable::kRecord];
    return uses_shapes && data.is_object() ? write_object(column, data, 0) : write_packed(column.bytes, data);
  }

  /// `head` has the count and the trails already.
  void finish(ByteWriter& out, size_t largest_plain) {
    write_tables();
    size_t size = head.size();
    size_t large_columns = 0;
    for_each_column([&](const ByteWriter& column) {
      const bool is_large = column.size() >= kSmallestColumnOnItsOwn;
      head.varint(is_large ? 0 : column.size() + 1);
      if (!is_large) head.raw(column.view());
      size += column.size() + 2;
      large_columns += is_large ? 1 : 0;
    });
    const bool is_compressed = size > largest_plain;
    out.reserve(out.size() + largest_section(size, is_compressed) + large_columns * largest_section(0, true));
    write_section(out, head.view(), is_compressed);
    for_each_column([&](const ByteWriter& column) {
      if (column.size() >= kSmallestColumnOnItsOwn) write_section(out, column.view(), is_compressed);
    });
  }

  void clear() {
    if (!shapes_.empty()) shape_slots_.fill(nullptr);
    shapes_.clear();
    arena_.clear();
    columns_used_ = std::max(columns_used_, keys_.keys().size());
    keys_.clear();
    size_t kept = 0;
    const auto empty = [&](ByteWriter& bytes) {
      if (kept + bytes.capacity() > kMaxBytesKept) bytes = {};
      kept += bytes.capacity();
      bytes.clear();
    };
    empty(head);
    empty(contexts_);
    for (Column& column : std::span(columns_).first(columns_used_)) {
      empty(column.bytes);
      column = {.bytes = std::move(column.bytes), .key = column.key};
    }
  }

  ByteWriter head;

 private:
  /// Each of these returns the value's packed size.
  size_t write_object(Column& column, const Value& object, int depth) {
    const std::span<const Field> fields = object.fields();
    const Shape* shape = column.last_shape;
    if (shape == nullptr || !shape->fits(fields)) shape = depth < block::kDeepestShape ? find(column, fields) : nullptr;
    if (shape == nullptr) return write_packed(column.bytes, object);
    column.last_shape = shape;
    write_number(column.bytes, block::kShapedObject, shape->number);
    size_t size = shape->packed_size;
    const Member* member = shape->members.data();
    for (const Field& field : fields) size += write_member(*member++->column, field.value, depth + 1);
    return size;
  }

  [[gnu::always_inline]] size_t write_member(Column& column, const Value& value, int depth) {
    ByteWriter& out = column.bytes;
    if (value.is_text() && value.as_text().size() <= block::kLongestShortText) {
      const std::string_view text = value.as_text();
      write_short_text(column, text);
      return 2 + text.size();
    }
    if (value.is_integer()) {
      return write_number(out, static_cast<uint8_t>(PackedKind::Integer), zigzag(value.as_integer()));
    }
    if (value.is_real()) {
      write_real(out, value.as_real());
      return 1 + sizeof(double);
    }
    return value.is_object() ? write_object(column, value, depth) : write_packed(out, value);
  }

  [[gnu::always_inline]] void write_short_text(Column& column, std::string_view text) {
    char* const at = column.bytes.room(1 + block::kLongestShortText);
    if (!column.has_had_text) [[unlikely]] {
      column.has_had_text = true;
      column.known_texts = std::construct_at(arena_.allocate<KnownTexts>(1));
    }
    if (KnownTexts* known = column.known_texts) {
      if (const uint8_t place = known->find_or_add(text); place != KnownTexts::kNew) {
        column.bytes.keep_until(at + 1);
        *at = static_cast<char>(block::kKnownText + place);
        return;
      }
      if (known->is_futile()) column.known_texts = nullptr;
    }
    column.bytes.keep_until(at + 1 + text.size());
    *at = static_cast<char>(block::kShortText + text.size());
    copy_short(at + 1, text);
  }

  [[gnu::always_inline]] static void write_real(ByteWriter& out, double number) {
    const auto thousandths =
        std::fabs(number) < 1e12 ? static_cast<int64_t>(number * 1000 + std::copysign(0.5, number)) : 0;
    if (std::bit_cast<uint64_t>(static_cast<double>(thousandths) / 1000) == std::bit_cast<uint64_t>(number)) {
      write_number(out, block::kThousandths, zigzag(thousandths));
    } else {
      out.fixed(static_cast<uint8_t>(PackedKind::Real));
      out.fixed(number);
    }
  }

  [[gnu::always_inline]] static size_t write_number(ByteWriter& out, uint8_t lead, uint64_t number) {
    char* const at = out.room(1 + kLongestVarint);
    *at = static_cast<char>(lead);
    const char* const end = put_varint(at + 1, number);
    out.keep_until(end);
    return end - at;
  }

  /// Adds the shape if it is new. Null if there is no room for it.
  [[gnu::noinline]] const Shape* find(const Column& owner, std::span<const Field> fields) {
    constexpr size_t kMaxProbes = 16;
    std::array<KeyTable::Id, 256> ids;
    if (fields.size() > ids.size()) return nullptr;
    uint64_t hash = owner.key;
    for (size_t i = 0; i < fields.size(); ++i) {
      ids[i] = id_of(owner.key, fields[i].key);
      if (ids[i] == KeyTable::kNoRoom) return nullptr;
      hash = scramble(hash) + ids[i];
    }
    const std::span<const KeyTable::Id> wanted(ids.data(), fields.size());
    const auto key_of = [](const Member& member) { return member.column->key; };
    for (size_t slot = slot_among<kShapeSlots>(hash), end = slot + kMaxProbes; slot != end; ++slot) {
      const Shape*& shape = shape_slots_[slot % kShapeSlots];
      if (shape == nullptr) return shape = add_shape(owner.key, wanted);
      if (shape->owner == owner.key && std::ranges::equal(shape->members, wanted, {}, key_of)) return shape;
    }
    return nullptr;
  }

  [[gnu::always_inline]] KeyTable::Id id_of(KeyTable::Id parent, std::string_view name) {
    KeyTable::Id& id = by_address_[slot_among<KeyTable::kCapacity>(name.data())];
    if (id != KeyTable::kRecord && id < keys_.keys().size()) {
      const KeyTable::Key& key = keys_.keys()[id];
      if (key.name.data() == name.data() && key.name.size() == name.size() && key.parent == parent) return id;
    }
    return id = keys_.find_or_add(parent, name);
  }

  const Shape* add_shape(KeyTable::Id owner, std::span<const KeyTable::Id> ids) {
    const std::span members(arena_.allocate<Member>(ids.size()), ids.size());
    uint64_t packed_size = 1 + sizeof(uint32_t) + varint_size(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      const std::string_view key = keys_.keys()[ids[i]].name;
      std::construct_at(&members[i], Member{key, &columns_[ids[i]]});
      packed_size += varint_size(key.size()) + key.size();
    }
    const Shape shape{owner, members, static_cast<uint32_t>(shapes_.size()), packed_size};
    return shapes_.emplace_back(std::construct_at(arena_.allocate<Shape>(1), shape));
  }

  void write_tables() {
    head.varint(keys_.keys().size() - 1);
    for (const KeyTable::Key& key : std::span(keys_.keys()).subspan(1)) {
      head.varint(key.parent);
      head.text(key.name);
    }
    head.varint(shapes_.size());
    for (const Shape* shape : shapes_) {
      head.varint(shape->owner);
      head.varint(shape->members.size());
      for (const Member& member : shape->members) head.varint(member.column->key);
    }
  }

  template <class Visit>
  void for_each_column(Visit visit) const {
    visit(contexts_);
    for (const Column& column : std::span(columns_).first(keys_.keys().size())) visit(column.bytes);
  }

  KeyTable keys_;
  std::array<KeyTable::Id, KeyTable::kCapacity> by_address_{};  // guesses, which may be from earlier blocks
  ByteWriter contexts_;
  std::vector<Column> columns_;  // by key; it never grows, since shapes point into it
  size_t columns_used_ = 0;      // by any block so far
  Arena arena_;
  std::vector<const Shape*> shapes_;
  std::array<const Shape*, kShapeSlots> shape_slots_{};
};

BlockWriter::BlockWriter(size_t expected_records, TrailWriter trails)
    : columns_(Columns::of_this_thread()),
      trails_(std::move(trails)),
      uses_shapes_(expected_records >= kFewestRecordsForShapes),
      previous_time_(trails_.first_read()) {}

BlockWriter::~BlockWriter() { columns_.clear(); }

ByteWriter& BlockWriter::add(const Value& data, Instant time, uint64_t trail_reference, const Value* metadata) {
  ++count_;
  packed_size_ += columns_.write_data(data, uses_shapes_);
  // The difference of two times may not fit, but in two's complement the original time is still recovered exactly.
  const auto step = static_cast<uint64_t>(epoch_nanos(time)) - static_cast<uint64_t>(epoch_nanos(previous_time_));
  previous_time_ = time;
  ByteWriter& out = columns_.contexts();
  char* const at = put_varint(out.room(2 * kLongestVarint), zigzag(static_cast<int64_t>(step)));
  out.keep_until(put_varint(at, 2 * trail_reference + (metadata != nullptr ? 1 : 0)));
  if (metadata != nullptr) packed_size_ += write_packed(out, *metadata);
  return out;
}

void BlockWriter::finish(ByteWriter& out, size_t largest_plain) {
  columns_.head.varint(count_);
  trails_.write_table(columns_.head);
  columns_.finish(out, largest_plain);
}

}  // namespace lagline
