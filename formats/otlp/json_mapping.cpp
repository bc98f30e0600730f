#include "formats/otlp/json_mapping.h"

#include <rapidjson/reader.h>

#include <algorithm>
#include <cmath>

#include "formats/base64.h"
#include "formats/json.h"
#include "formats/json_repair.h"
#include "formats/otlp/bytes_text.h"
#include "formats/otlp/wire.h"
#include "formats/text.h"

namespace lagline::otlp {
namespace {

/// A map within a value takes four levels of JSON.
constexpr size_t kDeepestJson = 4 * kMaxNesting + 16;

bool is_snake_case_of(std::string_view key, std::string_view name) {
  for (const char c : name) {
    if (c != ascii_lower(c) && !key.starts_with('_')) return false;
    key.remove_prefix(c != ascii_lower(c) ? 1 : 0);
    if (!key.starts_with(ascii_lower(c))) return false;
    key.remove_prefix(1);
  }
  return key.empty();
}

/// A whole number may also be spelled with a fraction or an exponent.
template <class Number>
std::optional<uint64_t> bits_of_whole(std::string_view text) {
  Number number = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), number); end == text.end()) {
    return error == std::errc() ? std::optional(static_cast<uint64_t>(number)) : std::nullopt;
  }
  const double real = parse_real(text).value_or(NAN);
  const bool fits = real == std::trunc(real) && real >= static_cast<double>(std::numeric_limits<Number>::min()) &&
                    real < std::ldexp(1.0, std::numeric_limits<Number>::digits);
  return fits ? std::optional(static_cast<uint64_t>(static_cast<Number>(real))) : std::nullopt;
}

std::optional<uint64_t> bits_of(Type type, std::string_view text) {
  constexpr std::string_view kSeverityPrefix = "SEVERITY_NUMBER_";
  if (type == Type::Severity && text.starts_with(kSeverityPrefix)) {
    return severity_named(text.substr(kSeverityPrefix.size()));
  }
  switch (type) {
    case Type::Severity:
    case Type::Int32: return bits_of_whole<int32_t>(text);
    case Type::Uint32:
    case Type::Flags: return bits_of_whole<uint32_t>(text);
    case Type::Int64: return bits_of_whole<int64_t>(text);
    case Type::Time: return bits_of_whole<uint64_t>(text);
    case Type::Double:
      if (const std::optional<double> real = parse_real(text)) return std::bit_cast<uint64_t>(*real);
      return std::nullopt;
    default: return std::nullopt;
  }
}

std::string_view expected_for(Type type) {
  switch (type) {
    case Type::String: return "a string";
    case Type::Bytes: return "base64";
    case Type::Id: return "hex digits";
    case Type::Bool: return "true or false";
    case Type::Double: return "a number";
    case Type::Message: return "an object";
    default: return "a whole number within its range";
  }
}

/// Writes protobuf as RapidJSON's events come, so that a large request is never a tree of values.
class ProtobufBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ProtobufBuilder> {
 public:
  explicit ProtobufBuilder(Message root) : root_(root) {}

  bool Null() { return !open_.empty() || refuse(); }
  bool Bool(bool value) {
    if (is_ignored()) return true;
    if (!expects(Type::Bool)) return refuse();
    write_number(out, field().number, Type::Bool, value ? 1 : 0);
    return true;
  }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) { return is_ignored() || add_number({text, size}); }
  bool String(const char* text, size_t size, bool /*copy*/) {
    if (is_ignored()) return true;
    const std::string_view written(text, size);
    if (expects(Type::String)) return add_bytes(written);
    if (!expects(Type::Id) && !expects(Type::Bytes)) return add_number(written);
    std::optional<std::string> bytes = expects(Type::Id) ? from_hex(written) : std::nullopt;
    if (!bytes && (expects(Type::Bytes) || written.ends_with('='))) bytes = from_any_base64(written);
    return bytes ? add_bytes(*bytes) : refuse();
  }

  bool Key(const char* text, size_t size, bool /*copy*/) {
    if (ignored_depth_ > 0) return true;
    const std::string_view key(text, size);
    open_.back().field = nullptr;
    for (const FieldSpec& spec : fields_of(open_.back().message)) {
      if (key == spec.name || is_snake_case_of(key, spec.name)) open_.back().field = &spec;
    }
    return true;
  }

  bool StartObject() {
    if (!descend()) return false;
    if (ignored_depth_ > 0) return true;
    if (!open_.empty() && !expects(Type::Message)) return refuse();
    open_.push_back(open_.empty() ? OpenMessage{root_}
                                  : OpenMessage{field().message, open_message(out, field().number)});
    return true;
  }
  bool EndObject(size_t /*count*/) {
    if (!ascend()) return true;
    if (open_.size() > 1) close_message(out, open_.back().start);
    open_.pop_back();
    return true;
  }
  bool StartArray() {
    if (!descend()) return false;
    if (ignored_depth_ > 0) return true;
    if (open_.empty() || !field().repeats || open_.back().in_array) return refuse();
    return open_.back().in_array = true;
  }
  bool EndArray(size_t /*count*/) {
    if (ascend()) open_.back().in_array = false;
    return true;
  }

  std::string out;
  std::string fault;

 private:
  struct OpenMessage {
    Message message;
    size_t start = 0;
    const FieldSpec* field = nullptr;  // that of the last key, if it is known
    bool in_array = false;
  };

  [[nodiscard]] const FieldSpec& field() const { return *open_.back().field; }
  [[nodiscard]] bool is_ignored() const { return !open_.empty() && open_.back().field == nullptr; }
  [[nodiscard]] bool expects(Type type) const {
    return !open_.empty() && field().type == type && field().repeats == open_.back().in_array;
  }

  // RapidJSON recurses once for each level, so this is what bounds its stack.
  bool descend() {
    if (is_ignored()) ++ignored_depth_;
    if (++depth_ <= kDeepestJson) return true;
    fault = "values nest too deeply";
    return false;
  }
  /// False if what ends was ignored.
  bool ascend() {
    --depth_;
    if (ignored_depth_ == 0) return true;
    --ignored_depth_;
    return false;
  }

  bool add_bytes(std::string_view bytes) {
    write_bytes(out, field().number, bytes);
    return true;
  }

  bool add_number(std::string_view text) {
    if (open_.empty()) return refuse();
    if (const std::optional<uint64_t> bits = bits_of(field().type, text)) {
      write_number(out, field().number, field().type, *bits);
      return true;
    }
    // JavaScript's SDK sends any number without a fraction as an intValue, even 1e300.
    const bool is_int_value = open_.back().message == Message::AnyValue && field().number == kInt;
    const std::optional<uint64_t> real = is_int_value ? bits_of(Type::Double, text) : std::nullopt;
    if (real) write_number(out, kDouble, Type::Double, *real);
    return real || refuse();
  }

  bool refuse() {
    if (open_.empty()) {
      fault = "it must be a JSON object";
    } else if (field().repeats) {
      fault = fmt::format("{} must be an array, with {} for each item", field().name, expected_for(field().type));
    } else {
      fault = fmt::format("{} must be {}", field().name, expected_for(field().type));
    }
    return false;
  }

  Message root_;
  std::vector<OpenMessage> open_;
  size_t depth_ = 0;
  size_t ignored_depth_ = 0;
};

