#pragma once

#include "formats/value.h"
#include "pipeline/aws/signer.h"

namespace lagline::aws {

/// One service's endpoint and credentials, with the options of fluentd's plugins. Once it is configured, any thread may
/// use it. It sends each request once: only its caller knows what is safe to repeat.
class Client {
 public:
  /// The three options whose names differ between plugins.
  struct OptionNames {
    std::string_view region = "region";
    std::string_view endpoint = "endpoint";
    std::string_view proxy = "http_proxy";
  };

  static void describe(Schema<Client>& s) { describe_as(s, {}); }
  void configure(const Setup& setup, const Service& service) { configure_as(setup, service, {}); }

  [[nodiscard]] const Service& service() const { return service_; }
  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  /// Calls an operation of a service that speaks JSON. The reply is stored in `arena`. Throws as ServiceError::raise()
  /// does, or Error if there is no reply.
  Value call(std::string_view operation, const Value& request, Arena& arena, const Cancelled& cancelled) const;

  CredentialOptions credentials;

 protected:
  template <class Derived>
  static void describe_as(Schema<Derived>& s, const OptionNames& names) {
    s.template option<std::string>(names.region, &Client::region_)
        .help("By default $AWS_REGION, $AWS_DEFAULT_REGION, or the profile's.");
    s.template option<std::string>(names.endpoint, &Client::given_endpoint_)
        .help("An address in place of the region's, such as http://127.0.0.1:4567.");
    s.template option<std::optional<std::string>>(names.proxy, &Client::proxy_)
        .help("A proxy's address, or empty for none. By default, what curl would use.");
    s.template option<bool>("ssl_verify_peer", &Client::verify_peer_)
        .defaults_to("true")
        .help("Check the service's certificate.");
    s.template option<std::string>("ssl_ca_bundle", &Client::ca_path_)
        .help("The authorities to trust. By default $AWS_CA_BUNDLE, else the system's.");
    s.template include<CredentialOptions>(&Client::credentials);
  }
  void configure_as(const Setup& setup, const Service& service, const OptionNames& names);

  [[nodiscard]] const std::string& region() const { return region_; }

  /// Signs and sends. Throws Error if there is no reply.
  [[nodiscard]] HttpClient::Response send(HttpClient::Request request) const;
  [[noreturn]] void raise_error_in(const HttpClient::Response& response) const;

 private:
  std::string region_;
  std::string given_endpoint_;
  std::optional<std::string> proxy_;
  bool verify_peer_ = true;
  std::string ca_path_;

  Service service_;
  Endpoint endpoint_;
  std::unique_ptr<HttpClient> http_;
  std::unique_ptr<Signer> signer_;
};

/// A member of a reply; empty unless it is a list.
std::span<const Value> members(const Value& object, std::string_view name);

}  // namespace lagline::aws
