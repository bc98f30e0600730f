#pragma once

#include "pipeline/aws/endpoint.h"
#include "pipeline/buffer/chunk.h"
#include "pipeline/context/reporter.h"
#include "pipeline/net/http_client.h"

namespace lagline::aws {

using Cancelled = std::function<bool()>;

/// An error that a service answered with.
class ServiceError : public Refused {
 public:
  ServiceError(const Service& service, std::string_view error_name, std::string_view message);

  /// The error in a reply, as JSON or XML. Without one, the status stands for its name.
  static ServiceError in(const HttpClient::Response& response, const Service& service);

  [[nodiscard]] bool is_throttling() const;
  /// The service is at fault, and not the request.
  [[nodiscard]] bool is_internal() const;
  /// Other credentials might help.
  [[nodiscard]] bool blames_credentials() const;

  /// Throws a plain Error if it is internal, so that the destination counts as down and not as refusing.
  [[noreturn]] void raise() const;

  std::string name;
};

/// Paces the tries within one send. A fault that lasts is left to the buffer, whose verdict then quotes it.
class Retries {
 public:
  Retries(Chunk& chunk, Reporter& reporter) : chunk_(chunk), reporter_(reporter) {}

  /// Waits before `records` are tried again, or raises `error` if there have been too many since the last progress.
  void wait_after(const ServiceError& error, size_t records);
  void note_progress() { waits_ = failures_ = 0; }

 private:
  Chunk& chunk_;
  Reporter& reporter_;
  int waits_ = 0;
  int failures_ = 0;
};

}  // namespace lagline::aws
