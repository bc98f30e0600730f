#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "formats/json.h"
#include "formats/json_quick.h"
#include "formats/text.h"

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

/// Builds values from RapidJSON's events. The members of all open containers lie on one stack.
class ValueBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ValueBuilder> {
 public:
  void start(Arena& arena) {
    arena_ = &arena;
    members_.clear();
    container_keys_.clear();
  }
  [[nodiscard]] Value result() const { return members_.back().value; }

  bool Null() { return add({}); }
  bool Bool(bool value) { return add(Value::boolean(value)); }
  bool String(const char* text, size_t size, bool /*copy*/) { return add(Value::text({text, size})); }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    key_ = {text, size};
    return true;
  }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    const std::string_view digits(text, size);
    if (const auto whole = parse_integer(digits)) return add(Value::integer(*whole));
    const bool integral = std::ranges::all_of(digits.substr(1), is_digit);
    const auto real = integral ? std::nullopt : parse_real(digits);
    return add(real ? Value::real(*real) : Value::numeral(digits));
  }
  bool StartObject() { return open(); }
  bool StartArray() { return open(); }
  bool EndObject(size_t count) {
    return close(count, object_of(arena_->copy(std::span<const Field>(members_).last(count))));
  }
  bool EndArray(size_t count) {
    auto* items = arena_->allocate<Value>(count);
    for (size_t i = 0; i < count; ++i) std::construct_at(items + i, members_[members_.size() - count + i].value);
    return close(count, Value::array({items, count}));
  }

 private:
  bool add(Value value) {
    members_.push_back({key_, value});
    return true;
  }
  // RapidJSON recurses once per level; refusing here is what bounds its stack.
  bool open() {
    container_keys_.push_back(key_);
    return container_keys_.size() <= kMaxNesting;
  }
  bool close(size_t count, Value container) {
    members_.resize(members_.size() - count);
    key_ = container_keys_.back();
    container_keys_.pop_back();
    return add(container);
  }

  Arena* arena_ = nullptr;
  std::string_view key_;
  std::vector<Field> members_;
  std::vector<std::string_view> container_keys_;
};

}  // namespace

struct JsonReader::State {
  QuickJsonReader quick;
  rapidjson::Reader reader;
  ValueBuilder builder;
  size_t error_offset = 0;
};

JsonReader::JsonReader() : state_(std::make_unique<State>()) {}
JsonReader::~JsonReader() = default;

Result<Value> JsonReader::read(std::string_view text, Arena& arena) {
  Value value;
  if (!state_->quick.read(arena.copy(text), arena, value)) return read_plainly(text, arena);
  return value.is_object() ? Value::object(arena.copy(value.fields())) : value;
}

Result<Value> JsonReader::read_in_place(std::string_view text, Arena& arena) {
  if (Value value; state_->quick.read(text, arena, value)) return value;
  return read_plainly(text, arena);
}

Result<Value> JsonReader::read_plainly(std::string_view text, Arena& arena) {
  constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  // Strings are unescaped in place, in a copy, so that a line that fails can still be reported as it came.
  char* copy = arena.allocate<char>(text.size() + 1);
  *std::copy(text.begin(), text.end(), copy) = '\0';
  rapidjson::InsituStringStream stream(copy);
  state_->builder.start(arena);
  if (const auto result = state_->reader.Parse<kFlags>(stream, state_->builder); result.IsError()) {
    state_->error_offset = result.Offset();
    return Failure{reason_for(result.Code())};
  }
  // RapidJSON takes a NUL byte for the end of the text.
  state_->error_offset = stream.Tell();
  if (stream.Tell() != text.size()) return Failure{reason_for(rapidjson::kParseErrorDocumentRootNotSingular)};
  return state_->builder.result();
}

size_t JsonReader::error_offset() const { return state_->error_offset; }

}  // namespace lagline
