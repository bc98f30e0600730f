// Read and written by hand, since a library's call for each token took half of the time of forwarding a record.
#include "formats/msgpack.h"

#include <array>
#include <utility>

#include "formats/json_quick.h"

namespace lagline {
namespace {

constexpr int kEventTime = 0;
constexpr int kTimestamp = 0xFF;
constexpr Failure kNotMsgpack{"not MessagePack: it has the unused type byte 0xC1"};
constexpr Failure kTooDeep{"MessagePack nested more than 128 levels deep"};

/// A type byte and the number that goes with it: a value, a payload's size, or a count of members.
struct Token {
  enum Type : uint8_t { Unused, Nil, Bool, Unsigned, Signed, Float, Double, Bytes, Extension, Array, Map };

  Type type = Unused;
  uint64_t number = 0;

  /// For an extension, the size includes its type byte.
  [[nodiscard]] uint64_t payload_size() const { return type == Bytes ? number : type == Extension ? number + 1 : 0; }
  [[nodiscard]] uint64_t member_count() const { return type == Map ? 2 * number : type == Array ? number : 0; }
  [[nodiscard]] bool is_container() const { return type >= Array; }
};

struct LeadByte {
  Token::Type type = Token::Unused;
  uint8_t width = 0;  // of the number after it; without one, the number is `own`
  int8_t own = 0;
};

/// By type byte, as in the specification's table.
constexpr std::array<LeadByte, 256> kLeads = [] {
  std::array<LeadByte, 256> leads{};
  const auto holding_their_number = [&](int first, int count, Token::Type type, int lowest = 0) {
    for (int i = 0; i < count; ++i) leads[first + i] = {type, 0, static_cast<int8_t>(lowest + i)};
  };
  const auto with_doubling_widths = [&](int first, int count, Token::Type type, int narrowest = 1) {
    for (int i = 0; i < count; ++i) leads[first + i] = {type, static_cast<uint8_t>(narrowest << i)};
  };
  holding_their_number(0x00, 128, Token::Unsigned);
  holding_their_number(0x80, 16, Token::Map);
  holding_their_number(0x90, 16, Token::Array);
  holding_their_number(0xA0, 32, Token::Bytes);
  holding_their_number(0xC0, 1, Token::Nil);
  holding_their_number(0xC2, 2, Token::Bool);
  with_doubling_widths(0xC4, 3, Token::Bytes);
  with_doubling_widths(0xC7, 3, Token::Extension);
  with_doubling_widths(0xCA, 1, Token::Float, 4);
  with_doubling_widths(0xCB, 1, Token::Double, 8);
  with_doubling_widths(0xCC, 4, Token::Unsigned);
  with_doubling_widths(0xD0, 4, Token::Signed);
  for (int i = 0; i < 5; ++i) holding_their_number(0xD4 + i, 1, Token::Extension, 1 << i);
  with_doubling_widths(0xD9, 3, Token::Bytes);
  with_doubling_widths(0xDC, 2, Token::Array, 2);
  with_doubling_widths(0xDE, 2, Token::Map, 2);
  holding_their_number(0xE0, 32, Token::Signed, -32);
  return leads;
}();

[[gnu::always_inline]] inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

/// False, with nothing taken, if `bytes` end before the token does.
[[gnu::always_inline]] inline bool take_token(std::string_view& bytes, Token& token) {
  if (bytes.empty()) return false;
  const auto byte = static_cast<uint8_t>(bytes[0]);
  // Most tokens are short texts, whose size need not wait for the table.
  if ((byte & 0xE0) == 0xA0) [[likely]] {
    token = {Token::Bytes, byte & 0x1FU};
    bytes.remove_prefix(1);
    return true;
  }
  const LeadByte lead = kLeads[byte];
  if (bytes.size() <= lead.width) return false;
  token = {lead.type, lead.width == 0 ? static_cast<uint64_t>(lead.own) : big_endian({bytes.data() + 1, lead.width})};
  if (lead.type == Token::Signed && lead.width > 0) {
    const int unused_bits = 64 - 8 * lead.width;
    token.number = static_cast<int64_t>(token.number << unused_bits) >> unused_bits;
  }
  bytes.remove_prefix(1 + lead.width);
  return true;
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
class ValueDecoder {
 public:
  explicit ValueDecoder(std::string_view bytes) : rest(bytes) {}

  bool skip(int depth) {
    Token token;
    std::string_view payload;
    return next(token, payload, depth) && skip_members(token.member_count(), depth + 1);
  }

  [[gnu::always_inline]] bool read(Value& value, Arena& arena, int depth) {
    Token token;
    std::string_view payload;
    if (!next(token, payload, depth)) return false;
    if (token.type == Token::Map) return read_fields(value, token.number, arena, depth + 1);
    if (token.type == Token::Array) return read_items(value, token.number, arena, depth + 1);
    value = token.type == Token::Bytes ? Value::text(payload) : scalar(token, payload, arena);
    return true;
  }

  std::string_view rest;
  Failure failure;
  size_t values_left = 0;

 private:
  static Value scalar(Token token, std::string_view payload, Arena& arena) {
    switch (token.type) {
      case Token::Bool: return Value::boolean(token.number != 0);
      case Token::Unsigned:
        if (token.number > INT64_MAX) return Value::numeral(arena.copy(std::to_string(token.number)));
        [[fallthrough]];
      case Token::Signed: return Value::integer(static_cast<int64_t>(token.number));
      case Token::Float: return Value::real(std::bit_cast<float>(static_cast<uint32_t>(token.number)));
      case Token::Double: return Value::real(std::bit_cast<double>(token.number));
      case Token::Extension: return extension(static_cast<uint8_t>(payload[0]), payload.substr(1));
      default: return {};
    }
  }

  bool refuse(Failure why) {
    failure = why;
    return false;
  }

  bool spend(size_t values) {
    if (values > values_left) return refuse(kTooManyValues);
    values_left -= values;
    return true;
  }

  [[gnu::always_inline]] bool next(Token& token, std::string_view& payload, int depth) {
    if (!take_token(rest, token)) return refuse(kMsgpackCutShort);
    if (token.type == Token::Unused) return refuse(kNotMsgpack);
    // Every value that any open container still claims needs a byte, which is what bounds the allocations.
    values_due_ += token.member_count() - 1;
    if (token.payload_size() + values_due_ > rest.size()) return refuse(kMsgpackCutShort);
    if (token.is_container() && depth >= kMaxNesting) return refuse(kTooDeep);
    payload = {rest.data(), token.payload_size()};
    rest.remove_prefix(payload.size());
    return true;
  }

  bool skip_members(uint64_t count, int depth) {
    for (; count > 0; --count) {
      Token token;
      std::string_view payload;
      if (!next(token, payload, depth)) return false;
      if (token.is_container() && !skip_members(token.member_count(), depth + 1)) return false;
    }
    return true;
  }

  [[gnu::noinline]] bool read_items(Value& array, size_t count, Arena& arena, int depth) {
    if (!spend(count)) return false;
    auto* items = arena.allocate<Value>(count);
    for (size_t i = 0; i < count; ++i) {
      if (!read(*std::construct_at(items + i), arena, depth)) return false;
    }
    array = Value::array({items, count});
    return true;
  }

  [[gnu::noinline]] bool read_fields(Value& object, size_t count, Arena& arena, int depth) {
    if (!spend(2 * count)) return false;
    auto* fields = arena.allocate<Field>(count);
    for (size_t i = 0; i < count; ++i) {
      Field& field = *std::construct_at(fields + i);
      if (!read_key(field.key, arena, depth) || !read(field.value, arena, depth)) return false;
    }
    object = object_of({fields, count});
    return true;
  }

  [[gnu::always_inline]] bool read_key(std::string_view& key, Arena& arena, int depth) {
    const char* const start = rest.data();
    Token token;
    if (!next(token, key, depth)) return false;
    if (token.type == Token::Bytes) [[likely]] {
      return true;
    }
    // A container stays as its bytes: spelling keys within keys would double their quotes' escapes at every level.
    if (!skip_members(token.member_count(), depth + 1)) return false;
    key = token.is_container() ? std::string_view(start, rest.data()) : arena.copy(to_text(scalar(token, key, arena)));
    return true;
  }

  uint64_t values_due_ = 1;
};

/// The size of the value that starts `bytes`, if it is valid and has too few containers to nest too deeply; else 0.
size_t size_of_shallow_value(const std::string_view bytes) {
  std::string_view rest = bytes;
  int containers = 0;
  for (uint64_t due = 1; due > 0; --due) {
    Token token;
    if (!take_token(rest, token) || token.type == Token::Unused || token.payload_size() > rest.size()) return 0;
    if (token.is_container() && ++containers > kMaxNesting) return 0;
    due += token.member_count();
    rest.remove_prefix(token.payload_size());
  }
  return bytes.size() - rest.size();
}

}  // namespace

Result<Value> MsgpackReader::read(Arena& arena) {
  ValueDecoder walk(rest_);
  walk.values_left = values_left_;
  Value value;
  if (!walk.read(value, arena, 0)) return walk.failure;
  values_left_ = walk.values_left;
  rest_ = walk.rest;
  return value;
}

Result<std::string_view> MsgpackReader::skip() {
  size_t size = size_of_shallow_value(rest_);
  if (size == 0) {
    ValueDecoder walk(rest_);
    if (!walk.skip(0)) return walk.failure;
    size = rest_.size() - walk.rest.size();
  }
  const char* const start = rest_.data();
  rest_.remove_prefix(size);
  return std::string_view(start, size);
}

std::optional<size_t> MsgpackReader::enter_long_array() {
  std::string_view after = rest_;
  Token token;
  if (!take_token(after, token) || token.type != Token::Array) return std::nullopt;
  rest_ = after;
  return token.number;
}

bool MsgpackReader::at_long_map() const {
  std::string_view after = rest_;
  Token token;
  return take_token(after, token) && token.type == Token::Map;
}

Result<size_t> MsgpackScanner::scan(std::string_view bytes) {
  while (values_due_ > 0 && scanned_ < bytes.size()) {
    std::string_view rest = bytes.substr(scanned_);
    Token token;
    if (!take_token(rest, token)) break;
    if (token.type == Token::Unused) return kNotMsgpack;
    scanned_ = bytes.size() - rest.size() + token.payload_size();
    values_due_ += token.member_count() - 1;
  }
  if (values_due_ > 0 || scanned_ > bytes.size()) return size_t{0};
  return std::exchange(*this, {}).scanned_;
}

}  // namespace lagline
