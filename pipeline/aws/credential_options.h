#pragma once

#include "pipeline/schema/schema.h"

namespace lagline::aws {

// In all of these an empty text means that it is not set.

/// A role to ask STS for: with a web identity token if there is one, and otherwise with other credentials.
struct Role {
  std::string arn;
  std::string session_name;
  std::string token_file;
  std::string external_id;
  std::string policy;
  std::optional<int64_t> duration_seconds;
  std::string sts_region;
  std::string sts_endpoint;
  std::optional<std::string> sts_proxy;

  static void describe(Schema<Role>& s);
};

struct AssumedRole : Role {
  static void describe(Schema<AssumedRole>& s);
};

struct WebIdentity : Role {
  static void describe(Schema<WebIdentity>& s);
};

struct InstanceProfile {
  std::string ip_address;
  std::optional<int64_t> port;
  std::optional<Duration> open_timeout;
  std::optional<Duration> read_timeout;

  static void describe(Schema<InstanceProfile>& s);
};

struct SharedCredentials {
  std::string path;
  std::string profile_name;

  static void describe(Schema<SharedCredentials>& s);
};

struct ProcessCredentials {
  std::string command;

  static void describe(Schema<ProcessCredentials>& s);
};

/// Where a plugin's credentials come from, under the names that fluentd's AWS plugins share. The first that is set
/// counts; with none, the default chain does. `assume_role` is then asked for with those.
struct CredentialOptions {
  std::string key_id;
  std::string secret_key;
  std::string session_token;
  std::string profile;
  std::string process;
  std::optional<WebIdentity> web_identity;
  std::optional<InstanceProfile> instance_profile;
  std::optional<SharedCredentials> shared;
  std::optional<ProcessCredentials> process_section;
  std::optional<AssumedRole> assume_role;

  static void describe(Schema<CredentialOptions>& s);

  /// The profile that the options name, if they do.
  [[nodiscard]] std::string profile_name() const { return profile.empty() && shared ? shared->profile_name : profile; }
};

}  // namespace lagline::aws