void append_json_value(std::string& out, const FieldSpec& spec, const WireField& field) {
  const auto append_quoted = [&](const std::string& plain) { out.append("\"").append(plain).append("\""); };
  switch (spec.type) {
    case Type::String: append_json(out, Value::text(field.bytes)); break;
    case Type::Bytes: return append_quoted(to_base64(field.bytes));
    case Type::Id: return append_quoted(to_hex(field.bytes));
    case Type::Bool: out += field.bits != 0 ? "true" : "false"; break;
    case Type::Int32:
    case Type::Severity: return append_integer(out, static_cast<int32_t>(field.bits));
    case Type::Uint32:
    case Type::Flags: return append_integer(out, static_cast<uint32_t>(field.bits));
    case Type::Int64: return append_quoted(std::to_string(static_cast<int64_t>(field.bits)));
    case Type::Time: return append_quoted(std::to_string(field.bits));
    case Type::Double: {
      const auto real = std::bit_cast<double>(field.bits);
      return std::isfinite(real) ? append_real(out, real) : append_quoted(to_text(Value::real(real)));
    }
    case Type::Message: return append_as_json(out, spec.message, field.bytes);
  }
}

}  // namespace

std::string json_to_protobuf(Message message, std::string_view json, size_t& repairs) {
  constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  std::string fault;
  const auto convert = [&](std::string_view text) -> std::optional<std::string> {
    // In place, since RapidJSON 1.1.0 otherwise adds to a null pointer at the first string, which is undefined.
    std::string copy(text);
    rapidjson::InsituStringStream stream(copy.data());
    ProtobufBuilder builder(message);
    const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
    // RapidJSON takes a NUL byte for the end of the text.
    if (!result.IsError() && stream.Tell() == text.size()) return std::move(builder.out);
    if (builder.fault.empty()) builder.fault = "it is not JSON";
    if (fault.empty())
      fault = fmt::format("{}, at byte {}", builder.fault, result.IsError() ? result.Offset() : stream.Tell());
    return std::nullopt;
  };
  json = without_bom(json);
  std::optional<std::string> protobuf = convert(json);
  // A string that was cut within a surrogate pair must not cost a whole request.
  if (std::string repaired; !protobuf) {
    const size_t count = repair_json(json, repaired);
    if (count > 0) protobuf = convert(repaired);
    repairs += protobuf ? count : 0;
  }
  if (!protobuf) throw Error(fault);
  return std::move(*protobuf);
}

void append_as_json(std::string& out, Message message, std::string_view protobuf) {
  out += '{';
  const FieldSpec* last = nullptr;
  for (WireReader in(protobuf); in.next();) {
    const FieldSpec* spec = find_field(message, in.field.number);
    if (spec == nullptr) continue;
    if (last != nullptr) out += last != spec && last->repeats ? "]," : ",";
    if (last != spec) out.append("\"").append(spec->name).append(spec->repeats ? "\":[" : "\":");
    append_json_value(out, *spec, in.field);
    last = spec;
  }
  out += last != nullptr && last->repeats ? "]}" : "}";
}

}  // namespace lagline::otlp
