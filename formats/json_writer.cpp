// Written by hand because RapidJSON's writer can neither fix invalid UTF-8 nor spell reals as fluentd does.
#include <charconv>
#include <cmath>

#include "formats/appender.h"
#include "formats/byte_scan.h"
#include "formats/controls.h"
#include "formats/json.h"
#include "formats/quick_hash.h"
#include "formats/record.h"
#include "formats/text.h"

namespace lagline {
namespace {

/// A key as it is written, from its opening quote to its colon. The records of a batch mostly share the very bytes of
/// their keys, so it is known by its address.
struct WrittenKey {
  std::string_view key;
  std::array<char, 32> text;
  uint8_t size = 0;
};
constexpr size_t kWrittenKeys = 256;
using WrittenKeys = std::array<WrittenKey, kWrittenKeys>;

class JsonWriter {
 public:
  explicit JsonWriter(std::string& out, WrittenKeys* keys = nullptr) : out_(out), keys_(keys) {}

  void write_document(const Value& value, std::string_view ending = {}) {
    value.is_object() ? write_fields(value.fields()) : write(value);
    out_.add(ending);
  }

  /// Returns how many bytes were not UTF-8.
  size_t finish() {
    out_.flush();
    return replaced_;
  }

 private:
  void write(const Value& value) {
    switch (value.kind()) {
      case Value::Kind::Null: return out_.add("null");
      case Value::Kind::Bool: return out_.add(value.as_bool() ? "true" : "false");
      case Value::Kind::Integer: return write_integer(value.as_integer());
      case Value::Kind::Real:
        if (!std::isfinite(value.as_real())) return write(Value());
        return out_.write([&](char* at) { return write_real(at, value.as_real()); });
      case Value::Kind::Numeral: return out_.add(value.as_text());
      case Value::Kind::Time: return write_integer(Moment::of(value.as_time()).seconds);
      case Value::Kind::Text: return write_any_text(value.as_text());
      case Value::Kind::Array: return write_items(value.items());
      case Value::Kind::Object: return write_fields(value.fields());
    }
  }

  void write_integer(int64_t number) {
    out_.write([number](char* at) { return std::to_chars(at, at + Appender::kMaxAtOnce, number).ptr; });
  }

  void write_items(std::span<const Value> items) {
    out_.add('[');
    for (const Value& item : items) {
      if (&item != items.data()) out_.add(',');
      write(item);
    }
    out_.add(']');
  }

  void write_fields(std::span<const Field> fields) {
    if (fields.empty()) return out_.add("{}");
    char before = '{';
    for (const Field& field : fields) {
      const Value value = field.value;
      write_key(std::exchange(before, ','), field.key);
      if (!value.is_text() || !write_if_plain(value.as_text())) write(value);
    }
    out_.add('}');
  }

  [[gnu::always_inline]] void write_key(char before, std::string_view key) {
    char* const at = out_.room();
    *at = before;
    WrittenKey* const known = keys_ != nullptr ? &(*keys_)[slot_among<kWrittenKeys>(key.data())] : nullptr;
    if (known != nullptr && known->key.data() == key.data() && known->key.size() == key.size() && known->size > 0) {
      std::memcpy(at + 1, known->text.data(), known->text.size());
      return out_.keep_until(at + 1 + known->size);
    }
    out_.keep_until(at + 1);
    write_new_key(key, known);
  }

  void write_new_key(std::string_view key, WrittenKey* note) {
    const char* const start = out_.room();
    const bool is_plain = write_if_plain(key);
    if (!is_plain) write_any_text(key);
    if (is_plain && note != nullptr && key.size() + 3 <= note->text.size()) {
      note->key = key;
      note->size = static_cast<uint8_t>(key.size() + 3);
      std::memcpy(note->text.data(), start, note->text.size());
      note->text[key.size() + 2] = ':';
    }
    out_.add(':');
  }

  /// Writes nothing if `text` is long or needs an escape.
  [[gnu::always_inline]] bool write_if_plain(std::string_view text) {
    if (text.size() > Appender::kMaxAtOnce - 2) return false;
    char* const at = out_.room();
    if (!scan::copy_if_free<scan::JsonSpecialOrNotAscii>(at + 1, text)) return false;
    at[0] = at[text.size() + 1] = '"';
    out_.keep_until(at + text.size() + 2);
    return true;
  }

  void write_any_text(std::string_view text) {
    out_.add('"');
    const char* unwritten = text.begin();
    for (const char* at = unwritten; (at = scan::find<scan::JsonSpecialOrNotAscii>(at, text.end())) != text.end();) {
      if (const size_t valid = valid_non_ascii_prefix({at, text.end()}); valid > 0) {
        escape_controls({at, valid}, unwritten);
        at += valid;
        continue;
      }
      out_.add({unwritten, at});
      write_escape(*at);
      unwritten = ++at;
    }
    out_.add({unwritten, text.end()});
    out_.add('"');
  }

  /// JSON allows these as they are, but it is also read in terminals, and an escape means the same.
  void escape_controls(std::string_view run, const char*& unwritten) {
    for (const char* at = run.begin(); at != run.end(); ++at) {
      if (*at != '\xC2' && *at != '\xD8' && *at != '\xE2') continue;
      const std::string_view sequence(at, *at == '\xE2' ? 3 : 2);
      const char32_t c = decode_utf8(sequence);
      if (!is_control(c)) continue;
      out_.add({unwritten, at});
      out_.add(fmt::format("\\u{:04x}", static_cast<uint32_t>(c)));
      unwritten = sequence.end();
    }
  }

  void write_escape(char c) {
    switch (c) {
      case '"': return out_.add("\\\"");
      case '\\': return out_.add("\\\\");
      case '\n': return out_.add("\\n");
      case '\r': return out_.add("\\r");
      case '\t': return out_.add("\\t");
      case '\b': return out_.add("\\b");
      case '\f': return out_.add("\\f");
      default:
        if (!scan::NotAscii::has(c)) return out_.add(fmt::format("\\u{:04x}", static_cast<int>(c)));
        ++replaced_;
        out_.add("\xEF\xBF\xBD");
    }
  }

  Appender out_;
  WrittenKeys* keys_;
  size_t replaced_ = 0;
};

}  // namespace

size_t append_json(std::string& out, const Value& value) {
  JsonWriter writer(out);
  writer.write_document(value);
  return writer.finish();
}

size_t append_json_lines(std::string& out, std::span<const Record> records, std::string_view ending) {
  WrittenKeys keys;
  JsonWriter writer(out, &keys);
  for (const Record& record : records) writer.write_document(record.object(), ending);
  return writer.finish();
}

std::string to_json(const Value& value) {
  std::string out;
  append_json(out, value);
  return out;
}

}  // namespace lagline
