#include "pipeline/aws/credential_options.h"

namespace lagline::aws {

void Role::describe(Schema<Role>& s) {
  s.option("role_arn", &Role::arn).required().help("The role.");
  s.option("role_session_name", &Role::session_name).help("The name in AWS's audit log. By default lagline.");
  s.option("policy", &Role::policy).help("A policy, as JSON, that narrows the role's rights.");
  s.option("duration_seconds", &Role::duration_seconds)
      .at_least("900")
      .at_most("43200")
      .help("How long each session lasts. By default an hour.");
  s.option("sts_region", &Role::sts_region).help("The region of STS, if it is not the plugin's.");
  s.option("sts_endpoint_url", &Role::sts_endpoint).help("An address in place of that region's.");
  s.option("sts_http_proxy", &Role::sts_proxy).help("A proxy for STS, if it is not the plugin's.");
}

void AssumedRole::describe(Schema<AssumedRole>& s) {
  s.include_base<Role>();
  s.option<std::string>("external_id", &Role::external_id).help("The id that the role's trust policy asks for.");
}

void WebIdentity::describe(Schema<WebIdentity>& s) {
  s.include_base<Role>();
  s.option<std::string>("web_identity_token_file", &Role::token_file).required().help("It is read for each session.");
}

void InstanceProfile::describe(Schema<InstanceProfile>& s) {
  s.option("ip_address", &InstanceProfile::ip_address).help("The metadata service's, if it is not the usual one.");
  s.option("port", &InstanceProfile::port).at_least("1").at_most("65535").help("Its port, with ip_address.");
  s.option("http_open_timeout", &InstanceProfile::open_timeout)
      .at_least("1ms")
      .help("By default $AWS_METADATA_SERVICE_TIMEOUT, else 1s.");
  s.option("http_read_timeout", &InstanceProfile::read_timeout)
      .at_least("1ms")
      .help("By default $AWS_METADATA_SERVICE_TIMEOUT, else 1s.");
}

void SharedCredentials::describe(Schema<SharedCredentials>& s) {
  s.option("path", &SharedCredentials::path).help("By default $AWS_SHARED_CREDENTIALS_FILE, else ~/.aws/credentials.");
  s.option("profile_name", &SharedCredentials::profile_name).help("By default $AWS_PROFILE, else default.");
}

void ProcessCredentials::describe(Schema<ProcessCredentials>& s) {
  s.option("process", &ProcessCredentials::command).required().help("A shell command that prints them as JSON.");
}

void CredentialOptions::describe(Schema<CredentialOptions>& s) {
  using Self = CredentialOptions;
  s.option("aws_key_id", &Self::key_id)
      .alias("access_key")
      .help("An access key. With no such option or section, credentials are looked for as aws.md describes.");
  s.option("aws_sec_key", &Self::secret_key).alias("secret_key").help("That key's secret.");
  s.option("aws_ses_token", &Self::session_token).help("Its session token, if it is temporary.");
  s.option("aws_profile", &Self::profile).help("Use this profile of ~/.aws.");
  s.option("aws_credential_process", &Self::process).help("Use what this shell command prints as JSON.");
  s.section("web_identity_credentials", &Self::web_identity).help("Use a role that trusts a token in a file.");
  s.section("instance_profile_credentials", &Self::instance_profile).help("Use the container's or instance's role.");
  s.section("shared_credentials", &Self::shared).help("Use a profile in a file.");
  s.section("process_credentials", &Self::process_section).help("As aws_credential_process.");
  s.section("assume_role_credentials", &Self::assume_role).help("Assume a role, with any of the credentials above.");
}

}  // namespace lagline::aws
