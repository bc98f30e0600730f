#include "plugins/output/search/connector.h"

#include "formats/base64.h"
#include "formats/secrets.h"
#include "formats/text.h"
#include "pipeline/net/http.h"
#include "plugins/shared/http_checks.h"

namespace lagline::search {
namespace {

bool is_wrapped(std::string_view text) { return text.starts_with("%{") && text.ends_with('}'); }

/// fluentd's plugins need %{...} around a name or a password with special characters.
std::string unwrapped(std::string_view text) {
  return std::string(is_wrapped(text) ? text.substr(2, text.size() - 3) : text);
}

std::string basic_login(std::string_view user, std::string_view password) {
  return "Basic " + to_base64(fmt::format("{}:{}", user, password));
}

/// Splits at the commas that are not within %{...}.
std::vector<std::string_view> addresses_in(std::string_view list) {
  std::vector<std::string_view> addresses;
  for (size_t start = 0, at = 0; at <= list.size(); ++at) {
    if (list.substr(at).starts_with("%{")) at = std::min(list.find('}', at), list.size());
    if (at < list.size() && list[at] != ',') continue;
    const std::string_view address = trim(list.substr(start, at - start));
    if (!address.empty()) addresses.push_back(address);
    start = at + 1;
  }
  return addresses;
}

/// A cloud id is NAME:BASE64, of DOMAIN[:PORT]$CLUSTER[:PORT]$KIBANA.
std::string address_of_cloud(std::string_view id) {
  const std::string decoded = from_base64(id.substr(id.rfind(':') + 1)).value_or("");
  const std::vector<std::string_view> parts = split(decoded, '$');
  if (parts.size() < 2 || parts[0].empty() || parts[1].empty()) fail("cloud_id: it is not an id of Elastic Cloud");
  const std::vector<std::string_view> domain = split(parts[0], ':');
  const std::vector<std::string_view> cluster = split(parts[1], ':');
  const std::string_view port = cluster.size() > 1 ? cluster[1] : domain.size() > 1 ? domain[1] : "443";
  return fmt::format("https://{}.{}:{}", cluster[0], domain[0], port);
}

}  // namespace

void AwsEndpoint::describe(Schema<AwsEndpoint>& s) {
  using Self = AwsEndpoint;
  s.option("url", &Self::url).required().help("The domain's address.");
  s.option("region", &Self::region).help("By default $AWS_REGION, $AWS_DEFAULT_REGION, or the profile's.");
  s.option("aws_service_name", &Self::service).one_of({"es", "aoss"}).defaults_to("es").help("aoss is Serverless.");
  s.option("access_key_id", &Self::key_id).help("Without it, credentials are found as AWS's own tools find them.");
  s.option("secret_access_key", &Self::secret_key).help("Its secret.");
  s.option("assume_role_arn", &Self::role).help("A role to assume.");
  s.option("assume_role_session_name", &Self::session_name).defaults_to("fluentd").help("The session's name.");
  s.option("assume_role_web_identity_token_file", &Self::token_file).help("A token with which to assume the role.");
  s.option("sts_credentials_region", &Self::sts_region).help("Where to ask for the role, if not in region.");
}

aws::CredentialOptions AwsEndpoint::credentials() const {
  aws::CredentialOptions options{.key_id = key_id, .secret_key = secret_key};
  const aws::Role wanted{.arn = role, .session_name = session_name, .token_file = token_file, .sts_region = sts_region};
  if (!role.empty() && token_file.empty()) options.assume_role = {wanted};
  if (!role.empty() && !token_file.empty()) options.web_identity = {wanted};
  return options;
}

void Connector::describe(Schema<Connector>& s) {
  using Self = Connector;
  s.option("scheme", &Self::scheme_).one_of({"http", "https"}).defaults_to("http").help("For a host without one.");
  s.option("path", &Self::path_).help("What comes before each request's path, behind a proxy.");
  s.option("user", &Self::user_).help("The user's name.");
  s.option("password", &Self::password_).help("The user's password.");
  s.option("api_key", &Self::api_key_).help("An API key, as ID:KEY or encoded.");
  s.option("cloud_id", &Self::cloud_id_).help("A deployment on Elastic Cloud, in place of the hosts.");
  s.option("cloud_auth", &Self::cloud_auth_).help("USER:PASSWORD.");
  s.option("custom_headers", &Self::headers_).help("Headers to add.");
  s.option("resurrect_after", &Self::resurrect_after_)
      .defaults_to("60s")
      .help("How long a host that has failed is used only if the others fail too.");
  s.include(&Self::http_options_);
}

void Connector::HttpOptions::describe(Schema<HttpOptions>& s) {
  using Self = HttpOptions;
  s.option<Duration>("request_timeout", &Self::read_timeout)
      .defaults_to("60s")
      .at_least("1ms")
      .help("How long a host may be silent.");
  s.option<bool>("ssl_verify", &Self::verify_peer).defaults_to("true").help("Check the host's certificate.");
  s.option("ssl_min_version", &Self::tls_version)
      .alias("ssl_version")
      .one_of({"SSLv23", "TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3"})
      .defaults_to("TLSv1_2")
      .help("The oldest version to use, though never one before TLS 1.2.");
  s.option<std::string>("ca_file", &Self::ca_path).help("The authorities to trust, not the system's.");
  s.option<std::string>("client_cert", &Self::certificate_path).help("The certificate to show.");
  s.option<std::string>("client_key", &Self::key_path).help("Its key.");
  s.option<std::string>("client_key_pass", &Self::key_passphrase).help("The key's passphrase.");
}

void Connector::configure(const Setup& setup, std::span<const AwsEndpoint> endpoints) {
  check_readable(setup, {"ca_file", "client_cert", "client_key"});
  check_headers(headers_, setup.where("custom_headers"));
  configure_login(setup);
  http_options_.only_tls_1_3 = http_options_.tls_version == "TLSv1_3";
  // So that a host that is gone does not use up a long request_timeout.
  http_options_.open_timeout = std::min<Duration>(http_options_.read_timeout, std::chrono::seconds(10));
  http_options_.reuse_connections = true;
  http_options_.kept_of_body = 64 << 20;
  transport_ = {&http_.emplace(http_options_), &setup.clock(), headers_, resurrect_after_};

  std::vector<Node> nodes;
  for (const AwsEndpoint& endpoint : endpoints) {
    located_at(endpoint.url.value_at, [&] {
      const std::string region = aws::find_region(endpoint.region);
      if (region.empty()) fail("<endpoint> needs region");
      // The cluster's own authority and client certificate are not those of STS.
      const HttpClient::Options to_sts{http_options_.open_timeout, http_options_.read_timeout};
      signers_.push_back(std::make_unique<aws::Signer>(endpoint.credentials(), region, endpoint.service, to_sts,
                                                       setup.clock(), setup.reporter()));
      if (endpoint.url.value.find("://") == std::string::npos) fail("url: it must start with https://");
      Node& node = nodes.emplace_back(node_at(endpoint.url.value, ""));
      node.authorization.clear();
      node.signer = signers_.back().get();
    });
  }
  if (nodes.empty() && !cloud_id_.empty()) {
    located_at(setup.where("cloud_id"), [&] { nodes.push_back(node_at(address_of_cloud(cloud_id_), "")); });
  }
  if (nodes.empty()) return;
  fixed_url_ = nodes[0].url;
  fixed_ = std::make_shared<Cluster>(std::move(nodes), transport_);
}

void Connector::configure_login(const Setup& setup) {
  if (!cloud_auth_.empty()) {
    const size_t colon = cloud_auth_.find(':');
    if (colon == std::string::npos) fail_at(setup.where("cloud_auth"), "cloud_auth: write it as USER:PASSWORD");
    user_ = cloud_auth_.substr(0, colon);
    password_ = cloud_auth_.substr(colon + 1);
  }
  password_ = unwrapped(password_);
  if (!api_key_.empty()) {
    password_ = api_key_.substr(api_key_.find(':') + 1);
    authorization_ = "ApiKey " + (password_ == api_key_ ? api_key_ : to_base64(api_key_));
    check_headers({{"Authorization", authorization_}}, setup.where("api_key"));
  } else if (!user_.empty()) {
    authorization_ = basic_login(unwrapped(user_), password_);
  }
}

std::shared_ptr<Cluster> Connector::cluster(const std::string& hosts, std::string_view default_port) {
  constexpr size_t kMostRemembered = 1024;
  if (fixed_) return fixed_;
  const std::string key = fmt::format("{} {}", default_port, hosts);
  const std::lock_guard lock(mutex_);
  if (const auto found = clusters_.find(key); found != clusters_.end()) return found->second;
  std::vector<Node> nodes;
  for (const std::string_view address : addresses_in(hosts)) nodes.push_back(node_at(address, default_port));
  if (nodes.empty()) fail("there is no host");
  if (clusters_.size() >= kMostRemembered) clusters_.clear();
  return clusters_[key] = std::make_shared<Cluster>(std::move(nodes), transport_);
}

Node Connector::node_at(std::string_view address, std::string_view default_port) const {
  Node node{.authorization = authorization_, .secrets = {password_}};
  const size_t scheme_end = address.find("://");
  const bool is_url = scheme_end != std::string_view::npos;
  std::string_view rest = is_url ? address.substr(scheme_end + 3) : address;
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const auto decoded = [](std::string_view text) {
      return is_wrapped(text) ? unwrapped(text) : percent_decoded(text);
    };
    const size_t colon = std::min(rest.find(':'), at);
    node.secrets[0] = colon < at ? decoded(rest.substr(colon + 1, at - colon - 1)) : "";
    node.authorization = basic_login(decoded(rest.substr(0, colon)), node.secrets[0]);
    rest.remove_prefix(at + 1);
  }
  const auto add_secret = [&](const std::string& header) {
    node.secrets.push_back(header.substr(header.rfind(' ') + 1));
  };
  add_secret(node.authorization);
  for (const auto& [name, value] : headers_) {
    if (names_a_secret(name)) add_secret(value);
  }

  std::string host(rest.substr(0, rest.find('/')));
  std::string_view path = rest.substr(host.size()).size() > 1 ? rest.substr(host.size()) : path_;
  if (std::ranges::count(host, ':') > 1 && !host.starts_with('[')) host = "[" + host + "]";
  if (!is_url && host.find(':', host.rfind(']') + 1) == std::string::npos) host.append(":").append(default_port);
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);

  node.url =
      fmt::format("{}://{}{}{}", is_url ? address.substr(0, scheme_end) : scheme_, host, path.empty() ? "" : "/", path);
  if (host.empty() || node.url.find_first_of("?#") != std::string::npos || !HttpClient::public_part(node.url)) {
    fail("\"{}\" is not an address such as search:9200 or https://search.example.com",
         printable(without_credentials(node.url)));
  }
  return node;
}

}  // namespace lagline::search
