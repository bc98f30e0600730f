#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "formats/json.h"
#include "formats/json_quick.h"
#include "formats/json_repair.h"
#include "formats/numeral.h"
#include "formats/text.h"
#include "formats/value_limit.h"

namespace lagline {
namespace {

std::string_view reason_for(rapidjson::ParseErrorCode code) {
  switch (code) {
    case rapidjson::kParseErrorDocumentEmpty: return "not JSON: there is no value";
    case rapidjson::kParseErrorDocumentRootNotSingular: return "not JSON: more text follows the value";
    case rapidjson::kParseErrorObjectMissName: return "not JSON: expected a key in double quotes";
    case rapidjson::kParseErrorObjectMissColon: return "not JSON: expected a colon after the key";
    case rapidjson::kParseErrorObjectMissCommaOrCurlyBracket: return "not JSON: expected a comma or }";
    case rapidjson::kParseErrorArrayMissCommaOrSquareBracket: return "not JSON: expected a comma or ]";
    case rapidjson::kParseErrorStringMissQuotationMark: return "not JSON: a string is not closed";
    case rapidjson::kParseErrorStringUnicodeEscapeInvalidHex:
    case rapidjson::kParseErrorStringUnicodeSurrogateInvalid:
    case rapidjson::kParseErrorStringEscapeInvalid:
    case rapidjson::kParseErrorStringInvalidEncoding:
      return "not JSON: a string has a bad escape or a raw control character";
    case rapidjson::kParseErrorNumberTooBig: return "a JSON number is beyond 1e308";
    case rapidjson::kParseErrorNumberMissFraction:
    case rapidjson::kParseErrorNumberMissExponent: return "not JSON: a number is cut short";
    case rapidjson::kParseErrorTermination: return "JSON nested more than 128 levels deep";
    default: return "not JSON: expected a value";
  }
}

/// How many members each container has, in the order in which they open; false if they make too many values. Text that
/// is not JSON gets counts that hold up to its first error.
bool count_members(std::string_view text, std::deque<uint32_t>& counts) {
  struct OpenContainer {
    uint32_t* count;
    size_t values_per_member;
  };
  std::vector<OpenContainer> open;
  size_t values = 0;
  for (size_t at = 0; at < text.size() && open.size() <= kMaxNesting && values <= kMaxValues; ++at) {
    const char c = text[at];
    if (is_space(c)) continue;
    if (c == ']' || c == '}') {
      if (!open.empty()) open.pop_back();
      continue;
    }
    if (!open.empty() && (c == ',' || *open.back().count == 0)) {
      ++*open.back().count;
      values += open.back().values_per_member;
    }
    if (c == '[' || c == '{') open.push_back({&counts.emplace_back(), c == '[' ? 1U : 2U});
    if (c != '"') continue;
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  }
  return values <= kMaxValues;
}

/// Builds values from RapidJSON's events. Each container gets its room as it opens, so a long one is never copied.
class ValueBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ValueBuilder> {
 public:
  ValueBuilder(Arena& arena, std::deque<uint32_t> member_counts)
      : arena_(arena), member_counts_(std::move(member_counts)) {}

  [[nodiscard]] Value result() const { return result_; }

  bool Null() { return add({}); }
  bool Bool(bool value) { return add(Value::boolean(value)); }
  bool String(const char* text, size_t size, bool /*copy*/) { return add(Value::text({text, size})); }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    key_ = {text, size};
    return true;
  }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) { return add(number_spelt({text, size})); }
  bool StartObject() { return open(true); }
  bool StartArray() { return open(false); }
  bool EndObject(size_t count) { return close(object_of({open_.back().fields, count})); }
  bool EndArray(size_t count) { return close(Value::array({open_.back().items, count})); }

 private:
  struct Container {
    std::string_view key;  // its own
    Field* fields;         // or
    Value* items;
    size_t room;
    size_t size = 0;
  };

  bool add(Value value) {
    if (open_.empty()) {
      result_ = value;
      return true;
    }
    Container& container = open_.back();
    if (container.size == container.room) return false;
    if (container.fields != nullptr) {
      std::construct_at(container.fields + container.size++, Field{key_, value});
    } else {
      std::construct_at(container.items + container.size++, value);
    }
    return true;
  }
  // RapidJSON recurses once per level; refusing here is what bounds its stack.
  bool open(bool is_object) {
    if (open_.size() == kMaxNesting || member_counts_.empty()) return false;
    const size_t room = member_counts_.front();
    member_counts_.pop_front();
    open_.push_back({key_, is_object ? arena_.allocate<Field>(room) : nullptr,
                     is_object ? nullptr : arena_.allocate<Value>(room), room});
    return true;
  }
  bool close(Value container) {
    key_ = open_.back().key;
    open_.pop_back();
    return add(container);
  }

  Arena& arena_;
  std::deque<uint32_t> member_counts_;
  std::vector<Container> open_;
  std::string_view key_;
  Value result_;
};

}  // namespace

struct JsonReader::State {
  QuickJsonReader quick;
  rapidjson::Reader reader;
  size_t error_offset = 0;
  Faults faults = Faults::Refused;
  size_t repairs = 0;
};

JsonReader::JsonReader(Faults faults) : state_(std::make_unique<State>()) { state_->faults = faults; }
JsonReader::~JsonReader() = default;

Result<Value> JsonReader::read(std::string_view text, Arena& arena) {
  Value value;
  if (text.size() > kLongestQuickJson || !state_->quick.read(arena.copy(text), arena, value))
    return read_slowly(text, arena);
  return value.is_object() ? Value::object(arena.copy(value.fields())) : value;
}

Result<Value> JsonReader::read_in_place(std::string_view text, Arena& arena) {
  if (Value value; text.size() <= kLongestQuickJson && state_->quick.read(text, arena, value)) return value;
  return read_slowly(text, arena);
}

Result<Value> JsonReader::read_slowly(std::string_view text, Arena& arena) {
  // First, since RapidJSON takes the second half of a surrogate pair alone, and makes invalid UTF-8 of it.
  std::string repaired;
  const size_t repairs = state_->faults == Faults::Repaired ? repair_json(text, repaired) : 0;
  if (repairs > 0) {
    if (const Result<Value> value = read_plainly(repaired, arena)) {
      state_->repairs += repairs;
      return value;
    }
  }
  std::string().swap(repaired);
  return read_plainly(text, arena);
}

Result<Value> JsonReader::read_plainly(std::string_view text, Arena& arena) {
  constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  std::deque<uint32_t> member_counts;
  state_->error_offset = 0;
  if (!count_members(text, member_counts)) return kTooManyValues;
  // Strings are unescaped in place, in a copy, so that a line that fails can still be reported as it came.
  char* copy = arena.allocate<char>(text.size() + 1);
  *std::copy(text.begin(), text.end(), copy) = '\0';
  rapidjson::InsituStringStream stream(copy);
  ValueBuilder builder(arena, std::move(member_counts));
  if (const auto result = state_->reader.Parse<kFlags>(stream, builder); result.IsError()) {
    state_->error_offset = result.Offset();
    return Failure{reason_for(result.Code())};
  }
  // RapidJSON takes a NUL byte for the end of the text.
  state_->error_offset = stream.Tell();
  if (stream.Tell() != text.size()) return Failure{reason_for(rapidjson::kParseErrorDocumentRootNotSingular)};
  return builder.result();
}

size_t JsonReader::error_offset() const { return state_->error_offset; }
size_t JsonReader::take_repairs() { return std::exchange(state_->repairs, 0); }

}  // namespace lagline
