#include "pipeline/aws/local_credentials.h"

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"
#include "pipeline/aws/environment.h"
#include "pipeline/os/command.h"
#include "pipeline/os/descriptor.h"

namespace lagline::aws {
namespace {

using namespace std::chrono_literals;

ExpiringCredentials read_json(std::string_view text, std::string_view source) {
  Arena arena;
  const Result<Value> json = JsonReader().read(text, arena);
  if (!json) fail("{} gives something other than JSON", source);
  return ExpiringCredentials::read([&](std::string_view name) { return to_text(member(*json, name)); }, source);
}

/// A service on the machine's own link, which no proxy could reach.
class LocalService {
 public:
  LocalService(std::string_view title, Duration open_timeout, Duration read_timeout, const Cancelled& cancelled)
      : title_(title),
        http_({.open_timeout = open_timeout, .read_timeout = read_timeout, .proxy = "", .kept_of_body = 64 << 10}),
        cancelled_(cancelled) {}

  HttpClient::Response send(const std::string& method, const std::string& url, const sigv4::Headers& headers) {
    try {
      return http_.send({method, url, headers, {}, cancelled_});
    } catch (const Error& error) {
      fail("{} does not answer: {}", title_, error.cause());
    }
  }

  [[nodiscard]] std::string body_of(HttpClient::Response response) const {
    if (response.status != 200) fail("{} answers {}: {}", title_, response.status, printable(trim(response.body)));
    return std::move(response.body);
  }

  std::string get(const std::string& url, const sigv4::Headers& headers) { return body_of(send("GET", url, headers)); }

 private:
  std::string_view title_;
  HttpClient http_;
  const Cancelled& cancelled_;
};

std::string container_url() {
  const std::string relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  return relative.empty() ? variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") : "http://169.254.170.2" + relative;
}

std::string instance_url(const InstanceProfile& options) {
  if (!options.ip_address.empty()) {
    const bool is_ipv6 = options.ip_address.find(':') != std::string::npos;
    return fmt::format("http://{}:{}", is_ipv6 ? "[" + options.ip_address + "]" : options.ip_address,
                       options.port.value_or(80));
  }
  const bool wants_ipv6 = equal_ignoring_case(variable("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"), "IPv6");
  const std::optional<Endpoint> endpoint =
      Endpoint::parse(first_set({variable("AWS_EC2_METADATA_SERVICE_ENDPOINT"),
                                 wants_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254"}));
  if (!endpoint) fail("AWS_EC2_METADATA_SERVICE_ENDPOINT must be an address");
  return endpoint->url();
}

Duration instance_timeout() {
  constexpr int64_t kLongest = 3600;
  const std::optional<int64_t> seconds = parse_integer(first_set({variable("AWS_METADATA_SERVICE_TIMEOUT"), "1"}));
  if (!seconds || *seconds < 1 || *seconds > kLongest) {
    fail("AWS_METADATA_SERVICE_TIMEOUT must be 1 to {} seconds", kLongest);
  }
  return std::chrono::seconds(*seconds);
}

/// The header that IMDSv2 asks for. None if only version 1 is to be had.
sigv4::Headers instance_token(LocalService& service, const std::string& url) {
  const bool needs_token = is_switched_on("AWS_EC2_METADATA_V1_DISABLED");
  HttpClient::Response response;
  try {
    response = service.send("PUT", url + "/latest/api/token", {{"x-aws-ec2-metadata-token-ttl-seconds", "21600"}});
  } catch (const Error&) {
    // The reply to a PUT is allowed too few hops to reach a container.
    if (needs_token) throw;
    return {};
  }
  if (!needs_token && response.status >= 403 && response.status <= 405) return {};
  return {{"x-aws-ec2-metadata-token", std::string(trim(service.body_of(std::move(response))))}};
}

}  // namespace

ExpiringCredentials ExpiringCredentials::read(const std::function<std::string(std::string_view)>& member,
                                              std::string_view source) {
  ExpiringCredentials found{
      {member("AccessKeyId"), member("SecretAccessKey"), first_set({member("SessionToken"), member("Token")})}};
  if (found.keys.access_key.empty() || found.keys.secret_key.empty()) {
    const std::string message = member("Message");
    fail("{} gives no AccessKeyId and SecretAccessKey{}{}", source, message.empty() ? "" : ": ", printable(message));
  }
  if (const std::string expiration = member("Expiration"); !expiration.empty()) {
    const Result<Moment> moment = parse_iso8601(expiration, TimeZone::utc());
    if (!moment) fail("{} gives an Expiration that is no time", source);
    // One too far away to reckon with is as good as none.
    if (const Result<Instant> instant = moment->instant()) found.expires = *instant;
  }
  return found;
}

ExpiringCredentials from_process(const std::string& command, const Cancelled& cancelled) {
  std::string output;
  try {
    output = run_command(command, 1min, cancelled);
  } catch (const Error& error) {
    fail("the credential process fails: {}", error.cause());
  }
  return read_json(output, "the credential process");
}

ExpiringCredentials from_container_or_instance(const InstanceProfile& options, const Cancelled& cancelled) {
  return container_url().empty() ? from_instance(options, cancelled) : from_container(cancelled);
}

bool is_safe_for_container_token(const Endpoint& endpoint) {
  static const Regex local(R"(\A(localhost|127(\.\d{1,3}){3}|169\.254\.170\.23?|\[::1\]|\[fd00:ec2::23\])(:\d+)?\z)",
                           {.ignore_case = true});
  return endpoint.scheme == "https" || local.matches(endpoint.host);
}

ExpiringCredentials from_container(const Cancelled& cancelled) {
  constexpr std::string_view kTitle = "the container's credentials endpoint";
  const std::string url = container_url();
  const std::optional<Endpoint> endpoint = Endpoint::parse(url);
  if (!endpoint || !is_safe_for_container_token(*endpoint)) {
    fail("AWS_CONTAINER_CREDENTIALS_FULL_URI must use HTTPS, or name this machine or the agent of ECS or EKS");
  }
  const std::string token_file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  const std::string token(
      trim(token_file.empty() ? variable("AWS_CONTAINER_AUTHORIZATION_TOKEN") : read_whole_file(token_file)));
  if (token.find_first_of("\r\n") != std::string::npos) fail("the container's authorization token has several lines");
  sigv4::Headers headers;
  if (!token.empty()) headers.emplace_back("Authorization", token);
  return read_json(LocalService(kTitle, 2s, 10s, cancelled).get(url, headers), kTitle);
}

ExpiringCredentials from_instance(const InstanceProfile& options, const Cancelled& cancelled) {
  constexpr std::string_view kTitle = "the instance metadata service";
  if (is_switched_on("AWS_EC2_METADATA_DISABLED")) fail("AWS_EC2_METADATA_DISABLED turns off {}", kTitle);
  const Duration timeout = instance_timeout();
  LocalService service(kTitle, options.open_timeout.value_or(timeout), options.read_timeout.value_or(timeout),
                       cancelled);
  const std::string url = instance_url(options);
  const sigv4::Headers token = instance_token(service, url);
  const std::string roles_url = url + "/latest/meta-data/iam/security-credentials/";
  const std::string roles = service.get(roles_url, token);
  const std::string_view role = trim(std::string_view(roles).substr(0, roles.find('\n')));
  return read_json(service.get(roles_url + std::string(role), token), kTitle);
}

}  // namespace lagline::aws
