// The methods of String that take no pattern. Positions count UTF-8 characters, and a stray byte is one of them.
#include <algorithm>
#include <clocale>
#include <cwctype>

#include "formats/text.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

std::string_view take_character(std::string_view& text) {
  const size_t size = static_cast<unsigned char>(text[0]) < 0x80 ? 1 : std::max<size_t>(1, utf8_sequence_length(text));
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(size);
  return character;
}

std::string_view after_characters(std::string_view text, size_t skipped) {
  for (; skipped > 0 && !text.empty(); --skipped) take_character(text);
  return text;
}

char32_t code_point_of(std::string_view character) {
  if (utf8_sequence_length(character) == 0) fail("invalid byte sequence in UTF-8");
  return decode_utf8(character);
}

Object index_string(const Call& c) {
  if (c[0].is(Type::Regexp)) return matched_part(c);
  if (c[0].is(Type::String) && !c.has(1)) return c.text().find(c[0].to_str()) != kNowhere ? c[0] : Object();
  const auto length = static_cast<int64_t>(length_of(c.text()));
  std::optional<Slice> slice;
  if (c.has(1) || c[0].is(Type::Range)) {
    slice = slice_of(length, c);
  } else if (const int64_t index = c[0].to_int(); index >= -length && index < length) {
    slice = {static_cast<size_t>(floor_mod(index, length)), 1};
  }
  if (!slice) return {};
  const std::string_view rest = after_characters(c.text(), slice->start);
  return string(rest.substr(0, rest.size() - after_characters(rest, slice->size).size()));
}

Object concatenate(const Call& c) {
  return build_string(c.arena, [&](std::string& out) {
    out += c.text();
    for (const Object& more : c.arguments) out += more.to_str();
  });
}

Object repeat(const Call& c) {
  if (c[0].to_int() < 0) fail("negative argument");
  const size_t times = c.text().empty() ? 0 : c[0].to_int();
  check_string_size(times);
  check_string_size(times * c.text().size());
  return build_string(c.arena, [&](std::string& out) {
    for (size_t i = 0; i < times; ++i) out += c.text();
  });
}

enum class Case { Lower, Upper };

void append_in_case(std::string& out, std::string_view character, Case wanted) {
  // The process's own locale must not decide what a config means.
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (character.size() == 1) {
    out += wanted == Case::Upper ? ascii_upper(character[0]) : ascii_lower(character[0]);
    return;
  }
  if (unicode == nullptr) fail("changing the case of text beyond ASCII needs the C.UTF-8 locale");
  append_utf8(out, (wanted == Case::Upper ? towupper_l : towlower_l)(code_point_of(character), unicode));
}

template <Case First, Case Rest = First>
Object change_case(const Call& c) {
  const bool only_ascii = c.has(0);
  if (only_ascii && c[0].to_str() != "ascii") fail("of the options for case, only :ascii is supported");
  return build_string(c.arena, [&](std::string& out) {
    std::string_view rest = c.text();
    for (Case wanted = First; !rest.empty(); wanted = Rest) {
      const std::string_view character = take_character(rest);
      if (only_ascii && character.size() > 1) {
        out += character;
      } else {
        append_in_case(out, character, wanted);
      }
    }
  });
}

constexpr std::string_view kStripped{" \t\n\v\f\r\0", 7};
std::string_view lstrip(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kStripped), text.size()));
}
std::string_view rstrip(std::string_view text) { return text.substr(0, text.find_last_not_of(kStripped) + 1); }

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.substr(0, text.size() - (text.ends_with(suffix) ? suffix.size() : 0));
}

Object delete_prefix(const Call& c) {
  return string(c.text().substr(c.text().starts_with(c[0].to_str()) ? c[0].to_str().size() : 0));
}

Object chomp(const Call& c) {
  if (c.has(0) && c[0].is(Type::Nil)) return c.self;
  if (c.has(0) && c[0].to_str().empty()) {
    std::string_view text = c.text();
    while (text.ends_with('\n')) text = without_suffix(without_suffix(text, "\n"), "\r");
    return string(text);
  }
  if (c.has(0) && c[0].to_str() != "\n") return string(without_suffix(c.text(), c[0].to_str()));
  return string(without_suffix(without_suffix(c.text(), "\n"), "\r"));
}

Object ends_with(const Call& c) {
  return boolean(std::ranges::any_of(c.arguments, [&](const Object& end) { return c.text().ends_with(end.to_str()); }));
}

enum class Side { Left, Right };

