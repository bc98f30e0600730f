#include "formats/otlp/request_reader.h"

#include <array>

#include "formats/base64.h"
#include "formats/json_quick.h"
#include "formats/otlp/bytes_text.h"
#include "formats/otlp/unix_nanos.h"
#include "formats/otlp/wire.h"
#include "formats/time/iso8601.h"
#include "formats/units.h"
#include "formats/value_limit.h"

namespace lagline::otlp {
namespace {

/// It leaves room for the levels of a record around a value.
constexpr int kDeepestValue = kMaxNesting - 8;
constexpr size_t kMostFieldsOfAMessage = 16;

/// Throws Error unless the message can be read without further checks.
void check_message(Message message, std::string_view bytes, int depth, size_t& values) {
  if (message == Message::AnyValue && ++depth > kDeepestValue) fail("values nest more than {} deep", kDeepestValue);
  for (WireReader in(bytes); in.next();) {
    const FieldSpec* spec = find_field(message, in.field.number);
    if (spec == nullptr) continue;
    if (in.field.wire_type != wire_type_of(spec->type)) fail("the field {} has the wrong protobuf type", spec->name);
    const bool starts_afresh =
        message == Message::Request || message == Message::ResourceLogs || message == Message::ScopeLogs;
    if (starts_afresh) values = 0;
    if (spec->repeats && (values += spec->message == Message::KeyValue ? 2 : 1) > kMaxValues) {
      throw TooLarge(fmt::format("a log record is too large: {}", kTooManyValues.reason));
    }
    if (spec->type == Type::Message) check_message(spec->message, in.field.bytes, depth, values);
  }
}

size_t count_of(std::string_view message, uint32_t number) {
  size_t count = 0;
  for (WireReader in(message); in.next(number);) ++count;
  return count;
}

/// Of a ResourceLogs or a ScopeLogs without its children.
size_t head_size_of(std::string_view message) {
  size_t size = 0;
  for (WireReader in(message); in.next();) size += in.field.number != kChildren ? in.field.bytes.size() : 0;
  return size;
}

/// Makes values of checked messages.
class ValueReader {
 public:
  explicit ValueReader(Arena& arena) : arena_(arena) {}

  /// Appends those fields of a message that have a key and are set.
  void append_fields(Message message, std::string_view bytes, Record& record) {
    std::array<WireField, kMostFieldsOfAMessage> last;
    for (WireReader in(bytes); in.next();) {
      if (in.field.number < last.size()) last[in.field.number] = in.field;
    }
    if (message == Message::LogRecord) {
      times = {instant_of(last[kTime].bits), instant_of(last[kObservedTime].bits)};
      if (times.event) last[kTime] = {};
    }
    for (const FieldSpec& spec : fields_of(message)) {
      const WireField& field = last[spec.number];
      if (spec.key.empty() || field.number == 0) continue;
      if (spec.repeats) {
        record.append(spec.key, spec.message == Message::KeyValue ? Value::object(map_of(bytes, spec.number))
                                                                  : array_of(bytes, spec));
      } else if (spec.type == Type::Message || field.bits != 0 || !field.bytes.empty()) {
        record.append(spec.key, value_of(spec, field));
      }
    }
  }

  RequestReader::Times times;  // of the last log record

 private:
  Value text_of(std::string_view bytes) { return Value::text(arena_.copy(bytes)); }

  Value value_of(const FieldSpec& spec, const WireField& field) {
    switch (spec.type) {
      case Type::String: return text_of(field.bytes);
      case Type::Id: return text_of(to_hex(field.bytes));
      case Type::Bytes: {
        const Field only{kBytesKey, text_of(to_base64(field.bytes))};
        return Value::object(arena_.copy<Field>({&only, 1}));
      }
      case Type::Bool: return Value::boolean(field.bits != 0);
      case Type::Int32:
      case Type::Severity: return Value::integer(static_cast<int32_t>(field.bits));
      case Type::Uint32:
      case Type::Flags: return Value::integer(static_cast<uint32_t>(field.bits));
      case Type::Int64: return Value::count(field.bits);
      case Type::Double: return Value::real(std::bit_cast<double>(field.bits));
      case Type::Time: {
        std::string text;
        append_iso8601(text, moment_of(field.bits), TimeZone::utc(), 9);
        return text_of(text);
      }
      case Type::Message: break;
    }
    return message_of(spec.message, field.bytes);
  }

