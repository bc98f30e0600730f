#include "plugins/shared/forward_handshake.h"

#include "formats/msgpack.h"
#include "pipeline/net/tls.h"

namespace lagline::forward {
namespace {

/// The `count` items after the name; none if this is another message.
std::span<const Value> items_of(std::string_view bytes, std::string_view name, size_t count, Arena& arena) {
  const Result<Value> message = MsgpackReader(bytes).read(arena);
  if (!message || !message->is_array() || message->items().size() != count + 1) return {};
  return message->items()[0] == Value::text(name) ? message->items().subspan(1) : std::span<const Value>();
}

std::string text_of(const Value* value) {
  return std::string(value != nullptr && value->is_text() ? value->as_text() : "");
}

void append_string(std::string& out, std::string_view text) { append_msgpack(out, Value::text(text)); }

std::string start_message(std::string_view name, size_t count) {
  std::string out;
  append_msgpack_array_head(out, count + 1);
  append_string(out, name);
  return out;
}

}  // namespace

std::string Helo::key_digest(std::string_view salt, std::string_view hostname, std::string_view key) const {
  return sha512_hex(std::string(salt).append(hostname).append(nonce).append(key));
}

std::string Helo::password_digest(std::string_view username, std::string_view password) const {
  return sha512_hex(std::string(user_salt).append(username).append(password));
}

std::string Helo::encode() const {
  std::string out = start_message("HELO", 1);
  append_msgpack_map_head(out, 3);
  append_string(out, "nonce");
  append_msgpack_binary(out, nonce);
  append_string(out, "auth");
  append_msgpack_binary(out, user_salt);
  append_string(out, "keepalive");
  append_msgpack(out, Value::boolean(keepalive));
  return out;
}

Result<Helo> Helo::decode(std::string_view bytes) {
  Arena arena;
  const std::span<const Value> items = items_of(bytes, "HELO", 1, arena);
  if (items.empty() || !items[0].is_object()) return Failure{"its first message is no HELO"};
  const Value* keep = items[0].find("keepalive");
  return Helo{text_of(items[0].find("nonce")), text_of(items[0].find("auth")),
              keep == nullptr || *keep != Value::boolean(false)};
}

std::string Ping::encode() const {
  std::string out = start_message("PING", 5);
  append_string(out, hostname);
  append_msgpack_binary(out, salt);
  append_string(out, key_digest);
  append_string(out, username);
  append_string(out, password_digest);
  return out;
}

Result<Ping> Ping::decode(std::string_view bytes) {
  Arena arena;
  const std::span<const Value> items = items_of(bytes, "PING", 5, arena);
  if (items.empty()) return kNoPing;
  return Ping{text_of(&items[0]), text_of(&items[1]), text_of(&items[2]), text_of(&items[3]), text_of(&items[4])};
}

std::string Pong::encode() const {
  std::string out = start_message("PONG", 4);
  append_msgpack(out, Value::boolean(admitted));
  append_string(out, reason);
  append_string(out, hostname);
  append_string(out, key_digest);
  return out;
}

Result<Pong> Pong::decode(std::string_view bytes) {
  Arena arena;
  const std::span<const Value> items = items_of(bytes, "PONG", 4, arena);
  if (items.empty()) return Failure{"it does not answer PING with PONG"};
  return Pong{items[0] == Value::boolean(true), text_of(&items[1]), text_of(&items[2]), text_of(&items[3])};
}

}  // namespace lagline::forward
