#pragma once

// The sources of credentials on the machine itself. Each throws Error.

#include "pipeline/aws/credential_options.h"
#include "pipeline/aws/service_error.h"
#include "pipeline/aws/sigv4.h"

namespace lagline::aws {

struct ExpiringCredentials {
  sigv4::Credentials keys;
  std::optional<Instant> expires;

  /// From the members of a reply, which `member` gives by name. `source` is for the message if any is missing.
  static ExpiringCredentials read(const std::function<std::string(std::string_view)>& member, std::string_view source);
};

ExpiringCredentials from_process(const std::string& command, const Cancelled& cancelled);

/// Asks the agent of ECS or EKS Pod Identity if the environment names one, and otherwise EC2's metadata service.
ExpiringCredentials from_container_or_instance(const InstanceProfile& options, const Cancelled& cancelled);
ExpiringCredentials from_container(const Cancelled& cancelled);
ExpiringCredentials from_instance(const InstanceProfile& options, const Cancelled& cancelled);

/// Whether the container's token may go to this address: by HTTPS, or to this machine or AWS's own agents.
bool is_safe_for_container_token(const Endpoint& endpoint);

}  // namespace lagline::aws