  Value message_of(Message message, std::string_view bytes) {
    if (message == Message::AnyValue) return any_value_of(bytes);
    if (message == Message::ArrayValue) return array_of(bytes, fields_of(message).front());
    if (message == Message::KeyValueList) {
      const std::span<Field> fields = map_of(bytes, kValues);
      if (fields.size() == 1 && is_like_bytes_key(fields[0].key)) {
        fields[0].key = arena_.copy("$" + std::string(fields[0].key));
      }
      return Value::object(fields);
    }
    // A field takes two bytes or more, so that many small messages cannot take much room.
    const size_t room = std::min(fields_of(message).size(), bytes.size() / 2);
    Record object(arena_, {}, {arena_.allocate<Field>(room), room}, 0);
    append_fields(message, bytes, object);
    return object.object();
  }

  Value any_value_of(std::string_view bytes) {
    const FieldSpec* spec = nullptr;
    WireField last;
    for (WireReader in(bytes); in.next();) {
      if (const FieldSpec* known = find_field(Message::AnyValue, in.field.number)) {
        spec = known;
        last = in.field;
      }
    }
    return spec != nullptr ? value_of(*spec, last) : Value();
  }

  Value array_of(std::string_view bytes, const FieldSpec& spec) {
    auto* const items = arena_.allocate<Value>(count_of(bytes, spec.number));
    size_t size = 0;
    for (WireReader in(bytes); in.next(spec.number);) std::construct_at(items + size++, value_of(spec, in.field));
    return Value::array({items, size});
  }

  std::span<Field> map_of(std::string_view bytes, uint32_t number) {
    auto* const fields = arena_.allocate<Field>(count_of(bytes, number));
    size_t size = 0;
    for (WireReader in(bytes); in.next(number);) {
      std::string_view key;
      std::string_view value;
      for (WireReader pair(in.field.bytes); pair.next();) {
        if (pair.field.number == kKey) key = pair.field.bytes;
        if (pair.field.number == kValue) value = pair.field.bytes;
      }
      std::construct_at(fields + size++, Field{arena_.copy(key), any_value_of(value)});
    }
    return {fields, object_of({fields, size}).fields().size()};
  }

  Arena& arena_;
};

/// Every record has a resource and a scope, even empty ones, which is how the writer knows where it came from.
void append_head(Message message, std::string_view bytes, Record& record) {
  ValueReader reader(record.arena());
  record.append(message == Message::ResourceLogs ? "resource" : "scope", Value::object({}));
  Record set(record.arena(), {});
  if (message == Message::ResourceLogs) reader.append_fields(Message::Resource, last_field(bytes, kHead).bytes, set);
  reader.append_fields(message, bytes, set);
  for (const Field& field : set.fields()) record.set(field.key, field.value);
}

}  // namespace

RequestReader::RequestReader(std::string_view request, uint64_t copy_limit) : request_(request) {
  size_t values = 0;
  check_message(Message::Request, request, 0, values);
  uint64_t copied = 0;
  for (WireReader resources(request); resources.next(kResourceLogs);) {
    const size_t resource_size = head_size_of(resources.field.bytes);
    for (WireReader scopes(resources.field.bytes); scopes.next(kChildren);) {
      copied += (resource_size + head_size_of(scopes.field.bytes)) * count_of(scopes.field.bytes, kChildren);
      if (copied <= copy_limit) continue;
      throw TooLarge(
          fmt::format("with their resource and scope, its records are larger than {}", describe_size(copy_limit)));
    }
  }
}

void RequestReader::for_each(const std::function<void(const LogRecord&)>& take) const {
  Arena resource_arena;
  Arena scope_arena;
  for (WireReader resources(request_); resources.next(kResourceLogs);) {
    resource_arena.clear();
    Record resource(resource_arena, {});
    append_head(Message::ResourceLogs, resources.field.bytes, resource);
    const size_t resource_size = head_size_of(resources.field.bytes);
    for (WireReader scopes(resources.field.bytes); scopes.next(kChildren);) {
      scope_arena.clear();
      Record both(scope_arena, {}, resource.object());
      append_head(Message::ScopeLogs, scopes.field.bytes, both);
      const Shared shared{both.object(), resource_size + head_size_of(scopes.field.bytes)};
      bool is_first = true;
      for (WireReader records(scopes.field.bytes); records.next(kChildren);) {
        take({shared, std::exchange(is_first, false), records.field.bytes});
      }
    }
  }
}

RequestReader::Times RequestReader::read(const LogRecord& from, Record& record) {
  ValueReader reader(record.arena());
  reader.append_fields(Message::LogRecord, from.bytes, record);
  return reader.times;
}

}  // namespace lagline::otlp
