// Written by hand because RapidJSON's writer can neither mend invalid UTF-8 nor spell reals as fluentd does.
#include <charconv>
#include <cmath>

#include "formats/appender.h"
#include "formats/byte_scan.h"
#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  /// Returns how many bytes were not UTF-8.
  size_t write_document(const Value& value) {
    write(value);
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
    out_.write([number](char* at) { return std::to_chars(at, at + Appender::kMostAtOnce, number).ptr; });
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
      const std::string_view key = field.key;
      const Value value = field.value;
      if (!write_if_plain(before, key)) {
        out_.add(before);
        write_any_text(key);
      }
      if (!value.is_text() || !write_if_plain(':', value.as_text())) {
        out_.add(':');
        write(value);
      }
      before = ',';
    }
    out_.add('}');
  }

  /// Writes nothing if `text` is long or needs an escape.
  [[gnu::always_inline]] bool write_if_plain(char before, std::string_view text) {
    if (text.size() > Appender::kMostAtOnce - 3) return false;
    char* const at = out_.room();
    if (!scan::copy_if_free<scan::JsonSpecialOrNotAscii>(at + 2, text)) return false;
    at[0] = before;
    at[1] = at[text.size() + 2] = '"';
    out_.keep_until(at + text.size() + 3);
    return true;
  }

  void write_any_text(std::string_view text) {
    out_.add('"');
    const char* unwritten = text.begin();
    for (const char* at = unwritten; (at = scan::find<scan::JsonSpecialOrNotAscii>(at, text.end())) != text.end();) {
      if (const size_t valid = valid_non_ascii_prefix({at, text.end()}); valid > 0) {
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
  size_t replaced_ = 0;
};

}  // namespace

size_t append_json(std::string& out, const Value& value) { return JsonWriter(out).write_document(value); }

std::string to_json(const Value& value) {
  std::string out;
  append_json(out, value);
  return out;
}

}  // namespace lagline
