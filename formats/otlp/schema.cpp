#include "formats/otlp/schema.h"

#include <algorithm>

#include "formats/text.h"

namespace lagline::otlp {
namespace {

constexpr FieldSpec one(uint32_t number, std::string_view name, std::string_view key, Message message) {
  return {number, name, key, Type::Message, message};
}
constexpr FieldSpec many(uint32_t number, std::string_view name, std::string_view key, Message message) {
  return {number, name, key, Type::Message, message, true};
}

constexpr FieldSpec kRequestFields[]{many(kResourceLogs, "resourceLogs", "", Message::ResourceLogs)};
constexpr FieldSpec kResourceLogsFields[]{
    one(kHead, "resource", "", Message::Resource),
    many(kChildren, "scopeLogs", "", Message::ScopeLogs),
    {3, "schemaUrl", "resource_schema_url", Type::String},
};
constexpr FieldSpec kResourceFields[]{
    many(1, "attributes", "resource", Message::KeyValue),
    {2, "droppedAttributesCount", "resource_dropped_attributes_count", Type::Uint32},
    many(3, "entityRefs", "resource_entity_refs", Message::EntityRef),
};
constexpr FieldSpec kEntityRefFields[]{
    {1, "schemaUrl", "schema_url", Type::String},
    {2, "type", "type", Type::String},
    {3, "idKeys", "id_keys", Type::String, Message::None, true},
    {4, "descriptionKeys", "description_keys", Type::String, Message::None, true},
};
constexpr FieldSpec kScopeLogsFields[]{
    one(kHead, "scope", "scope", Message::Scope),
    many(kChildren, "logRecords", "", Message::LogRecord),
    {3, "schemaUrl", "scope_schema_url", Type::String},
};
constexpr FieldSpec kScopeFields[]{
    {1, "name", "name", Type::String},
    {2, "version", "version", Type::String},
    many(3, "attributes", "attributes", Message::KeyValue),
    {4, "droppedAttributesCount", "dropped_attributes_count", Type::Uint32},
};
constexpr FieldSpec kLogRecordFields[]{
    {kTime, "timeUnixNano", "time_out_of_range", Type::Time},
    {2, "severityNumber", "severity_number", Type::Severity},
    {3, "severityText", "severity_text", Type::String},
    one(5, "body", "body", Message::AnyValue),
    many(6, "attributes", "attributes", Message::KeyValue),
    {7, "droppedAttributesCount", "dropped_attributes_count", Type::Uint32},
    {8, "flags", "trace_flags", Type::Flags},
    {.number = 9, .name = "traceId", .key = "trace_id", .type = Type::Id, .id_size = 16},
    {.number = 10, .name = "spanId", .key = "span_id", .type = Type::Id, .id_size = 8},
    {kObservedTime, "observedTimeUnixNano", "observed_time", Type::Time},
    {12, "eventName", "event_name", Type::String},
};
constexpr FieldSpec kKeyValueFields[]{{kKey, "key", "", Type::String}, one(kValue, "value", "", Message::AnyValue)};
constexpr FieldSpec kAnyValueFields[]{
    {kString, "stringValue", "", Type::String},
    {kBool, "boolValue", "", Type::Bool},
    {kInt, "intValue", "", Type::Int64},
    {kDouble, "doubleValue", "", Type::Double},
    one(kArray, "arrayValue", "", Message::ArrayValue),
    one(kKeyValueList, "kvlistValue", "", Message::KeyValueList),
    {kBytes, "bytesValue", "", Type::Bytes},
};
constexpr FieldSpec kArrayValueFields[]{many(kValues, "values", "", Message::AnyValue)};
constexpr FieldSpec kKeyValueListFields[]{many(kValues, "values", "", Message::KeyValue)};
constexpr FieldSpec kResponseFields[]{one(1, "partialSuccess", "", Message::PartialSuccess)};
constexpr FieldSpec kPartialSuccessFields[]{{1, "rejectedLogRecords", "", Type::Int64},
                                            {2, "errorMessage", "", Type::String}};
constexpr FieldSpec kStatusFields[]{{1, "code", "", Type::Int32}, {2, "message", "", Type::String}};

template <class Wanted, class Member>
const FieldSpec* find_by(Message message, const Wanted& wanted, Member member) {
  const std::span<const FieldSpec> fields = fields_of(message);
  const auto found = std::ranges::find(fields, wanted, member);
  return found != fields.end() ? &*found : nullptr;
}

}  // namespace

std::span<const FieldSpec> fields_of(Message message) {
  switch (message) {
    case Message::None: break;
    case Message::Request: return kRequestFields;
    case Message::ResourceLogs: return kResourceLogsFields;
    case Message::Resource: return kResourceFields;
    case Message::EntityRef: return kEntityRefFields;
    case Message::ScopeLogs: return kScopeLogsFields;
    case Message::Scope: return kScopeFields;
    case Message::LogRecord: return kLogRecordFields;
    case Message::KeyValue: return kKeyValueFields;
    case Message::AnyValue: return kAnyValueFields;
    case Message::ArrayValue: return kArrayValueFields;
    case Message::KeyValueList: return kKeyValueListFields;
    case Message::Response: return kResponseFields;
    case Message::PartialSuccess: return kPartialSuccessFields;
    case Message::Status: return kStatusFields;
  }
  return {};
}

const FieldSpec* find_field(Message message, uint32_t number) { return find_by(message, number, &FieldSpec::number); }

const FieldSpec* find_field(Message message, std::string_view key) {
  return key.empty() ? nullptr : find_by(message, key, &FieldSpec::key);
}

int severity_named(std::string_view name) {
  constexpr std::pair<std::string_view, int> kNames[]{
      {"trace", 1}, {"debug", 5}, {"info", 9},   {"notice", 10},   {"warn", 13},  {"warning", 13}, {"error", 17},
      {"err", 17},  {"crit", 18}, {"alert", 19}, {"critical", 21}, {"fatal", 21}, {"emerg", 21}};
  const int step = !name.empty() && name.back() >= '2' && name.back() <= '4' ? name.back() - '1' : 0;
  name.remove_suffix(step > 0 ? 1 : 0);
  for (const auto& [word, number] : kNames) {
    if (equal_ignoring_case(name, word)) return number + step;
  }
  return 0;
}

}  // namespace lagline::otlp
