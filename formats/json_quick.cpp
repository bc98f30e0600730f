#include "formats/json_quick.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "formats/byte_scan.h"
#include "formats/key_table.h"
#include "formats/numeral.h"
#include "formats/short_copy.h"
#include "formats/text.h"

namespace lagline {
namespace {

constexpr size_t kMaxOpenMembers = 2048;
// This many digits fit a double exactly, as do the powers of ten, so that one division rounds correctly.
constexpr int kExactDigits = 15;
constexpr std::array<double, kExactDigits + 1> kPowersOfTen{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                            1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

/// Tells whether a key may be one of an object's earlier ones. Almost always they differ in length or at an end.
class DuplicateKeyFilter {
 public:
  [[gnu::always_inline]] bool may_repeat(std::string_view key, std::span<const Field> earlier) {
    const uint64_t bit = uint64_t{1} << (key.empty() ? 0 : (key.size() * 7 + key.front() * 3 + key.back()) % 64);
    if ((std::exchange(seen_, seen_ | bit) & bit) == 0) return false;
    return earlier.size() > 64 || std::ranges::any_of(earlier, [&](const Field& each) { return each.has_key(key); });
  }

 private:
  uint64_t seen_ = 0;
};

/// With a flat table, which for millions of keys takes a fifth of the memory of a node for each.
Value without_repeats(std::span<Field> fields) {
  constexpr uint32_t kFree = UINT32_MAX;
  std::vector<uint32_t> places(2 * fields.size() + 1, kFree);
  uint32_t kept = 0;
  for (const Field field : fields) {
    size_t slot = std::hash<std::string_view>()(field.key) % places.size();
    while (places[slot] != kFree && fields[places[slot]].key != field.key) slot = (slot + 1) % places.size();
    if (places[slot] == kFree) places[slot] = kept++;
    fields[places[slot]] = field;
  }
  return Value::object(fields.first(kept));
}

/// A key that a batch has had.
struct KnownKey {
  /// Whether the bytes at `at` are its `lead`.
  [[gnu::always_inline]] bool starts(const char* at, const char* end) const {
    if (end - at < 16) return !lead.empty() && std::string_view(at, end).starts_with(lead);
    const uint64_t difference =
        ((load<uint64_t>(at) & masks[0]) ^ words[0]) | ((load<uint64_t>(at + 8) & masks[1]) ^ words[1]);
    return difference == 0 && (lead.size() <= 16 || std::string_view(at, end).starts_with(lead));
  }

  void set_lead(std::string_view text) {
    lead = text;
    opens_text = text.ends_with('"');
    words = masks = {};
    std::memcpy(words.data(), text.data(), std::min(text.size(), sizeof words));
    std::memset(masks.data(), 0xFF, std::min(text.size(), sizeof masks));
  }

  // The first 16 bytes of the lead. As they stand here, they match nothing.
  std::array<uint64_t, 2> words{1, 1};
  std::array<uint64_t, 2> masks{};
  std::string_view lead;  // the quoted key, its colon, any blanks around them, and the quote that opens a text
  std::string_view name;
  KnownKey* next = nullptr;          // the key that followed it last time
  KnownKey* first_member = nullptr;  // of the last object that was its value
  uint32_t last_object = 0;          // the last one that it was in
  KeyTable::Id id = KeyTable::kRecord;
  KeyTable::Id parent = KeyTable::kNoRoom;
  bool opens_text = false;
};

class KnownKeys {
 public:
  void clear() {
    table_.clear();
    keys_.clear();
    keys_.reserve(KeyTable::kCapacity);
    add(KeyTable::kNoRoom, {});
    by_start_.fill(KeyTable::kRecord);
    objects = 0;
    is_full = false;
  }

  KnownKey& record() { return keys_.front(); }

  /// Null if there is no room for it.
  KnownKey* find_or_add(const KnownKey& parent, std::string_view name) {
    const KeyTable::Id id = table_.find_or_add(parent.id, name);
    is_full = id == KeyTable::kNoRoom;
    return is_full ? nullptr : id < keys_.size() ? &keys_[id] : &add(parent.id, name);
  }

  /// The key that was last noted for these first 8 bytes of a lead, or some other.
  KnownKey& guess(uint64_t start) { return keys_[by_start_[slot_among<KeyTable::kCapacity>(start)]]; }
  void note_start(uint64_t start, const KnownKey& key) { by_start_[slot_among<KeyTable::kCapacity>(start)] = key.id; }

  uint32_t objects = 0;
  bool is_full = false;

 private:
  /// Until they are known, its neighbours are the record, which matches nothing.
  KnownKey& add(KeyTable::Id parent, std::string_view name) {
    const auto id = static_cast<KeyTable::Id>(keys_.size());
    return keys_.emplace_back(
        KnownKey{.name = name, .next = keys_.data(), .first_member = keys_.data(), .id = id, .parent = parent});
  }

  std::array<KeyTable::Id, KeyTable::kCapacity> by_start_{};
  KeyTable table_;
  std::vector<KnownKey> keys_;  // they never move
};

/// Each function takes where its piece starts, and returns where it ends, or null to decline the document. That keeps
/// the place in a register. The members of all open containers lie on one stack, of which each gets the free end.
class QuickParser {
 public:
  QuickParser(std::string_view text, Arena& arena, std::span<Field> stack)
      : end_(text.end()), is_short_(text.size() < 16), arena_(arena), stack_(stack) {}

  const char* record(const char* at, Value& value, KnownKeys& keys) {
    if (is_short_ || !take(at, '{')) return nullptr;
    at = known_object(at, value, stack_.data(), keys, keys.record(), 1);
    return at != nullptr ? skip_blanks(at) : nullptr;
  }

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
    if (at != end_ && is_digit(*at)) return number(at, value);
    if (take(at, '"')) return text_until(at, find_special(at), value);
    return at == end_ ? nullptr : rarer_value(at, value, free, depth);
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
      default: return number(at, value);
    }
  }

