#pragma once

#include <optional>

#include "formats/record.h"
#include "pipeline/net/http_client.h"
#include "pipeline/net/sigv4.h"
#include "pipeline/stream/stream.h"

namespace lagline::kinesis {

/// An error that the service answered with.
class ServiceError : public Error {
 public:
  ServiceError(std::string error_name, std::string_view message)
      : Error(fmt::format("Kinesis answers {}: {}", error_name, message)), name(std::move(error_name)) {}

  [[nodiscard]] bool is_throttling() const {
    return name == "ProvisionedThroughputExceededException" || name == "LimitExceededException" ||
           name.ends_with("ThrottlingException");
  }

  std::string name;
};

/// Where Kinesis is and who calls it, under the names that fluentd's plugin gives the options. Once configured, any
/// thread may use it.
class Client {
 public:
  static void describe(Schema<Client>& s);
  void configure(const Setup& setup);

  /// The reply lies in `arena`. Throws ServiceError, or Error if none comes.
  Value call(std::string_view operation, const Value& request, Arena& arena, const Cancelled& cancelled) const;

  /// Tells one service from another.
  [[nodiscard]] const std::string& host() const { return host_; }

 private:
  struct SharedCredentials {
    std::optional<std::string> path;
    std::optional<std::string> profile_name;

    static void describe(Schema<SharedCredentials>& s);
  };

  /// They are looked up for each call, since a file's may be renewed.
  [[nodiscard]] sigv4::Credentials credentials() const;

  std::optional<std::string> region_;
  std::optional<std::string> endpoint_;
  std::optional<std::string> key_id_;
  std::optional<std::string> secret_key_;
  std::string session_token_;
  std::optional<SharedCredentials> shared_;
  std::optional<std::string> proxy_;
  bool verify_peer_ = true;
  std::string ca_path_;

  std::string host_;
  const Clock* clock_ = nullptr;
  std::shared_ptr<HttpClient> http_;
};

/// A member of a reply; empty unless it is a list.
std::span<const Value> members(const Value& object, std::string_view name);

/// Sleeps for a random part of a time that doubles with each `attempt` from 0, up to a few seconds. Throws Error once
/// `cancelled`.
void back_off(int attempt, const Cancelled& cancelled);

}  // namespace lagline::kinesis
