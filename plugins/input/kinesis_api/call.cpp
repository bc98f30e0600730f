#include "plugins/input/kinesis_api/call.h"

#include <algorithm>

#include "formats/base64.h"
#include "formats/text.h"
#include "pipeline/storage/frame.h"

namespace lagline::kinesis_api {

std::string Refusal::body(WireFormat format) const {
  const std::array<Field, 2> error{{{"__type", Value::text(name)}, {"message", Value::text(message)}}};
  return format.write(Value::object(error));
}

Members::Members(const Value& object, WireFormat format) : object_(object), format_(format) {
  if (!object.is_object()) refuse(kSerialization, "Expected an object.");
}

const Value* Members::find(std::string_view name) const {
  const Value* value = object_.find(name);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

const Value* Members::find(std::string_view name, Value::Kind kind) const {
  const Value* value = find(name);
  if (value != nullptr && value->kind() != kind) refuse(kSerialization, "{} has the wrong type.", name);
  return value;
}

std::optional<std::string_view> Members::text(std::string_view name, size_t longest) const {
  const Value* value = find(name, Value::Kind::Text);
  if (value == nullptr) return std::nullopt;
  const size_t length = utf8_length(value->as_text());
  if (length == 0 || length > longest) refuse(kValidation, "{} must have 1 to {} characters.", name, longest);
  return value->as_text();
}

std::optional<int64_t> Members::integer(std::string_view name, int64_t least, int64_t most) const {
  const Value* value = find(name, Value::Kind::Integer);
  if (value == nullptr) return std::nullopt;
  if (value->as_integer() < least || value->as_integer() > most) {
    refuse(kValidation, "{} must be from {} to {}.", name, least, most);
  }
  return value->as_integer();
}

std::optional<std::string> Members::blob(std::string_view name) const {
  const Value* value = find(name, Value::Kind::Text);
  if (value == nullptr) return std::nullopt;
  std::optional<std::string> bytes = format_.read_blob(value->as_text());
  if (!bytes) refuse(kSerialization, "{} is not base64.", name);
  return bytes;
}

std::optional<Instant> Members::time(std::string_view name) const {
  const Value* value = find(name);
  if (value == nullptr) return std::nullopt;
  const std::optional<Instant> time = format_.read_time(*value);
  if (!time) refuse(kSerialization, "{} is not a time since the epoch.", name);
  return time;
}

std::optional<HashKey> Members::hash_key(std::string_view name) const {
  const std::optional<std::string_view> digits = text(name, 39);
  if (!digits) return std::nullopt;
  if (!std::ranges::all_of(*digits, is_digit) || (digits->size() > 1 && digits->starts_with('0'))) {
    refuse(kValidation, "{} must be a decimal number without leading zeros.", name);
  }
  const std::optional<HashKey> key = parse_hash_key(*digits);
  if (!key) refuse(kInvalidArgument, "{} must be below 2^128.", name);
  return key;
}

std::optional<size_t> Members::choice(std::string_view name, std::span<const std::string_view> words) const {
  const std::optional<std::string_view> word = text(name, 64);
  if (!word) return std::nullopt;
  const auto found = std::ranges::find(words, *word);
  if (found == words.end()) refuse(kValidation, "{} must be one of {}.", name, join(words, ", "));
  return found - words.begin();
}

std::optional<Members> Members::object(std::string_view name) const {
  const Value* value = find(name, Value::Kind::Object);
  return value != nullptr ? std::optional(Members(*value, format_)) : std::nullopt;
}

std::optional<std::vector<Members>> Members::objects(std::string_view name, size_t longest) const {
  const Value* value = find(name, Value::Kind::Array);
  if (value == nullptr) return std::nullopt;
  if (value->items().empty() || value->items().size() > longest) {
    refuse(kValidation, "{} must have 1 to {} entries.", name, longest);
  }
  std::vector<Members> entries;
  for (const Value& item : value->items()) entries.emplace_back(item, format_);
  return entries;
}

std::string seal_token(Token kind, std::string_view bytes, Instant now) {
  ByteWriter out;
  out.varint(static_cast<uint64_t>(kind));
  out.signed_varint(epoch_millis(now));
  out.raw(bytes);
  out.fixed(checksum(out.view()));
  return to_base64(out.view());
}

std::string open_token(Token kind, std::string_view token, Instant now) {
  constexpr int64_t kLifeMs = 300'000;
  const std::string bytes = from_base64(token).value_or("");
  const std::string_view content = std::string_view(bytes).substr(0, std::max<size_t>(bytes.size(), 8) - 8);
  if (content.empty() || ByteReader(bytes.substr(content.size())).fixed<uint64_t>() != checksum(content)) {
    refuse(kInvalidArgument, "The iterator or token is not valid.");
  }
  ByteReader in(content);
  if (in.varint() != static_cast<uint64_t>(kind)) refuse(kInvalidArgument, "The token is for another operation.");
  if (in.signed_varint() < epoch_millis(now) - kLifeMs) {
    refuse(kind == Token::ShardIterator ? "ExpiredIteratorException" : "ExpiredNextTokenException",
           "It was issued over 300 seconds ago.");
  }
  return std::string(in.rest());
}

}  // namespace lagline::kinesis_api
