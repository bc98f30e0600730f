// Written by hand because RapidJSON's writer can neither mend invalid UTF-8 nor spell reals as fluentd does.
#include <cmath>

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

void append_escape(std::string& out, char c) {
  switch (c) {
    case '"': out += "\\\""; break;
    case '\\': out += "\\\\"; break;
    case '\n': out += "\\n"; break;
    case '\r': out += "\\r"; break;
    case '\t': out += "\\t"; break;
    case '\b': out += "\\b"; break;
    case '\f': out += "\\f"; break;
    default: out += fmt::format("\\u{:04x}", static_cast<int>(c));
  }
}

size_t append_quoted_text(std::string& out, std::string_view text) {
  size_t replaced = 0;
  size_t written = 0;
  out += '"';
  for (size_t at = 0; at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool plain_ascii = byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\';
    if (const size_t plain = plain_ascii ? 1 : byte < 0x80 ? 0 : utf8_sequence_length(text.substr(at))) {
      at += plain;
      continue;
    }
    out += text.substr(written, at - written);
    if (byte < 0x80) {
      append_escape(out, text[at]);
    } else {
      out += "\xEF\xBF\xBD";
      ++replaced;
    }
    written = ++at;
  }
  out += text.substr(written);
  out += '"';
  return replaced;
}

}  // namespace

size_t append_json(std::string& out, const Value& value) {
  size_t replaced = 0;
  switch (value.kind()) {
    case Value::Kind::Null: out += "null"; break;
    case Value::Kind::Bool: out += value.as_bool() ? "true" : "false"; break;
    case Value::Kind::Integer: append_integer(out, value.as_integer()); break;
    case Value::Kind::Real:
      if (!std::isfinite(value.as_real())) return append_json(out, Value());
      append_real(out, value.as_real());
      break;
    case Value::Kind::Numeral: out += value.as_text(); break;
    case Value::Kind::Time: append_integer(out, Moment::of(value.as_time()).seconds); break;
    case Value::Kind::Text: return append_quoted_text(out, value.as_text());
    case Value::Kind::Array:
      out += '[';
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) out += ',';
        replaced += append_json(out, item);
      }
      out += ']';
      break;
    case Value::Kind::Object:
      out += '{';
      for (const Field& field : value.fields()) {
        if (&field != value.fields().data()) out += ',';
        replaced += append_quoted_text(out, field.key);
        out += ':';
        replaced += append_json(out, field.value);
      }
      out += '}';
      break;
  }
  return replaced;
}

std::string to_json(const Value& value) {
  std::string out;
  append_json(out, value);
  return out;
}

}  // namespace lagline
