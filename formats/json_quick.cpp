#include "formats/json_quick.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "formats/byte_scan.h"
#include "formats/short_copy.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kMostOpenMembers = 2048;
// This many digits fit a double exactly, as do the powers of ten, so that one division rounds correctly.
constexpr int kExactDigits = 15;
constexpr std::array<double, kExactDigits + 1> kPowersOfTen{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                            1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

/// Tells whether a key may be one of an object's earlier ones. Almost always they differ in length or at an end.
class KeySieve {
 public:
  [[gnu::always_inline]] bool may_repeat(std::string_view key, std::span<const Field> earlier) {
    const uint64_t bit = uint64_t{1} << (key.empty() ? 0 : (key.size() * 7 + key.front() * 3 + key.back()) % 64);
    if ((std::exchange(seen_, seen_ | bit) & bit) == 0) return false;
    return earlier.size() > 64 || std::ranges::any_of(earlier, [&](const Field& each) { return each.has_key(key); });
  }

 private:
  uint64_t seen_ = 0;
};

Value without_repeats(std::span<Field> fields) {
  std::unordered_map<std::string_view, size_t> place_of;
  for (const Field field : fields) fields[place_of.try_emplace(field.key, place_of.size()).first->second] = field;
  return Value::object(fields.first(place_of.size()));
}

/// Each function takes where its piece starts, and returns where it ends, or null to decline the document. That keeps
/// the place in a register. The members of all open containers lie on one stack, of which each gets the free end.
class QuickParser {
 public:
  QuickParser(std::string_view text, Arena& arena, std::span<Field> stack)
      : end_(text.end()), arena_(arena), stack_(stack) {}

  const char* document(const char* at, Value& value) {
    at = skip_blanks(at);
    at = is_at(at, '{') ? object(at + 1, value, stack_.data(), 1) : any_value(at, value, stack_.data(), 0);
    return at != nullptr ? skip_blanks(at) : nullptr;
  }

 private:
  [[nodiscard]] bool is_at(const char* at, char c) const { return at != end_ && *at == c; }

  [[gnu::always_inline]] const char* skip_blanks(const char* at) const {
    while (at != end_ && *at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r')) ++at;
    return at;
  }

  /// Moves past `c` if that comes next, blanks aside.
  [[gnu::always_inline]] bool take(const char*& at, char c) const {
    if (!is_at(at, c) && !is_at(at = skip_blanks(at), c)) return false;
    ++at;
    return true;
  }

  [[gnu::always_inline]] const char* any_value(const char* at, Value& value, Field* free, int depth) {
    if (take(at, '"')) {
      std::string_view text;
      at = string(at, text);
      value = Value::text(text);
      return at;
    }
    return at == end_ ? nullptr : is_digit(*at) || *at == '-' ? number(at, value) : rarer_value(at, value, free, depth);
  }

  const char* rarer_value(const char* at, Value& value, Field* free, int depth) {
    switch (*at) {
      case 't': value = Value::boolean(true); return word(at, "true");
      case 'f': value = Value::boolean(false); return word(at, "false");
      case 'n': value = {}; return word(at, "null");
      case '[': return depth < kMaxNesting ? array(at + 1, value, free, depth + 1) : nullptr;
      case '{':
        at = depth < kMaxNesting ? object(at + 1, value, free, depth + 1) : nullptr;
        if (at != nullptr) value = Value::object(arena_.copy(value.fields()));
        return at;
      default: return nullptr;
    }
  }

  [[nodiscard]] const char* word(const char* at, std::string_view spelling) const {
    return std::string_view(at, end_).starts_with(spelling) ? at + spelling.size() : nullptr;
  }

  /// Leaves its fields on the stack.
  const char* object(const char* at, Value& value, Field* const first, int depth) {
    Field* next = first;
    KeySieve sieve;
    bool may_repeat = false;
    if (!take(at, '}')) {
      do {
        std::string_view key;
        if (next == stack_.data() + stack_.size() || !take(at, '"')) return nullptr;
        if (at = string(at, key); at == nullptr || !take(at, ':')) return nullptr;
        may_repeat = may_repeat || sieve.may_repeat(key, {first, next});
        next->key = key;
        if (at = any_value(at, next->value, next + 1, depth); at == nullptr) return nullptr;
        ++next;
      } while (take(at, ','));
      if (!take(at, '}')) return nullptr;
    }
    value = may_repeat ? without_repeats({first, next}) : Value::object({first, next});
    return at;
  }

  const char* array(const char* at, Value& value, Field* const first, int depth) {
    Field* next = first;
    if (!take(at, ']')) {
      do {
        if (next == stack_.data() + stack_.size()) return nullptr;
        if (at = any_value(at, next->value, next + 1, depth); at == nullptr) return nullptr;
        ++next;
      } while (take(at, ','));
      if (!take(at, ']')) return nullptr;
    }
    const std::span<Value> items(arena_.allocate<Value>(next - first), next - first);
    for (size_t i = 0; i < items.size(); ++i) std::construct_at(&items[i], first[i].value);
    value = Value::array(items);
    return at;
  }

  [[gnu::always_inline]] const char* string(const char* at, std::string_view& text) {
    const char* const special = scan::find<scan::JsonSpecial>(at, end_);
    if (is_at(special, '"')) [[likely]] {
      text = {at, special};
      return special + 1;
    }
    const Unescaped result = string_with_escapes(at);
    text = result.text;
    return result.end;
  }

  struct Unescaped {
    std::string_view text;
    const char* end = nullptr;
  };

  [[gnu::noinline]] Unescaped string_with_escapes(const char* at) {
    const char* close = at;
    while (is_at(close = scan::find<scan::JsonSpecial>(close, end_), '\\') && close + 1 != end_) close += 2;
    if (!is_at(close, '"')) return {};
    // Escapes only shrink as they are read.
    char* const start = arena_.allocate<char>(close - at);
    for (char* out = start; at != nullptr;) {
      const char* const backslash = scan::find<scan::JsonSpecial>(at, close);
      out = copy_short(out, {at, backslash});
      if (backslash == close) return {{start, out}, close + 1};
      at = backslash[1] == 'u' ? code_point({backslash, close}, out) : short_escape(backslash, out);
    }
    return {};
  }

  static const char* short_escape(const char* backslash, char*& out) {
    constexpr std::string_view kLetters = "\"\\/bfnrt";
    constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
    const auto* const letter = std::ranges::find(kLetters, backslash[1]);
    if (letter == kLetters.end()) return nullptr;
    *out++ = kMeanings[letter - kLetters.begin()];
    return backslash + 2;
  }

  static const char* code_point(std::string_view text, char*& out) {
    const auto take_unit = [&]() -> std::optional<uint32_t> {
      uint32_t unit = 0;
      if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
      if (std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6) return std::nullopt;
      text.remove_prefix(6);
      return unit;
    };
    std::optional<uint32_t> point = take_unit();
    if (point && *point >> 11 == 0xD800 >> 11) {
      const std::optional<uint32_t> low = *point < 0xDC00 ? take_unit() : std::nullopt;
      if (!low || *low >> 10 != 0xDC00 >> 10) return nullptr;
      point = 0x10000 + ((*point - 0xD800) << 10) + (*low - 0xDC00);
    }
    if (!point) return nullptr;
    std::string bytes;
    append_utf8(bytes, *point);
    out = copy_short(out, bytes);
    return text.data();
  }

  [[gnu::always_inline]] const char* digits(const char* at, uint64_t& sum) const {
    for (; at != end_ && is_digit(*at); ++at) sum = sum * 10 + (*at - '0');
    return at;
  }

  const char* number(const char* const start, Value& value) const {
    const bool is_negative = *start == '-';
    const char* const first = start + (is_negative ? 1 : 0);
    uint64_t sum = 0;
    const char* const point = digits(first, sum);
    if (point == first || (*first == '0' && point != first + 1)) return nullptr;
    const char* const end = is_at(point, '.') ? digits(point + 1, sum) : point;
    if (end == point + 1) return nullptr;
    if (end - first > kExactDigits || is_at(end, 'e') || is_at(end, 'E')) return long_number(start, point, end, value);

    const auto whole = static_cast<int64_t>(sum);
    if (end == point) {
      value = Value::integer(is_negative ? -whole : whole);
    } else {
      const double size = static_cast<double>(whole) / kPowersOfTen[end - point - 1];
      value = Value::real(is_negative ? -size : size);
    }
    return end;
  }

  [[gnu::noinline]] const char* long_number(const char* start, const char* point, const char* end, Value& value) const {
    constexpr ptrdiff_t kLongest = 40;
    constexpr uint64_t kLargestExponent = 200;
    if (is_at(end, 'e') || is_at(end, 'E')) {
      const char* const first = end + (is_at(end + 1, '+') || is_at(end + 1, '-') ? 2 : 1);
      uint64_t exponent = 0;
      end = digits(first, exponent);
      if (end == first || end - first > 3 || exponent > kLargestExponent) return nullptr;
    }
    if (end - start > kLongest) return nullptr;
    if (end != point) {
      const std::optional<double> real = parse_real({start, end});
      value = Value::real(real.value_or(0));
      return real ? end : nullptr;
    }
    const std::optional<int64_t> whole = parse_integer({start, end});
    value = Value::integer(whole.value_or(0));
    return whole ? end : nullptr;
  }

  const char* const end_;
  Arena& arena_;
  const std::span<Field> stack_;
};

}  // namespace

bool QuickJsonReader::read(std::string_view text, Arena& arena, Value& value) {
  // A member takes two bytes at the least. Most readers see only short documents.
  const size_t most_members = std::min(text.size() / 2, kMostOpenMembers);
  if (open_members_.size() < most_members) open_members_.resize(most_members);
  return !text.empty() && QuickParser(text, arena, open_members_).document(text.data(), value) == text.end();
}

Value object_of(std::span<Field> fields) {
  KeySieve sieve;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (sieve.may_repeat(fields[i].key, fields.first(i))) return without_repeats(fields);
  }
  return Value::object(fields);
}

}  // namespace lagline
