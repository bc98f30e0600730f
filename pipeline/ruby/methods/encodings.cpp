// The methods of String that concern its encoding. Strings carry no encoding here, and are treated as UTF-8.
#include <algorithm>

#include "formats/encoding.h"
#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

enum class Encoding { Utf8, Ascii, Binary, Latin1 };

Encoding encoding_named(std::string_view written) {
  const std::string name = ascii_upper(written);
  if (name == "UTF-8") return Encoding::Utf8;
  if (name == "US-ASCII" || name == "ASCII") return Encoding::Ascii;
  if (name == "BINARY" || name == "ASCII-8BIT") return Encoding::Binary;
  if (name == "ISO-8859-1") return Encoding::Latin1;
  fail("all text is UTF-8; record_modifier's char_encoding converts {}", printable(written));
}

/// The bytes at the start of `text` that form one invalid sequence: a character that was cut short, or a single byte.
size_t size_of_fault(std::string_view text) {
  size_t size = std::min<size_t>(3, text.size());
  while (size > 1 && utf8_sequence_length(std::string(text.substr(0, size)) + "\x80\x80") <= size) --size;
  return size;
}

template <class Replace>
Object scrubbed(const Call& c, Replace replace) {
  return build_string(c.arena, [&](std::string& out) {
    for (std::string_view rest = c.text(); !rest.empty(); check_string_size(out.size())) {
      const size_t valid = utf8_sequence_length(rest);
      const std::string_view piece = rest.substr(0, valid != 0 ? valid : size_of_fault(rest));
      out += valid != 0 ? piece : replace(piece);
      rest.remove_prefix(piece.size());
    }
  });
}

Object scrub(const Call& c) {
  return scrubbed(c, [&](std::string_view) { return c.has(0) && c[0].truthy() ? c[0].to_str() : "\uFFFD"; });
}

Object scrub_by_block(const Call& c) {
  return scrubbed(c, [&](std::string_view bytes) { return c.block(string(bytes)).to_str(); });
}

Object encode(const Call& c) {
  const Keywords keywords(c, 2, {"invalid", "undef", "replace"});
  const Encoding to = keywords.rest.has(0) ? encoding_named(c[0].to_str()) : Encoding::Utf8;
  const Encoding from = keywords.rest.has(1) ? encoding_named(c[1].to_str()) : Encoding::Utf8;
  if (to == Encoding::Latin1) fail("all text is UTF-8; record_modifier's char_encoding converts to ISO-8859-1");
  const auto replacement = [&](std::string_view fault) -> std::string_view {
    if (!keywords[fault].truthy())
      fail("the text has {} for this encoding", fault == "undef" ? "a character that is undefined" : "invalid bytes");
    return keywords["replace"].truthy() ? keywords["replace"].to_str() : to == Encoding::Utf8 ? "\uFFFD" : "?";
  };
  if (from == to && (!keywords["invalid"].truthy() || from == Encoding::Binary)) return c.self;
  return build_string(c.arena, [&](std::string& out) {
    for (std::string_view rest = c.text(); !rest.empty(); check_string_size(out.size())) {
      const auto byte = static_cast<unsigned char>(rest[0]);
      const size_t valid = from == Encoding::Utf8                    ? utf8_sequence_length(rest)
                           : from == Encoding::Ascii && byte >= 0x80 ? 0
                                                                     : 1;
      const size_t size = valid != 0 ? valid : from == Encoding::Utf8 ? size_of_fault(rest) : 1;
      if (valid == 0) {
        out += replacement("invalid");
      } else if (byte < 0x80 || from == to) {
        out += rest.substr(0, size);
      } else if (from == Encoding::Latin1 && to == Encoding::Utf8) {
        append_utf8(out, byte);
      } else {
        out += replacement("undef");
      }
      rest.remove_prefix(size);
    }
  });
}

void check_is_utf8(std::string_view name) {
  if (encoding_named(name) != Encoding::Utf8)
    fail("all text is UTF-8; to convert other text, write encode('UTF-8', '{}')", name);
}

Object force_encoding(const Call& c) {
  check_is_utf8(c[0].to_str());
  return c.self;
}

template <auto Check>
NodePtr checked_name(std::string_view name) {
  Check(name);
  return node::string(std::string(name));
}

}  // namespace

void define_encoding_methods(MethodTables& tables) {
  tables.define(Type::String, {
                                  {"scrub", {0, 1}, Type::String, scrub},
                                  {"valid_encoding?", 0, Type::Boolean,
                                   [](const Call& c) { return boolean(is_valid_utf8(c.text())); }},
                                  {"force_encoding", 1, Type::String, force_encoding, checked_name<check_is_utf8>},
                                  {"encode", {0, 3}, Type::String, encode, checked_name<encoding_named>},
                              });
  tables.define_with_block(Type::String, {{"scrub", 0, Type::String, scrub_by_block}});
}

}  // namespace lagline::ruby