template <Side TextSide>
Object justify(const Call& c) {
  const std::string_view padding = c.has(1) ? c[1].to_str() : " ";
  if (padding.empty()) fail("zero width padding");
  const size_t width = std::max<int64_t>(c[0].to_int(), 0);
  check_string_size(width);
  return build_string(c.arena, [&](std::string& out) {
    if (TextSide == Side::Left) out += c.text();
    std::string_view rest;
    for (size_t length = length_of(c.text()); length < width; ++length) {
      if (rest.empty()) rest = padding;
      out += take_character(rest);
    }
    if (TextSide == Side::Right) out += c.text();
  });
}

/// The characters that a text such as "a-z_" or "^0-9" lists, for tr and delete.
class CharacterList {
 public:
  CharacterList(std::string_view text, bool may_negate)
      : negated_(may_negate && text.size() > 1 && text[0] == '^'), text_(text.substr(negated_ ? 1 : 0)) {}

  /// Where the list has `wanted`. A negated list has all of its characters past the end of any other.
  [[nodiscard]] std::optional<size_t> position_of(std::string_view wanted) const {
    const bool stray_byte = utf8_sequence_length(wanted) == 0;
    std::optional<size_t> position;
    size_t passed = 0;
    for (std::string_view rest = text_; !rest.empty() && !stray_byte;) {
      const auto [low, high] = take_range(rest);
      if (const char32_t c = code_point_of(wanted); c >= low && c <= high) position = passed + c - low;
      passed += high - low + 1;
    }
    if (!negated_) return position;
    return position ? std::nullopt : std::optional(SIZE_MAX);
  }

  /// Appends the character at `position`, else the last one, if there is any.
  void append(std::string& out, size_t position) const {
    for (std::string_view rest = text_; !rest.empty();) {
      const auto [low, high] = take_range(rest);
      if (position <= high - low) return append_utf8(out, low + static_cast<char32_t>(position));
      if (rest.empty()) return append_utf8(out, high);
      position -= high - low + 1;
    }
  }

 private:
  static std::pair<char32_t, char32_t> take_range(std::string_view& text) {
    if (text.starts_with("\\-") || text.starts_with("\\^") || text.starts_with("\\\\")) text.remove_prefix(1);
    const char32_t low = code_point_of(take_character(text));
    if (text.size() < 2 || text[0] != '-') return {low, low};
    text.remove_prefix(1);
    const char32_t high = code_point_of(take_character(text));
    if (high < low) fail("invalid range in string transliteration");
    return {low, high};
  }

  bool negated_;
  std::string_view text_;
};

Value transliterate(std::string_view text, std::string_view from, std::string_view to, Arena& arena) {
  const CharacterList old_characters(from, true);
  const CharacterList new_characters(to, false);
  return build_string(arena, [&](std::string& out) {
    while (!text.empty()) {
      const std::string_view character = take_character(text);
      if (const auto position = old_characters.position_of(character)) {
        new_characters.append(out, *position);
      } else {
        out += character;
      }
    }
  });
}

Object tr(const Call& c) { return transliterate(c.text(), c[0].to_str(), c[1].to_str(), c.arena); }

/// Whether each of the lists that are the arguments has this character.
bool is_listed(const Call& c, std::string_view character) {
  return std::ranges::all_of(c.arguments, [&](const Object& list) {
    return CharacterList(list.to_str(), true).position_of(character).has_value();
  });
}

Object delete_characters(const Call& c) {
  return build_string(c.arena, [&](std::string& out) {
    for (std::string_view rest = c.text(); !rest.empty();) {
      if (const std::string_view character = take_character(rest); !is_listed(c, character)) out += character;
    }
  });
}

Object characters(const Call& c) {
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (std::string_view rest = c.text(); !rest.empty();) out.push_back(Value::text(take_character(rest)));
  });
}

Object lines(const Call& c) {
  const Keywords keywords(c, 1, {"chomp"});
  const std::string_view separator = keywords.rest.has(0) ? c[0].to_str() : "\n";
  if (separator.empty()) fail("lines takes no empty separator; use split");
  return build_array(c.arena, [&](std::vector<Value>& out) {
    for (std::string_view rest = c.text(); !rest.empty();) {
      std::string_view line = rest.substr(0, std::min(rest.find(separator), rest.size()) + separator.size());
      rest.remove_prefix(line.size());
      if (keywords["chomp"].truthy() && line.ends_with(separator)) {
        line = without_suffix(without_suffix(line, separator), separator == "\n" ? "\r" : "");
      }
      out.push_back(Value::text(line));
    }
  });
}

