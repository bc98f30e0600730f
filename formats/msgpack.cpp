#include "formats/msgpack.h"

#include <array>
#include <charconv>

#include "formats/json_quick.h"

// The header has no C++ guard, and turns bool into a macro unless it is one already.
#define bool bool  // NOLINT
extern "C" {
#include <mpack.h>
}
#undef bool

namespace lagline {
namespace {

using Token = mpack_token_t;

constexpr int kEventTime = 0;
constexpr int kTimestamp = 0xFF;
constexpr Failure kNotMsgpack{"not MessagePack: it has the unused type byte 0xC1"};
constexpr Failure kTooDeep{"MessagePack nested more than 128 levels deep"};

void append_token(std::string& out, const Token& token) {
  std::array<char, MPACK_MAX_TOKEN_LEN> bytes;
  char* end = bytes.data();
  size_t room = bytes.size();
  mpack_tokbuf_t state{};
  mpack_write(&state, &end, &room, &token);
  out.append(bytes.data(), end);
}

uint32_t length_of(size_t size) {
  if (size > UINT32_MAX) fail("MessagePack cannot hold anything of size {}", size);
  return static_cast<uint32_t>(size);
}

void append_big_endian(std::string& out, uint64_t number, int bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

void append_whole_number(std::string& out, int64_t number) {
  if (number >= -32) return append_token(out, mpack_pack_sint(number));
  // libmpack 1.0.5 picks too narrow a form for some negative numbers.
  const int width = number >= INT8_MIN ? 0 : number >= INT16_MIN ? 1 : number >= INT32_MIN ? 2 : 3;
  out += static_cast<char>(0xD0 + width);
  append_big_endian(out, number, 1 << width);
}

// mpack_pack_float() would choose 32 bits where it can, and fluentd always writes 64.
void append_double(std::string& out, double number) {
  Token token = mpack_pack_uint(std::bit_cast<uint64_t>(number));
  token.type = MPACK_TOKEN_FLOAT;
  token.length = sizeof number;
  append_token(out, token);
}

void append_string(std::string& out, std::string_view text) {
  append_token(out, mpack_pack_str(length_of(text.size())));
  out += text;
}

void append_numeral(std::string& out, std::string_view digits) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) return append_string(out, digits);
  append_token(out, mpack_pack_uint(number));
}

void append_time(std::string& out, Moment time) {
  if (time.seconds < 0 || time.seconds > UINT32_MAX) return append_whole_number(out, time.seconds);
  append_token(out, mpack_pack_ext(kEventTime, 8));
  append_big_endian(out, time.seconds, 4);
  append_big_endian(out, time.nanos, 4);
}

/// Takes a type byte and the number after it off `bytes`, and returns libmpack's status.
int take_token(std::string_view& bytes, Token& token) {
  if (bytes.empty()) return MPACK_EOF;
  const char* next = bytes.data();
  size_t left = bytes.size();
  mpack_tokbuf_t state{};
  const int status = mpack_read(&state, &next, &left, &token);
  if (status == MPACK_OK) bytes = {next, left};
  return status;
}

uint64_t payload_size(const Token& token) { return token.type > MPACK_TOKEN_MAP ? token.length : 0; }

uint64_t member_count(const Token& token) {
  return token.type == MPACK_TOKEN_MAP     ? uint64_t{2} * token.length
         : token.type == MPACK_TOKEN_ARRAY ? token.length
                                           : 0;
}

Value extension(int type, std::string_view bytes) {
  const auto time = [&](uint64_t seconds, uint64_t nanos) {
    if (nanos >= kNanosPerSecond) return Value::text(bytes);
    const Result<Instant> instant = Moment{static_cast<int64_t>(seconds), static_cast<int32_t>(nanos)}.instant();
    return instant ? Value::time(*instant) : Value::text(bytes);
  };
  if (type == kEventTime && bytes.size() == 8) return time(big_endian(bytes.substr(0, 4)), big_endian(bytes.substr(4)));
  if (type != kTimestamp) return Value::text(bytes);
  switch (bytes.size()) {
    case 4: return time(big_endian(bytes), 0);
    case 8: return time(big_endian(bytes) & ((uint64_t{1} << 34) - 1), big_endian(bytes) >> 34);
    case 12: return time(big_endian(bytes.substr(4)), big_endian(bytes.substr(0, 4)));
    default: return Value::text(bytes);
  }
}

/// One pass over one value.
class Walk {
 public:
  explicit Walk(std::string_view& rest) : rest_(rest) {}

  bool skip(int depth) {
    Token token;
    std::string_view payload;
    if (!next(token, payload, depth)) return false;
    for (uint64_t left = member_count(token); left > 0; --left) {
      if (!skip(depth + 1)) return false;
    }
    return true;
  }

  bool read(Value& value, Arena& arena, int depth) {
    Token token;
    std::string_view payload;
    if (!next(token, payload, depth)) return false;
    switch (token.type) {
      case MPACK_TOKEN_NIL: value = {}; break;
      case MPACK_TOKEN_BOOLEAN: value = Value::boolean(token.data.value.lo != 0); break;
      case MPACK_TOKEN_UINT: value = unsigned_number(mpack_unpack_uint(token), arena); break;
      case MPACK_TOKEN_SINT: value = Value::integer(mpack_unpack_sint(token)); break;
      case MPACK_TOKEN_FLOAT: value = Value::real(mpack_unpack_float(token)); break;
      case MPACK_TOKEN_EXT: value = extension(token.data.ext_type, payload); break;
      case MPACK_TOKEN_ARRAY: return read_items(value, token.length, arena, depth + 1);
      case MPACK_TOKEN_MAP: return read_fields(value, token.length, arena, depth + 1);
      default: value = Value::text(payload);
    }
    return true;
  }

