#pragma once

#include <optional>

#include "formats/json.h"

namespace lagline::kinesis_api {

/// JSON or CBOR: how a request is written, and so its reply.
class WireFormat {
 public:
  /// The only member of Kinesis's API that holds bytes.
  static constexpr std::string_view kBlobMember = "Data";

  explicit WireFormat(std::string_view type) : is_cbor_(type.find("cbor") != std::string_view::npos) {}

  [[nodiscard]] std::string_view name() const { return is_cbor_ ? "CBOR" : "JSON"; }
  [[nodiscard]] std::string_view content_type() const {
    return is_cbor_ ? "application/x-amz-cbor-1.1" : "application/x-amz-json-1.1";
  }

  /// The result may point into `body`.
  Result<Value> read(std::string_view body, JsonReader& json, Arena& arena) const;
  [[nodiscard]] std::optional<std::string> read_blob(std::string_view text) const;
  [[nodiscard]] std::optional<Instant> read_time(const Value& value) const;

  /// Its blobs and times must come from blob() and time().
  [[nodiscard]] std::string write(const Value& members) const;
  [[nodiscard]] Value blob(std::string_view bytes, Arena& arena) const;
  [[nodiscard]] Value time(Instant instant, Arena& arena) const;

 private:
  bool is_cbor_;
};

}  // namespace lagline::kinesis_api