Object reverse(const Call& c) {
  char* reversed = c.arena.allocate<char>(c.text().size());
  for (std::string_view rest = c.text(); !rest.empty();) {
    const std::string_view character = take_character(rest);
    std::ranges::copy(character, reversed + rest.size());
  }
  return string({reversed, c.text().size()});
}

Object squeeze(const Call& c) {
  return build_string(c.arena, [&](std::string& out) {
    std::string_view previous;
    for (std::string_view rest = c.text(); !rest.empty();) {
      const std::string_view character = take_character(rest);
      if (character != previous || !is_listed(c, character)) out += character;
      previous = character;
    }
  });
}

Object count_characters(const Call& c) { return count(length_of(c.text()) - length_of(delete_characters(c).to_str())); }

Object byteslice(const Call& c) {
  if (!c.has(1) && !c[0].is(Type::Range)) {
    const int64_t size = std::ssize(c.text());
    const int64_t index = c[0].to_int();
    return index >= -size && index < size ? string(c.text().substr(floor_mod(index, size), 1)) : Object();
  }
  const std::optional<Slice> slice = slice_of(c.text().size(), c);
  return slice ? string(c.text().substr(slice->start, slice->size)) : Object();
}

}  // namespace

size_t length_of(std::string_view text) {
  size_t length = 0;
  for (; !text.empty(); ++length) take_character(text);
  return length;
}

std::optional<size_t> offset_of(std::string_view text, int64_t position) {
  const auto length = static_cast<int64_t>(length_of(text));
  if (position < -length || position > length) return std::nullopt;
  return text.size() - after_characters(text, position < 0 ? position + length : position).size();
}

Value without_characters(std::string_view text, std::string_view set, Arena& arena) {
  return transliterate(text, set, "", arena);
}

void define_string_methods(MethodTables& tables) {
  tables.define(Type::String,
                {
                    {"[] slice", {1, 2}, Type::String | Type::Nil, index_string},
                    {"+ <<", {1, Arity::kMany}, Type::String, concatenate},
                    {"*", 1, Type::String, repeat},
                    {"length size", 0, Type::Integer, [](const Call& c) { return count(length_of(c.text())); }},
                    {"bytesize", 0, Type::Integer, [](const Call& c) { return count(c.text().size()); }},
                    {"empty?", 0, Type::Boolean, [](const Call& c) { return boolean(c.text().empty()); }},
                    {"include?", 1, Type::Boolean,
                     [](const Call& c) { return boolean(c.text().find(c[0].to_str()) != kNowhere); }},
                    {"end_with?", {0, Arity::kMany}, Type::Boolean, ends_with},
                    {"downcase", {0, 1}, Type::String, change_case<Case::Lower>},
                    {"upcase", {0, 1}, Type::String, change_case<Case::Upper>},
                    {"capitalize", {0, 1}, Type::String, change_case<Case::Upper, Case::Lower>},
                    {"strip", 0, Type::String, [](const Call& c) { return string(lstrip(rstrip(c.text()))); }},
                    {"lstrip", 0, Type::String, [](const Call& c) { return string(lstrip(c.text())); }},
                    {"rstrip", 0, Type::String, [](const Call& c) { return string(rstrip(c.text())); }},
                    {"chomp", {0, 1}, Type::String, chomp},
                    {"delete_prefix", 1, Type::String, delete_prefix},
                    {"delete_suffix", 1, Type::String,
                     [](const Call& c) { return string(without_suffix(c.text(), c[0].to_str())); }},
                    {"ljust", {1, 2}, Type::String, justify<Side::Left>},
                    {"rjust", {1, 2}, Type::String, justify<Side::Right>},
                    {"tr", 2, Type::String, tr},
                    {"delete", {1, Arity::kMany}, Type::String, delete_characters},
                    {"count", {1, Arity::kMany}, Type::Integer, count_characters},
                    {"squeeze", {0, Arity::kMany}, Type::String, squeeze},
                    {"reverse", 0, Type::String, reverse},
                    {"chars", 0, Type::Array, characters},
                    {"lines", {0, 2}, Type::Array, lines},
                    {"byteslice", {1, 2}, Type::String | Type::Nil, byteslice},
                });
  tables.define(Type::Kernel, {
                                  {"String", 1, Type::String,
                                   [](const Call& c) -> Object {
                                     return build_string(c.arena, [&](std::string& out) { c[0].append_to_s(out); });
                                   }},
                              });
}

}  // namespace lagline::ruby
