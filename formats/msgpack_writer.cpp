#include <charconv>

#include "formats/appender.h"
#include "formats/msgpack.h"
#include "formats/numeral.h"

namespace lagline {
namespace {

/// Writes each thing in its shortest form, except that reals always take 64 bits, as fluentd's do.
class MsgpackWriter {
 public:
  explicit MsgpackWriter(std::string& out) : out_(out) {}

  void flush() { out_.flush(); }

  void write(const Value& value) {
    switch (value.kind()) {
      case Value::Kind::Null: return out_.add('\xC0');
      case Value::Kind::Bool: return out_.add(value.as_bool() ? '\xC3' : '\xC2');
      case Value::Kind::Integer: return write_integer(value.as_integer());
      case Value::Kind::Real: return write_token(0xCB, std::bit_cast<uint64_t>(value.as_real()), 8);
      case Value::Kind::Numeral: return write_numeral(value.as_text());
      case Value::Kind::Time: return write_time(Moment::of(value.as_time()));
      case Value::Kind::Text: return write_text(value.as_text());
      case Value::Kind::Array:
        write_array_head(value.items().size());
        for (const Value& item : value.items()) write(item);
        return;
      case Value::Kind::Object:
        write_map_head(value.fields().size());
        for (const auto& [key, member] : value.fields()) {
          write_text(key);
          member.is_text() ? write_text(member.as_text()) : write(member);
        }
    }
  }

  void write_array_head(size_t items) { items < 16 ? write_token(0x90 + items, 0, 0) : write_size(0xDC, items, 2); }
  void write_map_head(size_t fields) { fields < 16 ? write_token(0x80 + fields, 0, 0) : write_size(0xDE, fields, 2); }
  void write_binary_head(size_t bytes) { write_size(0xC4, bytes, 1); }

 private:
  [[gnu::always_inline]] void write_token(size_t lead, uint64_t number, int width) {
    out_.write([=](char* at) {
      *at++ = static_cast<char>(lead);
      for (int left = width; left-- > 0;) *at++ = static_cast<char>(number >> (8 * left));
      return at;
    });
  }

  /// `lead` is that of the form with `width` bytes. Each next one has twice as many.
  void write_narrowest(size_t lead, uint64_t number, int width, int bits_needed) {
    for (; 8 * width < bits_needed; width *= 2) ++lead;
    write_token(lead, number, width);
  }

  void write_size(size_t lead, size_t size, int width) {
    if (size > UINT32_MAX) fail("MessagePack cannot hold anything of size {}", size);
    write_narrowest(lead, size, width, 64 - std::countl_zero(size));
  }

  void write_integer(int64_t number) {
    const auto bits = static_cast<uint64_t>(number);
    if (number >= -32 && number < 128) return write_token(bits, 0, 0);
    if (number > 0) return write_narrowest(0xCC, bits, 1, 64 - std::countl_zero(bits));
    write_narrowest(0xD0, bits, 1, 65 - std::countl_one(bits));
  }

  [[gnu::always_inline]] void write_text(std::string_view text) {
    if (text.size() >= 32) {
      write_size(0xD9, text.size(), 1);
      return out_.add(text);
    }
    out_.write([text](char* at) {
      *at = static_cast<char>(0xA0 + text.size());
      return copy_short(at + 1, text);
    });
  }

  void write_numeral(std::string_view digits) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc() || end != digits.end()) {
      // MessagePack has no type for a number that a double would change, so that goes as its digits.
      const std::optional<double> real = is_whole_number(digits) ? std::nullopt : lossless_real(digits);
      return real ? write(Value::real(*real)) : write_text(digits);
    }
    number > INT64_MAX ? write_token(0xCF, number, 8) : write_integer(static_cast<int64_t>(number));
  }

  void write_time(Moment time) {
    if (time.seconds < 0 || time.seconds > UINT32_MAX) return write_integer(time.seconds);
    out_.add('\xD7');
    write_token(0, static_cast<uint64_t>(time.seconds) << 32 | static_cast<uint32_t>(time.nanos), 8);
  }

  Appender out_;
};

template <class Argument>
void append_with(void (MsgpackWriter::*write)(Argument), std::string& out, std::type_identity_t<Argument> argument) {
  MsgpackWriter writer(out);
  (writer.*write)(argument);
  writer.flush();
}

}  // namespace

void append_msgpack(std::string& out, const Value& value) { append_with(&MsgpackWriter::write, out, value); }
void append_msgpack_array_head(std::string& out, size_t items) {
  append_with(&MsgpackWriter::write_array_head, out, items);
}
void append_msgpack_map_head(std::string& out, size_t fields) {
  append_with(&MsgpackWriter::write_map_head, out, fields);
}
void append_msgpack_binary_head(std::string& out, size_t bytes) {
  append_with(&MsgpackWriter::write_binary_head, out, bytes);
}
void append_msgpack_binary(std::string& out, std::string_view bytes) {
  append_msgpack_binary_head(out, bytes.size());
  out += bytes;
}

}  // namespace lagline
