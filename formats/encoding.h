#pragma once

#include <string>
#include <string_view>

#include "formats/value.h"

namespace lagline {

/// A character encoding, converted by the C library's iconv. Any thread may use it.
class Encoding {
 public:
  /// Takes Ruby's names and iconv's, in any case. Throws Error.
  explicit Encoding(std::string_view name);

  /// As iconv spells it.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_utf8() const { return name_ == "UTF-8"; }
  /// The bytes in its smallest character: 2 for UTF-16, 4 for UTF-32, else 1.
  [[nodiscard]] size_t unit_size() const;

  // These append to `out`. A character that cannot be converted becomes U+FFFD, or else a question mark. They return
  // the number of such replacements.
  size_t to_utf8(std::string& out, std::string_view text) const;
  size_t from_utf8(std::string& out, std::string_view text) const;

  bool operator==(const Encoding&) const = default;

 private:
  std::string name_;
};

/// The form of UTF-16 or UTF-32 that the byte order mark at `start` names, such as "UTF-16LE". Empty without one.
std::string_view wide_encoding_of(std::string_view start);

/// Quick where most of the text is ASCII.
bool is_valid_utf8(std::string_view text);

/// Converts every string in a value. It converts through UTF-8, where the length of a bad character is known.
class Transcoder {
 public:
  /// Throws Error.
  Transcoder(std::string_view from, std::string_view to) : from_(from), to_(to) {}

  [[nodiscard]] bool changes_encoding() const { return from_ != to_; }
  /// Adds the number of replacements to `replaced`, if that is not null.
  Value convert(const Value& value, Arena& arena, size_t* replaced = nullptr) const;

 private:
  Value convert_text(std::string_view text, Arena& arena, size_t* replaced) const;

  Encoding from_;
  Encoding to_;
};

}  // namespace lagline
