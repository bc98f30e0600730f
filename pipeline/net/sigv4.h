#pragma once

// AWS Signature Version 4, for requests to a path that needs no escaping.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/instant.h"

namespace lagline::sigv4 {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;  // may be empty
};

struct Request {
  std::string_view method;
  std::string_view path;
  const Headers& headers;
  std::string_view body;
};

/// The headers that sign the request, which must have Host, together with all that it has.
Headers sign(const Request& request, const Credentials& credentials, std::string_view region, std::string_view service,
             Instant now);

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
