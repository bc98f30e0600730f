#pragma once

#include "pipeline/net/http_client.h"
#include "pipeline/schema/schema.h"

namespace lagline::kubernetes {

/// Reads from the core group of the Kubernetes API. Any thread may use it, and several at once.
class ApiClient {
 public:
  /// The server ends a watch after this long, so one that stays silent for longer has lost its connection.
  static constexpr std::chrono::seconds kWatchTime{60};

  static void describe(Schema<ApiClient>& s);
  void configure(const Setup& setup);

  /// False outside a cluster, unless the config names one.
  [[nodiscard]] bool has_address() const { return url_.has_value(); }
  /// Without any password.
  [[nodiscard]] const std::string& shown_url() const { return shown_url_; }
  [[nodiscard]] Duration read_timeout() const { return read_timeout_; }

  /// The JSON at a path such as "pods?limit=1", or nothing if the API says that it is not there. Throws Error.
  std::optional<Value> get(const std::string& path, Arena& arena, const std::function<bool()>& is_cancelled) const;
  /// Passes on each JSON line of a watch until the server ends it. False if it has forgotten the version to watch
  /// from. Throws Error.
  bool watch(const std::string& path, const std::function<void(const Value&)>& on_event,
             const std::function<bool()>& is_cancelled) const;

 private:
  [[nodiscard]] HttpClient::Request request_for(const std::string& path) const;

  std::optional<std::string> url_;
  std::string version_;
  bool verifies_ = true;
  std::optional<std::string> ca_file_;
  std::string certificate_file_;
  std::string key_file_;
  std::optional<std::string> token_file_;
  std::string secret_folder_;
  Duration open_timeout_{};
  Duration read_timeout_{};

  std::string shown_url_;
  std::unique_ptr<HttpClient> for_calls_;
  std::unique_ptr<HttpClient> for_watches_;
};

}  // namespace lagline::kubernetes
