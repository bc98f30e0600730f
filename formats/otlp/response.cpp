#include "formats/otlp/response.h"

#include <algorithm>

#include "formats/otlp/bytes_text.h"
#include "formats/otlp/wire.h"
#include "formats/text.h"

namespace lagline::otlp {
namespace {

std::string as_protobuf(Message message, std::string_view body, Format format) {
  size_t repairs = 0;
  return format == Format::Json ? json_to_protobuf(message, body, repairs) : std::string(body);
}

/// From a google.protobuf.Any, if it holds a RetryInfo.
std::optional<Duration> retry_delay_in(std::string_view any) {
  constexpr uint64_t kMostSeconds = 1 << 30;
  if (!last_field(any, 1).bytes.ends_with("/google.rpc.RetryInfo")) return std::nullopt;
  const std::string_view delay = last_field(last_field(any, 2).bytes, 1).bytes;
  const auto seconds = std::clamp<int64_t>(static_cast<int64_t>(last_field(delay, 1).bits), 0, kMostSeconds);
  return std::chrono::seconds(seconds) + Duration(std::max(0, static_cast<int32_t>(last_field(delay, 2).bits)));
}

}  // namespace

std::string grpc_code_name(int64_t code) {
  static const std::vector<std::string_view> names = split(
      "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED "
      "RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS "
      "UNAUTHENTICATED",
      ' ');
  return code >= 0 && code < std::ssize(names) ? std::string(names[code]) : fmt::format("gRPC status {}", code);
}

Result<GrpcMessage> GrpcMessage::in(std::string_view body) {
  if (body.size() < kGrpcPrefixSize || static_cast<uint8_t>(body[0]) > 1) return Failure{"it is not a gRPC message"};
  size_t size = 0;
  for (const char byte : body.substr(1, kGrpcPrefixSize - 1)) size = size << 8 | static_cast<uint8_t>(byte);
  if (size != body.size() - kGrpcPrefixSize) return Failure{"it is not exactly one gRPC message"};
  return GrpcMessage{body[0] == 1, body.substr(kGrpcPrefixSize)};
}

std::string GrpcMessage::framed() const {
  std::string body(1, is_compressed ? '\1' : '\0');
  for (const int shift : {24, 16, 8, 0}) body += static_cast<char>(bytes.size() >> shift);
  return body.append(bytes);
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    encoded += c >= ' ' && c <= '~' && c != '%' ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

ErrorStatus ErrorStatus::decode(std::string_view body, Format format) try {
  const std::string protobuf = as_protobuf(Message::Status, body, format);
  ErrorStatus status{std::string(last_field(protobuf, 2).bytes)};
  for (WireReader details(protobuf); !status.retry_delay && details.next(3);) {
    status.retry_delay = retry_delay_in(details.field.bytes);
  }
  return status;
} catch (const Error&) {
  return {};
}

ErrorStatus ErrorStatus::decode_trailer(std::string_view base64) {
  return decode(from_any_base64(base64).value_or(""), Format::Protobuf);
}

std::string ErrorStatus::encode(GrpcCode code, std::string_view message, Format format) {
  std::string protobuf;
  write_number(protobuf, 1, Type::Int32, static_cast<uint64_t>(code));
  write_bytes(protobuf, 2, valid_utf8(message));
  if (format == Format::Protobuf) return protobuf;
  std::string json;
  append_as_json(json, Message::Status, protobuf);
  return json;
}

PartialSuccess PartialSuccess::decode(std::string_view body, Format format) try {
  const std::string protobuf = as_protobuf(Message::Response, body, format);
  const std::string_view partial = last_field(protobuf, 1).bytes;
  const auto rejected = static_cast<int64_t>(last_field(partial, 1).bits);
  return {static_cast<uint64_t>(std::max<int64_t>(0, rejected)), std::string(last_field(partial, 2).bytes)};
} catch (const Error&) {
  return {};
}

}  // namespace lagline::otlp
