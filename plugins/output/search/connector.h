#pragma once

#include "plugins/output/search/cluster.h"

namespace lagline::search {

/// The <endpoint> section: a domain of Amazon OpenSearch Service, to which requests are signed.
struct AwsEndpoint {
  Parameter url;
  std::string region;
  std::string service;
  std::string key_id;
  std::string secret_key;
  std::string role;
  std::string session_name;
  std::string token_file;
  std::string sts_region;

  static void describe(Schema<AwsEndpoint>& s);
  [[nodiscard]] aws::CredentialOptions credentials() const;
};

/// The options that say how to reach a cluster and log in. Once it is configured, any thread may use it.
class Connector {
 public:
  static void describe(Schema<Connector>& s);
  /// With `endpoints`, those are the only nodes.
  void configure(const Setup& setup, std::span<const AwsEndpoint> endpoints);

  /// `hosts` is a list such as "a, b:9201, https://c/prefix". cloud_id and <endpoint> take its place. Throws Error if
  /// it is malformed.
  std::shared_ptr<Cluster> cluster(const std::string& hosts, std::string_view default_port);
  /// The first node's, if cloud_id or <endpoint> has named it; else empty.
  [[nodiscard]] const std::string& fixed_url() const { return fixed_url_; }

 private:
  struct HttpOptions : HttpClient::Options {
    std::string tls_version;

    static void describe(Schema<HttpOptions>& s);
  };

  [[nodiscard]] Node node_at(std::string_view address, std::string_view default_port) const;
  void configure_login(const Setup& setup);

  std::string scheme_;
  std::string path_;
  std::string user_;
  std::string password_;
  std::string api_key_;
  std::string cloud_id_;
  std::string cloud_auth_;
  StringPairs headers_;
  Duration resurrect_after_{};
  HttpOptions http_options_;

  std::string authorization_;
  std::optional<HttpClient> http_;
  Cluster::Transport transport_;
  std::vector<std::unique_ptr<aws::Signer>> signers_;
  std::shared_ptr<Cluster> fixed_;
  std::string fixed_url_;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Cluster>> clusters_;
};

}  // namespace lagline::search
