// The methods of Digest, SecureRandom, Base64, CGI and URI.
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <charconv>

#include "formats/base64.h"
#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr size_t kBase64LineBytes = 45;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
std::string_view text_of(const unsigned char* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

void append_hex(std::string& out, std::string_view bytes, std::string_view digits = "0123456789abcdef") {
  for (const unsigned char byte : bytes) out.append({digits[byte >> 4], digits[byte & 15]});
}

Object hex(std::string_view bytes, Arena& arena) {
  return build_string(arena, [&](std::string& out) { append_hex(out, bytes); });
}

std::string_view base64(std::string_view bytes, Arena& arena) {
  check_string_size(bytes.size());
  return arena.copy(to_base64(bytes));
}

Object base64_lines(const Call& c) {
  return build_string(c.arena, [&](std::string& out) {
    for (size_t at = 0; at < c[0].to_str().size(); at += kBase64LineBytes) {
      out.append(base64(c[0].to_str().substr(at, kBase64LineBytes), c.arena)) += '\n';
    }
  });
}

/// Skips any character that is not Base64, and needs no padding.
Object decode_base64(const Call& c) {
  check_string_size(c[0].to_str().size());
  size_t digit_count = 0;
  const Value padded = build_string(c.arena, [&](std::string& out) {
    for (const char digit : c[0].to_str()) {
      if (digit == '=' && digit_count % 4 >= 2) break;
      if (!is_letter(digit) && !is_digit(digit) && digit != '+' && digit != '/') continue;
      out += digit;
      ++digit_count;
    }
    out.append(-digit_count % 4, 'A');
  });
  auto* bytes = c.arena.allocate<unsigned char>(padded.as_text().size());
  EVP_DecodeBlock(bytes, bytes_of(padded.as_text()), static_cast<int>(padded.as_text().size()));
  return string(text_of(bytes, digit_count * 3 / 4));
}

Object decode_strict_base64(const Call& c) {
  const Object bytes = decode_base64(c);
  if (base64(bytes.to_str(), c.arena) != c[0].to_str()) fail("invalid base64");
  return bytes;
}

std::string_view digest(const Call& c) {
  const std::string_view name = c.self.as<Constant>().name;
  const EVP_MD* kind = name.ends_with("MD5")      ? EVP_md5()
                       : name.ends_with("SHA1")   ? EVP_sha1()
                       : name.ends_with("SHA256") ? EVP_sha256()
                                                  : EVP_sha512();
  auto* bytes = c.arena.allocate<unsigned char>(EVP_MAX_MD_SIZE);
  unsigned size = 0;
  if (EVP_Digest(c[0].to_str().data(), c[0].to_str().size(), bytes, &size, kind, nullptr) != 1)
    fail("OpenSSL offers no {}", name);
  return text_of(bytes, size);
}

std::span<unsigned char> random_bytes(int64_t size, Arena& arena) {
  if (size < 0) fail("negative string size");
  check_string_size(size);
  auto* bytes = arena.allocate<unsigned char>(size);
  if (RAND_bytes(bytes, static_cast<int>(size)) != 1) fail("OpenSSL has no random bytes to give");
  return {bytes, static_cast<size_t>(size)};
}

Object random_hex(const Call& c) {
  const std::span<unsigned char> bytes = random_bytes(c.has(0) && c[0].truthy() ? c[0].to_int() : 16, c.arena);
  return hex(text_of(bytes.data(), bytes.size()), c.arena);
}

Object uuid(const Call& c) {
  const std::span<unsigned char> bytes = random_bytes(16, c.arena);
  bytes[6] = (bytes[6] & 0x0F) | 0x40;  // version 4
  bytes[8] = (bytes[8] & 0x3F) | 0x80;  // RFC 4122's variant
  return build_string(c.arena, [&](std::string& out) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (i == 4 || i == 6 || i == 8 || i == 10) out += '-';
      append_hex(out, text_of(&bytes[i], 1));
    }
  });
}

/// CGI and URI differ in one character that they leave alone.
template <char Kept>
Object form_encoded(const Call& c) {
  const Object text =
      c.self.is(Type::Uri) ? build_string(c.arena, [&](std::string& out) { c[0].append_to_s(out); }) : c[0];
  return build_string(c.arena, [&](std::string& out) {
    for (const char& byte : text.to_str()) {
      if (is_word_char(byte) || byte == '-' || byte == '.' || byte == Kept) {
        out += byte;
      } else if (byte == ' ') {
        out += '+';
      } else {
        append_hex(out += '%', {&byte, 1}, "0123456789ABCDEF");
      }
    }
  });
}

Object form_decoded(const Call& c) {
  if (c.has(1)) operate(c[0], "force_encoding", c[1], c);
  return build_string(c.arena, [&](std::string& out) {
    const std::string_view text = c[0].to_str();
    for (const char* at = text.begin(); at != text.end(); ++at) {
      unsigned char byte = 0;
      if (*at == '%' && text.end() - at > 2 && std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3) {
        out += static_cast<char>(byte);
        at += 2;
      } else {
        if (*at == '%' && c.self.is(Type::Uri)) fail("invalid %-encoding ({})", printable(text, 60));
        out += *at == '+' ? ' ' : *at;
      }
    }
  });
}

}  // namespace

void define_codec_methods(MethodTables& tables) {
  tables.define(Type::Digest,
                {
                    {"hexdigest", 1, Type::String, [](const Call& c) { return hex(digest(c), c.arena); }},
                    {"base64digest", 1, Type::String, [](const Call& c) { return string(base64(digest(c), c.arena)); }},
                });
  tables.define(Type::SecureRandom, {{"uuid", 0, Type::String, uuid}, {"hex", {0, 1}, Type::String, random_hex}});
  tables.define(Type::Base64, {
                                  {"encode64", 1, Type::String, base64_lines},
                                  {"strict_encode64", 1, Type::String,
                                   [](const Call& c) { return string(base64(c[0].to_str(), c.arena)); }},
                                  {"decode64", 1, Type::String, decode_base64},
                                  {"strict_decode64", 1, Type::String, decode_strict_base64},
                              });
  tables.define(Type::Cgi,
                {{"escape", 1, Type::String, form_encoded<'~'>}, {"unescape", {1, 2}, Type::String, form_decoded}});
  tables.define(Type::Uri, {
                               {"encode_www_form_component", 1, Type::String, form_encoded<'*'>},
                               {"decode_www_form_component", {1, 2}, Type::String, form_decoded},
                           });
}

}  // namespace lagline::ruby
