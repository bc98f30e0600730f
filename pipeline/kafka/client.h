#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "pipeline/flow/backlog.h"
#include "pipeline/schema/schema.h"

struct rd_kafka_s;
struct rd_kafka_conf_s;

namespace lagline::kafka {

/// librdkafka's properties, by name.
using Properties = std::map<std::string, std::string>;

/// The options for connecting to a cluster, with the same names as in fluentd's plugins.
class Cluster {
 public:
  static void describe(Schema<Cluster>& s);
  /// `own` are the plugin's properties, which rdkafka_options may override. Throws Error if librdkafka refuses one.
  void configure(const Setup& setup, const Properties& own = {});

  /// Makes false the default of sasl_over_ssl. Call it before configure().
  void allow_sasl_without_tls() { sasl_needs_tls_by_default_ = false; }

  [[nodiscard]] const Properties& properties() const { return properties_; }
  [[nodiscard]] const std::string& brokers() const { return properties_.at("bootstrap.servers"); }

 private:
  std::vector<std::string> brokers_;
  std::string client_id_;
  std::vector<std::string> ssl_ca_cert_;
  bool ssl_ca_certs_from_system_ = false;
  std::optional<std::string> ssl_client_cert_;
  std::optional<std::string> ssl_client_cert_key_;
  std::optional<std::string> ssl_client_cert_key_password_;
  bool ssl_verify_hostname_ = true;
  std::optional<std::string> username_;
  std::optional<std::string> password_;
  std::optional<std::string> scram_mechanism_;
  bool sasl_over_ssl_ = true;
  std::optional<std::string> principal_;
  std::optional<std::string> keytab_;
  StringPairs rdkafka_options_;

  bool sasl_needs_tls_by_default_ = true;
  Properties properties_;
};

/// A librdkafka handle. It logs through a plugin's reporter, and remembers why it cannot reach the cluster.
class Client {
 public:
  enum class Kind { Producer, Consumer };

  /// `finish` may set callbacks, whose opaque pointer is this client. Throws Error.
  Client(Kind kind, const Properties& properties, Reporter& reporter, const Clock& clock,
         const std::function<void(rd_kafka_conf_s*)>& finish);
  Client(const Client&) = delete;
  ~Client();

  [[nodiscard]] rd_kafka_s* handle() const { return handle_; }

  // Any thread may call these.

  /// Logs and counts an error, and puts it in `fault`, which keeps the time of the first. The caller guards `fault`.
  void report(std::string_view why, std::optional<Backlog>& fault) const;
  void note_trouble(std::string_view why);
  void note_success();
  /// Some broker has answered.
  void note_answer() { is_cut_off_.store(false, std::memory_order_relaxed); }
  /// Whether every broker was down, and none has answered since.
  [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }
  /// Why librdkafka has given this handle up, if it has.
  [[nodiscard]] std::optional<std::string> fatal_error() const;
  /// The connection error since the last success, if any.
  [[nodiscard]] std::optional<Backlog> trouble() const;

  void* owner = nullptr;  // for the callbacks

 private:
  Reporter& reporter_;
  const Clock& clock_;
  const bool has_old_scram_;
  std::atomic<bool> is_cut_off_ = false;
  mutable std::mutex mutex_;
  std::optional<Backlog> trouble_;
  rd_kafka_s* handle_ = nullptr;
};

}  // namespace lagline::kafka