  [[nodiscard]] const char* word(const char* at, std::string_view spelling) const {
    return std::string_view(at, end_).starts_with(spelling) ? at + spelling.size() : nullptr;
  }

  /// Leaves its fields on the stack.
  const char* object(const char* at, Value& value, Field* const first, int depth) {
    Field* next = first;
    DuplicateKeyFilter sieve;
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

  /// Like object(), where the object is the value of `owner`. The text must not be short.
  const char* known_object(const char* at, Value& value, Field* const first, KnownKeys& keys, KnownKey& owner,
                           int depth) {
    const char* const end = end_;
    const uint32_t object = ++keys.objects;
    const Field* const stack_end = stack_.data() + stack_.size();
    Field* next = first;
    for (KnownKey** prediction = &owner.first_member; next != first || !is_at(at, '}');) {
      KnownKey* key = *prediction;
      if (!key->starts(at, end)) [[unlikely]] {
        if (key = find_key(at, keys, owner); key == nullptr) return nullptr;
        *prediction = key;
      }
      if (std::exchange(key->last_object, object) == object || next == stack_end) return nullptr;
      prediction = &key->next;
      at += key->lead.size();
      Field& field = *next++;
      field.key = key->name;
      if (key->opens_text) {
        const char* const special = scan::find_in_long<scan::JsonSpecial>(at, end);
        if (end - special >= 2 && std::memcmp(special, "\",", 2) == 0) [[likely]] {
          field.value = Value::text({at, special});
          at = special + 2;
          continue;
        }
        at = text_until(at, special, field.value);
      } else if (is_at(at, '{') && depth < kMaxNesting) {
        if (at = known_object(at + 1, field.value, next, keys, *key, depth + 1); at == nullptr) return nullptr;
        field.value = Value::object(arena_.copy(field.value.fields()));
      } else {
        at = any_value(at, field.value, next, depth);
      }
      if (at == nullptr) return nullptr;
      if (!take(at, ',')) break;
    }
    value = Value::object({first, next});
    return take(at, '}') ? at : nullptr;
  }

  [[gnu::noinline]] KnownKey* find_key(const char* at, KnownKeys& keys, const KnownKey& owner) {
    if (end_ - at < 8) return learn_key(at, keys, owner);
    const auto start = load<uint64_t>(at);
    if (KnownKey& guess = keys.guess(start); guess.parent == owner.id && guess.starts(at, end_)) return &guess;
    KnownKey* key = learn_key(at, keys, owner);
    if (key != nullptr) keys.note_start(start, *key);
    return key;
  }

  /// Reads the key at `start`, and gives it the lead that it has there.
  [[gnu::noinline]] KnownKey* learn_key(const char* const start, KnownKeys& keys, const KnownKey& owner) {
    const char* at = start;
    std::string_view name;
    if (!take(at, '"')) return nullptr;
    if (at = string(at, name); at == nullptr || !take(at, ':')) return nullptr;
    take(at, '"');
    const std::string_view lead(start, at);
    KnownKey* key = keys.find_or_add(owner, name);
    if (key != nullptr && !equal_short(key->lead, lead)) key->set_lead(lead);
    return key;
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
    Value value;
    at = text_until(at, find_special(at), value);
    text = value.as_text();
    return at;
  }

  /// `special` is the first such byte from `at` on.
  [[gnu::always_inline]] const char* text_until(const char* at, const char* special, Value& value) {
    if (is_at(special, '"')) [[likely]] {
      value = Value::text({at, special});
      return special + 1;
    }
    const Unescaped result = string_with_escapes(at, special);
    value = Value::text(result.text);
    return result.end;
  }

  [[gnu::always_inline]] const char* find_special(const char* at) const {
    return is_short_ ? scan::find<scan::JsonSpecial>(at, end_) : scan::find_in_long<scan::JsonSpecial>(at, end_);
  }

  struct Unescaped {
    std::string_view text;
    const char* end = nullptr;
  };

  [[gnu::noinline]] Unescaped string_with_escapes(const char* at, const char* backslash) {
    const char* close = backslash;
    while (is_at(close, '\\') && close + 1 != end_) close = find_special(close + 2);
    if (!is_at(close, '"')) return {};
    // Escapes only shrink as they are read.
    char* const start = arena_.allocate<char>(close - at);
    for (char* out = start;; backslash = find_special(at)) {
      out = copy_short(out, {at, backslash});
      if (backslash == close) return {{start, out}, close + 1};
      at = backslash[1] == 'u' ? code_point({backslash, close}, out) : short_escape(backslash, out);
      if (at == nullptr) return {};
    }
  }

  static const char* short_escape(const char* backslash, char*& out) {
    static constexpr std::array<char, 256> kMeanings = [] {
      constexpr std::string_view kLetters = "\"\\/bfnrt";
      std::array<char, 256> meanings{};
      for (size_t i = 0; i < kLetters.size(); ++i) meanings[kLetters[i]] = "\"\\/\b\f\n\r\t"[i];
      return meanings;
    }();
    const char meaning = *out++ = kMeanings[static_cast<uint8_t>(backslash[1])];
    return meaning != 0 ? backslash + 2 : nullptr;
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
    // Up to seven at once, since their count is hard to predict.
    if (end_ - at >= 8) {
      constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
      static constexpr std::array<uint32_t, 8> kScales{1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000};
      uint64_t word = load<uint64_t>(at) ^ '0' * kEachByte;
      if (const uint64_t others = ((word + 0x76 * kEachByte) | word) & 0x80 * kEachByte; others != 0) {
        const int count = std::countr_zero(others) / 8;
        word = word << (63 - 8 * count) << 1;
        word = (word * 10 + (word >> 8)) & 0x00FF'00FF'00FF'00FF;
        word = (word * 100 + (word >> 16)) & 0x0000'FFFF'0000'FFFF;
        sum = sum * kScales[count] + static_cast<uint32_t>(word * 10'000 + (word >> 32));
        return at + count;
      }
    }
    for (; at != end_ && is_digit(*at); ++at) sum = sum * 10 + (*at - '0');
    return at;
  }

  [[gnu::always_inline]] const char* number(const char* const start, Value& value) const {
    const bool is_negative = *start == '-';
    const char* const first = start + (is_negative ? 1 : 0);
    uint64_t sum = 0;
    const char* const point = digits(first, sum);
    if (point == first || (*first == '0' && point != first + 1)) return nullptr;
    const char* const end = is_at(point, '.') ? digits(point + 1, sum) : point;
    if (end == point + 1) return nullptr;
    if (end - first > kExactDigits || is_at(end, 'e') || is_at(end, 'E')) return long_number(start, end, value);

    const auto whole = static_cast<int64_t>(sum);
    if (end == point) {
      value = Value::integer(is_negative ? -whole : whole);
      return end;
    }
    const double size = static_cast<double>(whole) / kPowersOfTen[end - point - 1];
    // A Real is written without zeros at its end, and with an exponent if it is tiny.
    const bool keeps_its_digits = (end[-1] != '0' || end == point + 2) && (size >= 1e-4 || whole == 0);
    value = keeps_its_digits ? Value::real(is_negative ? -size : size) : Value::numeral({start, end});
    return end;
  }

  [[gnu::noinline]] const char* long_number(const char* start, const char* end, Value& value) const {
    constexpr ptrdiff_t kLongest = 40;
    constexpr uint64_t kLargestExponent = 200;
    if (is_at(end, 'e') || is_at(end, 'E')) {
      const char* const first = end + (is_at(end + 1, '+') || is_at(end + 1, '-') ? 2 : 1);
      uint64_t exponent = 0;
      end = digits(first, exponent);
      if (end == first || end - first > 3 || exponent > kLargestExponent) return nullptr;
    }
    if (end - start > kLongest) return nullptr;
    value = number_spelt({start, end});
    return end;
  }

  const char* const end_;
  const bool is_short_;
  Arena& arena_;
  const std::span<Field> stack_;
};

}  // namespace

bool QuickJsonReader::read(std::string_view text, Arena& arena, Value& value) {
  // A member takes two bytes at the least. Most readers see only short documents.
  const size_t most_members = std::min(text.size() / 2, kMaxOpenMembers);
  if (open_members_.size() < most_members) open_members_.resize(most_members);
  return !text.empty() && QuickParser(text, arena, open_members_).document(text.data(), value) == text.end();
}

struct JsonBatchReader::State {
  KnownKeys keys;
  Arena* arena = nullptr;
  std::span<Field> room;  // in the arena, so that a record's fields are parsed into their place
  size_t lines_left = 0;
  size_t widest = 0;  // the most fields that a record has had
};

JsonBatchReader::JsonBatchReader() : state_(std::make_unique<State>()) {}
JsonBatchReader::~JsonBatchReader() = default;

void JsonBatchReader::start(Arena& arena, size_t line_count) {
  state_->keys.clear();
  state_->arena = &arena;
  state_->room = {};
  state_->lines_left = line_count > 1 ? line_count : 0;  // a lone line has none to be predicted from
  state_->widest = 0;
}

bool JsonBatchReader::read(std::string_view line, Instant time, std::vector<Record>& records) {
  constexpr size_t kLeastRoom = 48;
  constexpr size_t kMostAtOnce = 1100;
  State& state = *state_;
  if (state.keys.is_full || state.lines_left == 0 || line.empty() || line.size() > kLongestQuickJson) return false;
  if (const size_t needed = kLeastRoom + std::min(state.widest, kMostAtOnce / 6); state.room.size() < needed) {
    const size_t size = std::min(needed + state.lines_left * (state.widest + Record::kSpareFields), kMostAtOnce);
    state.room = {state.arena->allocate<Field>(size), size};
  }
  --state.lines_left;
  Value object;
  QuickParser parser(line, *state.arena, state.room.first(state.room.size() - Record::kSpareFields));
  if (parser.record(line.data(), object, state.keys) != line.end()) return false;
  const size_t size = object.fields().size();
  records.emplace_back(*state.arena, time, state.room.first(size + Record::kSpareFields), size);
  state.room = state.room.subspan(size + Record::kSpareFields);
  state.widest = std::max(state.widest, size);
  return true;
}

Value object_of(std::span<Field> fields) {
  DuplicateKeyFilter sieve;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (sieve.may_repeat(fields[i].key, fields.first(i))) return without_repeats(fields);
  }
  return Value::object(fields);
}

}  // namespace lagline
