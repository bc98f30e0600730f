#include "pipeline/kinesis/client.h"

#include <random>
#include <thread>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/os/descriptor.h"

namespace lagline::kinesis {
namespace {

using namespace std::chrono_literals;

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

sigv4::Credentials profile_in(const std::string& path, std::string_view profile) {
  const std::string text = read_whole_file(path);
  sigv4::Credentials found;
  bool is_inside = false;
  for (std::string_view line : split(without_bom(text), '\n')) {
    line = trim(line);
    if (line.starts_with('[')) is_inside = trim(line.substr(1, line.find(']') - 1)) == profile;
    const size_t equals = line.find('=');
    if (!is_inside || equals == std::string_view::npos) continue;
    const std::string name = ascii_lower(trim(line.substr(0, equals)));
    const std::string_view value = trim(line.substr(equals + 1));
    if (name == "aws_access_key_id") found.access_key = value;
    if (name == "aws_secret_access_key") found.secret_key = value;
    if (name == "aws_session_token") found.session_token = value;
  }
  if (found.access_key.empty() || found.secret_key.empty()) fail("{} has no keys for the profile {}", path, profile);
  return found;
}

}  // namespace

void Client::SharedCredentials::describe(Schema<SharedCredentials>& s) {
  s.option("path", &SharedCredentials::path).help("By default $AWS_SHARED_CREDENTIALS_FILE, else ~/.aws/credentials.");
  s.option("profile_name", &SharedCredentials::profile_name).help("By default $AWS_PROFILE, else default.");
}

void Client::describe(Schema<Client>& s) {
  s.option("region", &Client::region_).help("By default $AWS_REGION or $AWS_DEFAULT_REGION.");
  s.option("endpoint", &Client::endpoint_).help("An address in place of the region's, such as http://127.0.0.1:4567.");
  s.option("aws_key_id", &Client::key_id_)
      .alias("access_key")
      .help("Without it: <shared_credentials>, else $AWS_ACCESS_KEY_ID, else the shared file's default profile.");
  s.option("aws_sec_key", &Client::secret_key_).alias("secret_key").help("That key's secret.");
  s.option("aws_ses_token", &Client::session_token_).help("Its session token, if it is temporary.");
  s.option("http_proxy", &Client::proxy_)
      .help("A proxy's address, or empty for none. By default, what curl would use.");
  s.option("ssl_verify_peer", &Client::verify_peer_).defaults_to("true").help("Check the service's certificate.");
  s.option("ssl_ca_bundle", &Client::ca_path_).help("The authorities to trust, in place of the system's.");
  s.section("shared_credentials", &Client::shared_).help("Take the keys from a file, which is read for each call.");
  for (const std::string_view section :
       {"assume_role_credentials", "web_identity_credentials", "instance_profile_credentials", "process_credentials"}) {
    s.refuse(section, "keys come from the config, the environment or the shared credentials file");
  }
}

void Client::configure(const Setup& setup) {
  if (key_id_.has_value() != secret_key_.has_value()) fail("aws_key_id and aws_sec_key go together");
  if (!session_token_.empty() && !key_id_) fail("aws_ses_token needs aws_key_id and aws_sec_key");
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) region_ = region_ ? region_ : environment(name);
  if (!region_ && !endpoint_) fail("region is needed, since neither it nor $AWS_REGION is set");
  if (!region_) region_ = "us-east-1";
  const std::string domain = region_->starts_with("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
  const auto address =
      HttpClient::public_part(endpoint_.value_or(fmt::format("https://kinesis.{}.{}", *region_, domain)));
  const size_t start = address ? address->find("://") + 3 : 0;
  if (!address || address->find('/', start) + 1 != address->size()) {
    fail_at(setup.where("endpoint"), "endpoint: it must be an address without a path, such as http://127.0.0.1:4567");
  }
  endpoint_ = address;
  host_ = address->substr(start, address->size() - start - 1);
  clock_ = &setup.clock();
  http_ = std::make_shared<HttpClient>(HttpClient::Options{.open_timeout = 10s,
                                                           .read_timeout = 30s,
                                                           .proxy = proxy_,
                                                           .reuse_connections = true,
                                                           .kept_of_body = 32 << 20,
                                                           .verify_peer = verify_peer_,
                                                           .ca_path = ca_path_});
}

sigv4::Credentials Client::credentials() const {
  if (key_id_) return {*key_id_, *secret_key_, session_token_};
  if (const auto key = environment("AWS_ACCESS_KEY_ID"); key && !shared_) {
    return {*key, environment("AWS_SECRET_ACCESS_KEY").value_or(""), environment("AWS_SESSION_TOKEN").value_or("")};
  }
  const SharedCredentials given = shared_.value_or(SharedCredentials());
  const std::string usual_path =
      environment("AWS_SHARED_CREDENTIALS_FILE").value_or(environment("HOME").value_or("") + "/.aws/credentials");
  try {
    return profile_in(given.path.value_or(usual_path),
                      given.profile_name.value_or(environment("AWS_PROFILE").value_or("default")));
  } catch (const Error& error) {
    fail("there are no AWS keys in the config or the environment, and {}", error.cause());
  }
}

Value Client::call(std::string_view operation, const Value& request, Arena& arena, const Cancelled& cancelled) const {
  const std::string body = to_json(request);
  const sigv4::Headers headers{{"Host", host_},
                               {"Content-Type", "application/x-amz-json-1.1"},
                               {"X-Amz-Target", fmt::format("Kinesis_20131202.{}", operation)}};
  const sigv4::Headers signed_headers =
      sigv4::sign({"POST", "/", headers, body}, credentials(), *region_, "kinesis", clock_->now());
  const HttpClient::Response response = http_->send({"POST", *endpoint_, signed_headers, body, cancelled});
  const Result<Value> reply = JsonReader().read(response.body, arena);
  if (reply && response.status == 200) return *reply;
  const std::string type = reply ? to_text(member(*reply, "__type")) : "";
  if (type.empty()) fail("{} answers {} with status {}, and not as Kinesis would", host_, operation, response.status);
  throw ServiceError(printable(type.substr(type.find('#') + 1)),
                     printable(to_text(member(*reply, "message")) + to_text(member(*reply, "Message")), 500));
}

std::span<const Value> members(const Value& object, std::string_view name) {
  const Value list = member(object, name);
  return list.is_array() ? list.items() : std::span<const Value>();
}

void back_off(int attempt, const Cancelled& cancelled) {
  thread_local std::minstd_rand random(std::random_device{}());
  const int64_t longest_ms = int64_t{100} << std::min(attempt, 5);
  const auto until = std::chrono::steady_clock::now() +
                     std::chrono::milliseconds(std::uniform_int_distribution(longest_ms / 2, longest_ms)(random));
  for (; std::chrono::steady_clock::now() < until; std::this_thread::sleep_for(25ms)) {
    if (cancelled()) fail("Kinesis had not taken everything when lagline had to stop");
  }
}

}  // namespace lagline::kinesis
