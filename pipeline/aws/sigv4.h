#pragma once

// AWS Signature Version 4.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/instant.h"
#include "pipeline/net/http_client.h"

namespace lagline::sigv4 {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;  // may be empty
};

struct Request {
  std::string_view method;
  std::string_view path;   // as sent
  std::string_view query;  // as sent, without the ?
  const Headers& headers;
  std::string_view body;
};

/// Adds Host and the headers that sign the request, with all the headers that it has. Its URL must be encoded already.
void sign(HttpClient::Request& request, const Credentials& credentials, std::string_view region,
          std::string_view service, Instant now);

/// What is wrong with a signature, under the name that AWS gives it.
struct Fault {
  std::string_view name;
  std::string message;
};

/// Nothing if one of `known` signed the request within five minutes of `now`, for any region.
std::optional<Fault> verify(const Request& request, std::span<const Credentials> known, std::string_view service,
                            Instant now);

/// The region that an Authorization header names, or nothing.
std::string region_in(std::string_view authorization);

}  // namespace lagline::sigv4
