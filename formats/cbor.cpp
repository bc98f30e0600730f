#include "formats/cbor.h"

#include <cbor.h>

#include <array>
#include <optional>
#include <vector>

#include "formats/text.h"
#include "formats/value_limit.h"

namespace lagline {
namespace {

/// What one step of libcbor's streaming decoder finds. Its tree decoder is no use here: it allocates whatever size an
/// array claims.
struct CborToken {
  enum class Kind { Scalar, Array, Map, StringInPieces, Tag, Break };

  Kind kind = Kind::Scalar;
  Value scalar;
  std::optional<uint64_t> length;  // of an array or a map; without one, a Break ends it
};

cbor_callbacks make_cbor_callbacks() {
  using Kind = CborToken::Kind;
  static constexpr auto found = [](void* token, const CborToken& what) { *static_cast<CborToken*>(token) = what; };
  static constexpr auto whole = [](uint64_t number, bool is_negative) {
    if (number > INT64_MAX) return Value::real((is_negative ? -1 : 1) * static_cast<double>(number));
    return Value::integer(static_cast<int64_t>(is_negative ? ~number : number));
  };
  const auto positive = [](void* token, auto number) { found(token, {.scalar = whole(number, false)}); };
  const auto negative = [](void* token, auto number) { found(token, {.scalar = whole(number, true)}); };
  const auto real = [](void* token, auto number) { found(token, {.scalar = Value::real(number)}); };
  const auto string = [](void* token, cbor_data start, auto size) {
    found(token, {.scalar = Value::text({reinterpret_cast<const char*>(start), size})});
  };

  cbor_callbacks on = cbor_empty_callbacks;  // so null and undefined leave the token null
  on.uint8 = positive;
  on.uint16 = positive;
  on.uint32 = positive;
  on.uint64 = positive;
  on.negint8 = negative;
  on.negint16 = negative;
  on.negint32 = negative;
  on.negint64 = negative;
  on.float2 = on.float4 = real;
  on.float8 = real;
  on.boolean = [](void* token, bool value) { found(token, {.scalar = Value::boolean(value)}); };
  on.string = on.byte_string = string;
  on.string_start = on.byte_string_start = [](void* token) { found(token, {Kind::StringInPieces}); };
  on.array_start = [](void* token, auto length) { found(token, {Kind::Array, {}, length}); };
  on.map_start = [](void* token, auto length) { found(token, {Kind::Map, {}, length}); };
  on.indef_array_start = [](void* token) { found(token, {Kind::Array}); };
  on.indef_map_start = [](void* token) { found(token, {Kind::Map}); };
  on.tag = [](void* token, uint64_t) { found(token, {Kind::Tag}); };
  on.indef_break = [](void* token) { found(token, {Kind::Break}); };
  return on;
}

/// It throws Failure.
class CborReader {
 public:
  CborReader(std::string_view bytes, Arena& arena) : rest_(bytes), arena_(arena) {}

  Value read_all() {
    const Value value = read_item(next(), 0);
    if (!rest_.empty()) throw Failure{"more follows its end"};
    return value;
  }

 private:
  using Kind = CborToken::Kind;

  CborToken next() {
    static const cbor_callbacks callbacks = make_cbor_callbacks();
    constexpr Failure kCutShort{"it is cut short"};
    for (;;) {
      if (rest_.empty()) throw Failure(kCutShort);
      CborToken token;
      const cbor_decoder_result result =
          cbor_stream_decode(reinterpret_cast<cbor_data>(rest_.data()), rest_.size(), &callbacks, &token);
      if (result.status == CBOR_DECODER_NEDATA) throw Failure(kCutShort);
      if (result.status != CBOR_DECODER_FINISHED) throw Failure{"it has a reserved byte"};
      rest_.remove_prefix(result.read);
      if (token.kind != Kind::Tag) return token;
    }
  }

  /// The start of the next of a container's parts, or nothing after the last.
  std::optional<CborToken> next_in(const CborToken& container, size_t parts_read) {
    if (container.length == parts_read) return std::nullopt;
    const CborToken token = next();
    return token.kind == Kind::Break && !container.length ? std::nullopt : std::optional(token);
  }

