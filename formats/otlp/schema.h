#pragma once

// The protobuf messages of OTLP's logs, as tables. Checking, JSON and the mapping to records all go by them.

#include <cstdint>
#include <span>
#include <string_view>

namespace lagline::otlp {

enum class Message : uint8_t {
  None,
  Request,
  ResourceLogs,
  Resource,
  EntityRef,
  ScopeLogs,
  Scope,
  LogRecord,
  KeyValue,
  AnyValue,
  ArrayValue,
  KeyValueList,
  Response,
  PartialSuccess,
  Status,
};

enum class Type : uint8_t { String, Bytes, Id, Bool, Int32, Severity, Uint32, Int64, Flags, Time, Double, Message };

struct FieldSpec {
  uint32_t number;
  std::string_view name;  // in OTLP's JSON
  std::string_view key;   // in a record, if it is a field there
  Type type;
  Message message = Message::None;
  bool repeats = false;
  size_t id_size = 0;
};

/// In the order of their numbers.
std::span<const FieldSpec> fields_of(Message message);
/// Null if there is none.
const FieldSpec* find_field(Message message, uint32_t number);
const FieldSpec* find_field(Message message, std::string_view key);

/// The number of a name such as INFO or WARN2, in any letter case. Also knows syslog's names. 0 for another word.
int severity_named(std::string_view name);

// The numbers that code refers to.
constexpr uint32_t kResourceLogs = 1;  // of Request
constexpr uint32_t kHead = 1;          // the Resource of ResourceLogs, and the Scope of ScopeLogs
constexpr uint32_t kChildren = 2;      // the ScopeLogs of ResourceLogs, and the LogRecords of ScopeLogs
constexpr uint32_t kTime = 1;          // of LogRecord
constexpr uint32_t kObservedTime = 11;
constexpr uint32_t kKey = 1;  // of KeyValue
constexpr uint32_t kValue = 2;
constexpr uint32_t kValues = 1;  // of ArrayValue and KeyValueList
enum AnyValueField : uint32_t { kString = 1, kBool, kInt, kDouble, kArray, kKeyValueList, kBytes };

/// A record has no kind of value for bytes, so they are an object with only this key, and their base64. A map with only
/// this key, or only this key after more $, gets another $.
constexpr std::string_view kBytesKey = "$bytes";
constexpr bool is_like_bytes_key(std::string_view key) {
  return key.ends_with(kBytesKey) && key.find_first_not_of('$') == key.size() - kBytesKey.size() + 1;
}

}  // namespace lagline::otlp
