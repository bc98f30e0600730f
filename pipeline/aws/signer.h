#pragma once

#include <condition_variable>
#include <mutex>

#include "pipeline/aws/credential_chain.h"

namespace lagline::aws {

/// Signs one plugin's requests, and renews its credentials before they expire. Any thread may use it.
///
/// It fetches nothing until the first request. One thread renews, while the others go on with the old credentials. If a
/// renewal fails, those stay in use until the service refuses them.
class Signer {
 public:
  /// `service` is the name in signatures, such as es or aoss. Of `http`, STS gets the proxy and the authorities.
  /// Throws Error.
  Signer(const CredentialOptions& options, const std::string& region, std::string_view service,
         const HttpClient::Options& http, const Clock& clock, Reporter& reporter);

  /// Adds Host and the signature's headers, so call it last. Throws Error if there are no credentials.
  void sign(HttpClient::Request& request);
  /// Says that the service has refused the credentials, so that the next request fetches new ones.
  void note_refusal();

 private:
  sigv4::Credentials credentials(const Cancelled& cancelled);
  [[nodiscard]] Duration time_until_renewal(const ExpiringCredentials& fresh) const;

  const CredentialChain chain_;
  const std::string region_;
  const std::string service_;
  const Clock& clock_;
  Reporter& reporter_;

  std::mutex mutex_;
  std::condition_variable renewed_;
  std::optional<sigv4::Credentials> current_;
  Duration renew_at_{};  // in uptime
  bool is_renewing_ = false;
};

}  // namespace lagline::aws
