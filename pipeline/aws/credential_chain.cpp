#include "pipeline/aws/credential_chain.h"

#include "formats/secrets.h"
#include "formats/text.h"
#include "formats/uri.h"
#include "formats/xml.h"
#include "pipeline/os/descriptor.h"

namespace lagline::aws {
namespace {

std::optional<ExpiringCredentials> fixed_keys(sigv4::Credentials keys, std::string_view place) {
  if (keys.access_key.empty() && keys.secret_key.empty()) return std::nullopt;
  if (keys.access_key.empty() || keys.secret_key.empty())
    fail("{} has only one of an access key and its secret", place);
  return ExpiringCredentials{std::move(keys)};
}

std::optional<ExpiringCredentials> keys_in_environment() {
  return fixed_keys({variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")},
                    "the environment");
}

std::optional<ExpiringCredentials> keys_in(const Profile& profile) {
  return fixed_keys({profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]},
                    "the profile " + profile.name());
}

std::string form_for(const Role& role, const std::string& token) {
  const sigv4::Headers fields{{"RoleArn", role.arn},
                              {"RoleSessionName", first_set({role.session_name, "lagline"})},
                              {"WebIdentityToken", token},
                              {"ExternalId", role.external_id},
                              {"Policy", role.policy},
                              {"DurationSeconds", role.duration_seconds ? std::to_string(*role.duration_seconds) : ""}};
  std::string form = fmt::format("Action=AssumeRole{}&Version=2011-06-15", token.empty() ? "" : "WithWebIdentity");
  for (const auto& [name, value] : fields) {
    if (!value.empty()) form += fmt::format("&{}={}", name, uri_encode(value));
  }
  return form;
}

}  // namespace

CredentialChain::CredentialChain(CredentialOptions options, std::string region, HttpClient::Options http,
                                 const Clock& clock)
    : options_(std::move(options)), region_(std::move(region)), http_(std::move(http)), clock_(clock) {
  if (options_.key_id.empty() != options_.secret_key.empty()) fail("an access key and its secret go together");
  if (!options_.session_token.empty() && options_.key_id.empty()) fail("a session token needs its access key");
  const auto check = [](const auto& role) {
    if (!role) return;
    find_region(first_set({role->sts_region, std::string(kDefaultRegion)}));
    Endpoint::find_custom(kSts, role->sts_endpoint);
  };
  check(options_.assume_role);
  check(options_.web_identity);
}

ExpiringCredentials CredentialChain::fetch(const Cancelled& cancelled) const {
  ExpiringCredentials own = from_options(cancelled);
  if (options_.assume_role) return from_sts(*options_.assume_role, &own.keys, cancelled);
  return own;
}

ExpiringCredentials CredentialChain::from_options(const Cancelled& cancelled) const {
  if (!options_.key_id.empty()) return {{options_.key_id, options_.secret_key, options_.session_token}};
  if (!options_.profile.empty()) return from_named_profile(Profile(options_.profile), 0, cancelled);
  if (!options_.process.empty()) return from_process(options_.process, cancelled);
  if (options_.web_identity) return from_sts(*options_.web_identity, nullptr, cancelled);
  if (options_.instance_profile) return from_container_or_instance(*options_.instance_profile, cancelled);
  if (options_.shared) {
    return from_named_profile(Profile(options_.shared->profile_name, options_.shared->path), 0, cancelled);
  }
  if (options_.process_section) return from_process(options_.process_section->command, cancelled);
  return from_surroundings(cancelled);
}

ExpiringCredentials CredentialChain::from_surroundings(const Cancelled& cancelled) const {
  if (auto keys = keys_in_environment()) return *keys;
  const Role role{variable("AWS_ROLE_ARN"), variable("AWS_ROLE_SESSION_NAME"), variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
  if (!role.arn.empty() && !role.token_file.empty()) return from_sts(role, nullptr, cancelled);
  const Profile profile;
  if (profile.name() != "default") return from_named_profile(profile, 0, cancelled);
  if (auto found = from_profile(profile, 0, cancelled)) return *found;
  try {
    return from_container_or_instance({}, cancelled);
  } catch (const Error& error) {
    fail("there are no AWS keys in the config, the environment or {}, and {}", profile.credentials_path(),
         error.cause());
  }
}

ExpiringCredentials CredentialChain::from_named_profile(const Profile& profile, int depth,
                                                        const Cancelled& cancelled) const {
  if (auto found = from_profile(profile, depth, cancelled)) return *found;
  fail("{} has no keys for the profile {}", profile.credentials_path(), printable(profile.name()));
}

std::optional<ExpiringCredentials> CredentialChain::from_profile(const Profile& profile, int depth,
                                                                 const Cancelled& cancelled) const {
  // As a source_profile, its own keys come before its role. That is how a profile can name itself.
  std::optional<ExpiringCredentials> keys = keys_in(profile);
  if (keys && depth > 0) return keys;
  const Role role{.arn = profile["role_arn"],
                  .session_name = profile["role_session_name"],
                  .token_file = profile["web_identity_token_file"],
                  .external_id = profile["external_id"],
                  .duration_seconds = parse_integer(profile["duration_seconds"])};
  if (!role.arn.empty() && !role.token_file.empty()) return from_sts(role, nullptr, cancelled);
  if (!role.arn.empty()) {
    const ExpiringCredentials caller = source_of_role(profile, depth, cancelled);
    return from_sts(role, &caller.keys, cancelled);
  }
  if (keys) return keys;
  if (const std::string command = profile["credential_process"]; !command.empty()) {
    return from_process(command, cancelled);
  }
  if (profile["sso_session"].empty() && profile["sso_start_url"].empty()) return std::nullopt;
  fail("the profile {} uses SSO, which lagline can use only through a credential_process", printable(profile.name()));
}

ExpiringCredentials CredentialChain::source_of_role(const Profile& profile, int depth,
                                                    const Cancelled& cancelled) const {
  constexpr int kLongestChain = 8;
  if (const std::string name = profile["source_profile"]; !name.empty()) {
    if (depth == kLongestChain) fail("the source_profile of {} leads in a circle", printable(profile.name()));
    return from_named_profile(Profile(name, profile.credentials_path()), depth + 1, cancelled);
  }
  const std::string source = profile["credential_source"];
  if (source == "EcsContainer") return from_container(cancelled);
  if (source == "Ec2InstanceMetadata") return from_instance({}, cancelled);
  if (auto keys = source == "Environment" ? keys_in_environment() : std::nullopt) return *keys;
  fail("the profile {} has a role_arn, but no source_profile or credential_source that gives keys",
       printable(profile.name()));
}

ExpiringCredentials CredentialChain::from_sts(const Role& role, const sigv4::Credentials* caller,
                                              const Cancelled& cancelled) const {
  const std::string token = caller == nullptr ? std::string(trim(read_whole_file(role.token_file))) : "";
  if (caller == nullptr && token.empty()) fail("{} holds no web identity token", role.token_file);
  const std::string region = first_set({role.sts_region, region_});
  const Endpoint endpoint = Endpoint::find_custom(kSts, role.sts_endpoint).value_or(Endpoint::of(kSts, region));
  const std::string form = form_for(role, token);
  HttpClient::Request request{
      "POST", endpoint.url() + "/", {{"Content-Type", "application/x-www-form-urlencoded"}}, form, cancelled};
  if (caller != nullptr) sigv4::sign(request, *caller, region, kSts.name, clock_.now());

  HttpClient::Options http = http_;
  if (role.sts_proxy) http.proxy = role.sts_proxy;
  HttpClient::Response response;
  try {
    response = HttpClient(http).send(request);
  } catch (const Error& error) {
    fail("STS does not answer: {}", error.cause());
  }
  if (response.status != 200) {
    for (const std::string& secret : {token, uri_encode(token)}) mask_in(response.body, secret);
    // Not a ServiceError, which a caller would take for its own service's.
    const ServiceError error = ServiceError::in(response, kSts);
    if (error.is_internal()) error.raise();
    throw Refused(error.cause());
  }
  const XmlLeaves reply(response.body);
  return ExpiringCredentials::read([&](std::string_view name) { return reply.first(name); }, kSts.title);
}

}  // namespace lagline::aws
