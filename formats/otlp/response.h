#pragma once

// What an OTLP receiver answers, and how gRPC carries it.

#include <optional>
#include <string>

#include "formats/error.h"
#include "formats/instant.h"
#include "formats/otlp/json_mapping.h"

namespace lagline::otlp {

constexpr std::string_view kHttpPath = "/v1/logs";
constexpr std::string_view kGrpcPath = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";

constexpr std::string_view kGrpcMediaType = "application/grpc";
constexpr std::string_view media_type_of(Format format) {
  return format == Format::Json ? "application/json" : "application/x-protobuf";
}

enum class GrpcCode {
  Ok = 0,
  InvalidArgument = 3,
  NotFound = 5,
  PermissionDenied = 7,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  OutOfRange = 11,
  Unimplemented = 12,
  Unauthenticated = 16,
};
/// As in UNAVAILABLE.
std::string grpc_code_name(int64_t code);

struct GrpcMessage {
  bool is_compressed = false;
  std::string_view bytes;

  /// A body must be exactly one message.
  static Result<GrpcMessage> in(std::string_view body);
  [[nodiscard]] std::string framed() const;
};
constexpr size_t kGrpcPrefixSize = 5;

/// For the trailer grpc-message.
std::string percent_encoded(std::string_view text);

/// google.rpc.Status, the body of an error.
struct ErrorStatus {
  std::string message;
  std::optional<Duration> retry_delay;  // of its RetryInfo

  /// Empty if it is something else.
  static ErrorStatus decode(std::string_view body, Format format);
  /// The same from the trailer grpc-status-details-bin.
  static ErrorStatus decode_trailer(std::string_view base64);
  static std::string encode(GrpcCode code, std::string_view message, Format format);
};

struct PartialSuccess {
  uint64_t rejected = 0;
  std::string message;

  /// From an ExportLogsServiceResponse. Empty if it has none, or is something else.
  static PartialSuccess decode(std::string_view body, Format format);
};

}  // namespace lagline::otlp
