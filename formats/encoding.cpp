#include "formats/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>

#include "formats/byte_scan.h"
#include "formats/error.h"
#include "formats/text.h"

namespace lagline {
namespace {

enum class Direction { ToUtf8, FromUtf8 };

/// One direction of iconv, for one thread.
class Converter {
 public:
  /// Throws Error for an encoding that the C library lacks.
  Converter(const Encoding& encoding, Direction direction)
      : from_utf8_(direction == Direction::FromUtf8),
        unit_size_(encoding.unit_size()),
        state_(from_utf8_ ? iconv_open(encoding.name().c_str(), "UTF-8")
                          : iconv_open("UTF-8", encoding.name().c_str())) {
    if (reinterpret_cast<intptr_t>(state_) == -1) fail("unknown encoding \"{}\"", printable(encoding.name()));
  }
  Converter(const Converter&) = delete;
  ~Converter() { iconv_close(state_); }

  size_t append(std::string& out, std::string_view text) {
    size_t replaced = 0;
    for (int error = 0; (error = pump(out, text)) != 0; ++replaced) {
      const size_t character = from_utf8_ ? std::max<size_t>(1, utf8_sequence_length(text)) : unit_size_;
      // EINVAL: the text ends within a character.
      text.remove_prefix(error == EINVAL ? text.size() : std::min(character, text.size()));
      std::string_view replacement = "\xEF\xBF\xBD";
      if (!from_utf8_) {
        out += replacement;
      } else if (std::string_view question_mark = "?"; pump(out, replacement) != 0) {
        pump(out, question_mark);
      }
    }
    std::array<char, 16> ending;  // an encoding with shift states returns to its first
    char* end = ending.data();
    size_t room = ending.size();
    iconv(state_, nullptr, nullptr, &end, &room);
    out.append(ending.data(), end);
    return replaced;
  }

 private:
  /// Converts from the front of `text`, and returns the errno that stopped it, if any did.
  int pump(std::string& out, std::string_view& text) {
    while (!text.empty()) {
      std::array<char, 32768> piece;
      char* in = const_cast<char*>(text.data());
      char* end = piece.data();
      size_t left = text.size();
      size_t room = piece.size();
      const int error = iconv(state_, &in, &left, &end, &room) == static_cast<size_t>(-1) ? errno : 0;
      out.append(piece.data(), end);
      text = {in, left};
      if (error != E2BIG) return error;
    }
    return 0;
  }

  bool from_utf8_;
  size_t unit_size_;
  iconv_t state_;
};

Converter& converter_for(const Encoding& encoding, Direction direction) {
  thread_local std::map<std::string, Converter> decoders;
  thread_local std::map<std::string, Converter> encoders;
  auto& open = direction == Direction::ToUtf8 ? decoders : encoders;
  return open.try_emplace(encoding.name(), encoding, direction).first->second;
}

std::string iconv_name(std::string_view ruby_name) {
  std::string name = ascii_upper(trim(ruby_name));
  // To iconv, no name means the locale's encoding and a slash starts options.
  if (name.empty() || name.find('/') != std::string::npos) fail("unknown encoding \"{}\"", printable(name));
  if (name == "ASCII-8BIT" || name == "BINARY") return "US-ASCII";
  if (name.starts_with("UTF") && name.size() > 3 && is_digit(name[3])) name.insert(3, "-");
  // The C library's own Shift_JIS turns every backslash into a yen sign.
  return name == "SHIFT_JIS" || name == "SJIS" ? "CP932" : name;
}

}  // namespace

Encoding::Encoding(std::string_view name) : name_(iconv_name(name)) {
  converter_for(*this, Direction::ToUtf8);  // report any failure at load time
}

size_t Encoding::unit_size() const {
  if (name_.starts_with("UTF-16") || name_.starts_with("UCS-2")) return 2;
  return name_.starts_with("UTF-32") || name_.starts_with("UCS-4") ? 4 : 1;
}

size_t Encoding::to_utf8(std::string& out, std::string_view text) const {
  return converter_for(*this, Direction::ToUtf8).append(out, text);
}

size_t Encoding::from_utf8(std::string& out, std::string_view text) const {
  return converter_for(*this, Direction::FromUtf8).append(out, text);
}

std::string_view wide_encoding_of(std::string_view start) {
  using namespace std::string_view_literals;
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  return start.starts_with("\xFE\xFF") ? "UTF-16BE" : "";
}

bool is_valid_utf8(std::string_view text) {
  for (const char* at = text.begin(); (at = scan::find_rare<scan::NotAscii>(at, text.end())) != text.end();) {
    const size_t valid = valid_non_ascii_prefix({at, text.end()});
    if (valid == 0) return false;
    at += valid;
  }
  return true;
}

Value Transcoder::convert(const Value& value, Arena& arena, size_t* replaced) const {
  if (value.is_text()) return convert_text(value.as_text(), arena, replaced);
  if (value.is_array()) {
    const std::span<Value> items = arena.copy(value.items());
    for (Value& item : items) item = convert(item, arena, replaced);
    return Value::array(items);
  }
  if (!value.is_object()) return value;
  const std::span<Field> fields = arena.copy(value.fields());
  for (Field& field : fields) field.value = convert(field.value, arena, replaced);
  return Value::object(fields);
}

Value Transcoder::convert_text(std::string_view text, Arena& arena, size_t* replaced) const {
  thread_local std::string decoded;
  thread_local std::string encoded;
  decoded.clear();
  encoded.clear();
  size_t count = from_.to_utf8(decoded, text);
  if (!to_.is_utf8()) count += to_.from_utf8(encoded, decoded);
  if (replaced != nullptr) *replaced += count;
  return Value::text(arena.copy(to_.is_utf8() ? decoded : encoded));
}

}  // namespace lagline