  Failure failure;

 private:
  static Value unsigned_number(uint64_t number, Arena& arena) {
    if (number > INT64_MAX) return Value::numeral(arena.copy(std::to_string(number)));
    return Value::integer(static_cast<int64_t>(number));
  }

  bool refuse(Failure why) {
    failure = why;
    return false;
  }

  bool next(Token& token, std::string_view& payload, int depth) {
    const int status = take_token(rest_, token);
    if (status != MPACK_OK) return refuse(status == MPACK_EOF ? kMsgpackCutShort : kNotMsgpack);
    // Every value that any open container still claims needs a byte, which is what bounds the allocations.
    values_due_ += member_count(token) - 1;
    if (payload_size(token) + values_due_ > rest_.size()) return refuse(kMsgpackCutShort);
    if (depth >= kMaxNesting && (token.type == MPACK_TOKEN_ARRAY || token.type == MPACK_TOKEN_MAP)) {
      return refuse(kTooDeep);
    }
    payload = rest_.substr(0, payload_size(token));
    rest_.remove_prefix(payload.size());
    return true;
  }

  bool read_items(Value& array, size_t count, Arena& arena, int depth) {
    auto* items = arena.allocate<Value>(count);
    for (size_t i = 0; i < count; ++i) {
      if (!read(*std::construct_at(items + i), arena, depth)) return false;
    }
    array = Value::array({items, count});
    return true;
  }

  bool read_fields(Value& object, size_t count, Arena& arena, int depth) {
    auto* fields = arena.allocate<Field>(count);
    for (size_t i = 0; i < count; ++i) {
      Field& field = *std::construct_at(fields + i);
      Value key;
      if (!read_key(key, arena, depth) || !read(field.value, arena, depth)) return false;
      field.key = key.is_text() ? key.as_text() : arena.copy(to_text(key));
    }
    object = object_of({fields, count});
    return true;
  }

  // A container stays as its bytes: spelling keys within keys would double their quotes' escapes at every level.
  bool read_key(Value& key, Arena& arena, int depth) {
    const std::string_view start = rest_;
    const auto first = static_cast<uint8_t>(start.empty() ? 0 : start[0]);
    const bool is_container = (first & 0xE0) == 0x80 || (first & 0xFC) == 0xDC;
    if (!is_container) return read(key, arena, depth);
    if (!skip(depth)) return false;
    key = Value::text(start.substr(0, start.size() - rest_.size()));
    return true;
  }

  std::string_view& rest_;
  uint64_t values_due_ = 1;
};

}  // namespace

void append_msgpack(std::string& out, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Null: return append_token(out, mpack_pack_nil());
    case Value::Kind::Bool: return append_token(out, mpack_pack_boolean(value.as_bool() ? 1 : 0));
    case Value::Kind::Integer: return append_whole_number(out, value.as_integer());
    case Value::Kind::Real: return append_double(out, value.as_real());
    case Value::Kind::Numeral: return append_numeral(out, value.as_text());
    case Value::Kind::Time: return append_time(out, Moment::of(value.as_time()));
    case Value::Kind::Text: return append_string(out, value.as_text());
    case Value::Kind::Array:
      append_msgpack_array_head(out, value.items().size());
      for (const Value& item : value.items()) append_msgpack(out, item);
      return;
    case Value::Kind::Object:
      append_msgpack_map_head(out, value.fields().size());
      for (const Field& field : value.fields()) {
        append_string(out, field.key);
        append_msgpack(out, field.value);
      }
  }
}

void append_msgpack_array_head(std::string& out, size_t items) {
  append_token(out, mpack_pack_array(length_of(items)));
}
void append_msgpack_map_head(std::string& out, size_t fields) { append_token(out, mpack_pack_map(length_of(fields))); }

void append_msgpack_binary(std::string& out, std::string_view bytes) {
  append_token(out, mpack_pack_bin(length_of(bytes.size())));
  out += bytes;
}

Result<Value> MsgpackReader::read(Arena& arena) {
  Walk walk(rest_);
  Value value;
  if (!walk.read(value, arena, 0)) return walk.failure;
  return value;
}

Result<std::string_view> MsgpackReader::skip() {
  const std::string_view start = rest_;
  if (Walk walk(rest_); !walk.skip(0)) return walk.failure;
  return start.substr(0, start.size() - rest_.size());
}

std::optional<size_t> MsgpackReader::enter_array() {
  std::string_view after = rest_;
  Token token;
  if (take_token(after, token) != MPACK_OK || token.type != MPACK_TOKEN_ARRAY) return std::nullopt;
  rest_ = after;
  return token.length;
}

bool MsgpackReader::at_map() const {
  std::string_view after = rest_;
  Token token;
  return take_token(after, token) == MPACK_OK && token.type == MPACK_TOKEN_MAP;
}

Result<size_t> MsgpackScanner::scan(std::string_view bytes) {
  while (values_due_ > 0 && scanned_ < bytes.size()) {
    std::string_view rest = bytes.substr(scanned_);
    Token token;
    const int status = take_token(rest, token);
    if (status == MPACK_EOF) break;
    if (status != MPACK_OK) return kNotMsgpack;
    scanned_ = bytes.size() - rest.size() + payload_size(token);
    values_due_ += member_count(token) - 1;
  }
  if (values_due_ > 0 || scanned_ > bytes.size()) return size_t{0};
  return std::exchange(*this, {}).scanned_;
}

}  // namespace lagline
