#pragma once

#include "pipeline/aws/environment.h"
#include "pipeline/aws/local_credentials.h"

namespace lagline::aws {

/// Finds credentials where the options say, or else where AWS's own tools would. It keeps none.
///
/// A source that is set up but fails is an error. Going on to the next would act under another identity.
class CredentialChain {
 public:
  /// STS is reached with `region`, and with the proxy and authorities in `http`. Throws Error.
  CredentialChain(CredentialOptions options, std::string region, HttpClient::Options http, const Clock& clock);

  /// Throws Error.
  [[nodiscard]] ExpiringCredentials fetch(const Cancelled& cancelled) const;

 private:
  [[nodiscard]] ExpiringCredentials from_options(const Cancelled& cancelled) const;
  [[nodiscard]] ExpiringCredentials from_surroundings(const Cancelled& cancelled) const;
  /// `depth` counts the profiles that have led here through source_profile.
  [[nodiscard]] std::optional<ExpiringCredentials> from_profile(const Profile& profile, int depth,
                                                                const Cancelled& cancelled) const;
  [[nodiscard]] ExpiringCredentials from_named_profile(const Profile& profile, int depth,
                                                       const Cancelled& cancelled) const;
  [[nodiscard]] ExpiringCredentials source_of_role(const Profile& profile, int depth, const Cancelled& cancelled) const;
  /// `caller` is null for a web identity.
  [[nodiscard]] ExpiringCredentials from_sts(const Role& role, const sigv4::Credentials* caller,
                                             const Cancelled& cancelled) const;

  CredentialOptions options_;
  std::string region_;
  HttpClient::Options http_;
  const Clock& clock_;
};

}  // namespace lagline::aws