  Value read_item(const CborToken& token, int depth) {
    if (++value_count_ > kMaxValues) throw Failure(kTooManyValues);
    if (token.kind == Kind::Scalar) return token.scalar;
    if (token.kind == Kind::StringInPieces) return read_pieces(token);
    if (token.kind == Kind::Break) throw Failure{"a break stands where a value must"};
    if (depth == kMaxNesting) throw Failure{"it is nested too deeply"};
    return token.kind == Kind::Array ? read_array(token, depth + 1) : read_map(token, depth + 1);
  }

  Value read_pieces(const CborToken& string) {
    std::string text;
    while (const std::optional<CborToken> piece = next_in(string, 0)) {
      if (!piece->scalar.is_text()) throw Failure{"a piece of a string is no string"};
      text += piece->scalar.as_text();
    }
    return Value::text(arena_.copy(text));
  }

  Value read_array(const CborToken& array, int depth) {
    std::vector<Value> items;
    while (const std::optional<CborToken> item = next_in(array, items.size())) items.push_back(read_item(*item, depth));
    return Value::array(arena_.copy<Value>(items));
  }

  Value read_map(const CborToken& map, int depth) {
    std::vector<Field> fields;
    while (const std::optional<CborToken> start = next_in(map, fields.size())) {
      const Value key = read_item(*start, depth);
      if (!key.is_text()) throw Failure{"a key is no string"};
      fields.push_back({key.as_text(), read_item(next(), depth)});
    }
    return Value::object(arena_.copy<Field>(fields));
  }

  std::string_view rest_;
  Arena& arena_;
  size_t value_count_ = 0;
};

class CborWriter {
 public:
  explicit CborWriter(std::string_view bytes_key) : bytes_key_(bytes_key) {}

  void write(const Value& value) {
    constexpr uint64_t kTimeTag = 1;
    switch (value.kind()) {
      case Value::Kind::Null: return put(cbor_encode_null);
      case Value::Kind::Bool: return put(cbor_encode_bool, value.as_bool());
      case Value::Kind::Integer: return write_integer(value.as_integer());
      case Value::Kind::Real: return put(cbor_encode_double, value.as_real());
      case Value::Kind::Numeral: return put(cbor_encode_double, parse_real(value.as_text()).value_or(0));
      case Value::Kind::Time: put(cbor_encode_tag, kTimeTag); return write_integer(epoch_millis(value.as_time()));
      case Value::Kind::Text: return write_text(value.as_text());
      case Value::Kind::Array: return write_items(value.items());
      case Value::Kind::Object: return write_fields(value.fields());
    }
  }

  std::string out;

 private:
  template <class Encode, class... Argument>
  void put(Encode encode, Argument... argument) {
    std::array<unsigned char, 9> head{};
    out.append(reinterpret_cast<const char*>(head.data()), encode(argument..., head.data(), head.size()));
  }

  void write_integer(int64_t number) {
    put(number < 0 ? cbor_encode_negint : cbor_encode_uint, static_cast<uint64_t>(number < 0 ? ~number : number));
  }

  void write_text(std::string_view text) {
    const std::string valid = valid_utf8(text);
    put(cbor_encode_string_start, valid.size());
    out += valid;
  }

  void write_items(std::span<const Value> items) {
    put(cbor_encode_array_start, items.size());
    for (const Value& item : items) write(item);
  }

  void write_fields(std::span<const Field> fields) {
    put(cbor_encode_map_start, fields.size());
    for (const auto& [key, value] : fields) {
      write_text(key);
      if (key == bytes_key_ && value.is_text()) {
        put(cbor_encode_bytestring_start, value.as_text().size());
        out += value.as_text();
      } else {
        write(value);
      }
    }
  }

  std::string_view bytes_key_;
};

}  // namespace

Result<Value> read_cbor(std::string_view bytes, Arena& arena) {
  try {
    return CborReader(bytes, arena).read_all();
  } catch (const Failure& failure) {
    return failure;
  }
}

std::string to_cbor(const Value& value, std::string_view bytes_key) {
  CborWriter writer(bytes_key);
  writer.write(value);
  return std::move(writer.out);
}

}  // namespace lagline
