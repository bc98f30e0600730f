#pragma once

#include <optional>

#include "formats/record.h"
#include "pipeline/stream/shard_map.h"
#include "plugins/input/kinesis_api/wire_format.h"

namespace lagline::kinesis_api {

/// Thrown to answer a call with an error. Clients branch on the name.
struct Refusal {
  std::string_view name;
  std::string message;

  [[nodiscard]] std::string body(WireFormat format) const;
};

constexpr std::string_view kInvalidArgument = "InvalidArgumentException";
constexpr std::string_view kLimitExceeded = "LimitExceededException";
constexpr std::string_view kNotFound = "ResourceNotFoundException";
constexpr std::string_view kInUse = "ResourceInUseException";
constexpr std::string_view kSerialization = "SerializationException";
constexpr std::string_view kThrottled = "ProvisionedThroughputExceededException";
constexpr std::string_view kValidation = "ValidationException";

template <class... Args>
[[noreturn]] void refuse(std::string_view name, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal{name, fmt::format(format, std::forward<Args>(args)...)};
}

/// The members of a request, or of an object in it. Each getter throws Refusal for a wrong type or range, and gives
/// nothing for a member that is absent or null.
class Members {
 public:
  Members(const Value& object, WireFormat format);

  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  /// Its length is in characters.
  [[nodiscard]] std::optional<std::string_view> text(std::string_view name, size_t longest) const;
  [[nodiscard]] std::optional<int64_t> integer(std::string_view name, int64_t least, int64_t most) const;
  [[nodiscard]] std::optional<std::string> blob(std::string_view name) const;
  [[nodiscard]] std::optional<Instant> time(std::string_view name) const;
  [[nodiscard]] std::optional<HashKey> hash_key(std::string_view name) const;
  /// The place of its word among `words`.
  [[nodiscard]] std::optional<size_t> choice(std::string_view name, std::span<const std::string_view> words) const;
  [[nodiscard]] std::optional<Members> object(std::string_view name) const;
  [[nodiscard]] std::optional<std::vector<Members>> objects(std::string_view name, size_t longest) const;

  /// As in `required("Data", &Members::blob)`.
  template <class T, class... Parameters, class... Arguments>
  [[nodiscard]] T required(std::string_view name,
                           std::optional<T> (Members::*get)(std::string_view, Parameters...) const,
                           Arguments... arguments) const {
    std::optional<T> value = (this->*get)(name, arguments...);
    if (!value) refuse(kValidation, "{} is required.", name);
    return std::move(*value);
  }

 private:
  [[nodiscard]] const Value* find(std::string_view name) const;
  [[nodiscard]] const Value* find(std::string_view name, Value::Kind kind) const;

  Value object_;
  WireFormat format_;
};

enum class Token { ShardIterator, NextStreams, NextShards, NextConsumers };

/// An opaque text for clients to send back, which holds `bytes` and lasts five minutes.
std::string seal_token(Token kind, std::string_view bytes, Instant now);
/// Throws Refusal if it is too old, or is no token of that kind.
std::string open_token(Token kind, std::string_view token, Instant now);

}  // namespace lagline::kinesis_api
