#include "pipeline/kafka/client.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include "formats/text.h"

namespace lagline::kafka {
namespace {

using Conf = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;
using Message = std::array<char, 512>;

Conf conf_of(const Properties& properties) {
  Conf conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const auto& [name, value] : properties) {
    Message why{};
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), why.data(), why.size()) == RD_KAFKA_CONF_OK)
      continue;
    fail("librdkafka refuses {}: {}", printable(name), why.data());
  }
  return conf;
}

/// librdkafka would object only at the first send.
void check_acknowledgements(const Properties& properties) {
  const auto idempotence = properties.find("enable.idempotence");
  if (idempotence == properties.end() || idempotence->second != "true") return;
  for (const char* name : {"acks", "request.required.acks"}) {
    const auto acks = properties.find(name);
    if (acks == properties.end() || acks->second == "all" || acks->second == "-1") continue;
    fail("an idempotent producer needs every replica's acknowledgement, but {} is {}", name, printable(acks->second));
  }
}

}  // namespace

void Cluster::describe(Schema<Cluster>& s) {
  s.option("brokers", &Cluster::brokers_).defaults_to("localhost:9092").help("Some of the cluster's brokers.");
  s.option("client_id", &Cluster::client_id_).defaults_to("lagline").help("The name that brokers know this client by.");
  s.option("ssl_ca_cert", &Cluster::ssl_ca_cert_).help("Use TLS, and trust the authorities in this file.");
  s.option("ssl_ca_certs_from_system", &Cluster::ssl_ca_certs_from_system_)
      .defaults_to("false")
      .help("Use TLS, and trust the system's authorities.");
  s.option("ssl_client_cert", &Cluster::ssl_client_cert_).help("Use TLS, and show this certificate.");
  s.option("ssl_client_cert_key", &Cluster::ssl_client_cert_key_).help("Its key.");
  s.option("ssl_client_cert_key_password", &Cluster::ssl_client_cert_key_password_).help("The key's password.");
  s.option("ssl_verify_hostname", &Cluster::ssl_verify_hostname_).defaults_to("true").help("Check brokers' names.");
  s.option("username", &Cluster::username_).help("Log in by SASL: PLAIN, unless scram_mechanism is set.");
  s.option("password", &Cluster::password_).help("That user's password.");
  s.option("scram_mechanism", &Cluster::scram_mechanism_).one_of({"sha256", "sha512"}).help("Log in by SCRAM.");
  s.option("sasl_over_ssl", &Cluster::sasl_over_ssl_).defaults_to("true").help("Use TLS whenever SASL is used.");
  s.option("principal", &Cluster::principal_).help("Log in by Kerberos.");
  s.option("keytab", &Cluster::keytab_).help("That principal's keytab.");
  s.option("rdkafka_options", &Cluster::rdkafka_options_)
      .help("Any of librdkafka's properties. They win over the rest.");
  for (const std::string_view name : {"zookeeper", "ssl_client_cert_chain", "sasl_aws_msk_iam_access_key_id"}) {
    s.refuse(name, "say it with brokers or rdkafka_options");
  }
}

void Cluster::configure(const Setup& setup, const Properties& own) {
  if (username_.has_value() != password_.has_value()) fail("username and password go together");
  if (scram_mechanism_ && !username_) fail_at(setup.where("scram_mechanism"), "scram_mechanism needs a username");
  if (keytab_ && !principal_) fail_at(setup.where("keytab"), "keytab needs a principal");
  if (ssl_ca_cert_.size() > 1) fail_at(setup.where("ssl_ca_cert"), "ssl_ca_cert: put the certificates in one file");
  if (std::ranges::any_of(brokers_, [](const std::string& each) { return each.find('@') != std::string::npos; })) {
    fail_at(setup.where("brokers"), "brokers: give the credentials as username and password");
  }
  const bool uses_sasl = username_ || principal_;
  const bool uses_tls =
      !ssl_ca_cert_.empty() || ssl_ca_certs_from_system_ || ssl_client_cert_ || (uses_sasl && sasl_over_ssl_);
  properties_ = own;
  const auto set = [&](const char* name, const std::optional<std::string>& value) {
    if (value) properties_[name] = *value;
  };
  set("bootstrap.servers", fmt::to_string(fmt::join(brokers_, ",")));
  set("client.id", client_id_);
  set("security.protocol", fmt::format("{}{}", uses_sasl ? "sasl_" : "", uses_tls ? "ssl" : "plaintext"));
  if (!ssl_ca_cert_.empty()) set("ssl.ca.location", ssl_ca_cert_.front());
  set("ssl.certificate.location", ssl_client_cert_);
  set("ssl.key.location", ssl_client_cert_key_);
  set("ssl.key.password", ssl_client_cert_key_password_);
  set("ssl.endpoint.identification.algorithm", ssl_verify_hostname_ ? "https" : "none");
  if (username_) set("sasl.mechanisms", scram_mechanism_ ? "SCRAM-SHA-" + scram_mechanism_->substr(3) : "PLAIN");
  set("sasl.username", username_);
  set("sasl.password", password_);
  set("sasl.kerberos.principal", principal_);
  set("sasl.kerberos.keytab", keytab_);
  conf_of(properties_);
  for (const auto& [name, value] : rdkafka_options_) properties_[name] = value;
  located_at(setup.where("rdkafka_options"), [&] { conf_of(properties_); });
  check_acknowledgements(properties_);
}

Client::Client(Kind kind, const Properties& properties, Reporter& reporter, const Clock& clock,
               const std::function<void(rd_kafka_conf_s*)>& finish)
    : reporter_(reporter), clock_(clock) {
  Conf conf = conf_of(properties);
  rd_kafka_conf_set_opaque(conf.get(), this);
  // Important problems also arrive as errors, and are reported once from there.
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t* handle, int, const char* topic, const char* text) {
    static_cast<Client*>(rd_kafka_opaque(handle))->reporter_.log(LogLevel::Debug, "{}: {}", topic, text);
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* why, void* self) {
    auto& client = *static_cast<Client*>(self);
    if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF) return;
    // This error comes after each broker's own error, which has more detail.
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || !client.trouble()) client.note_trouble(why);
  });
  finish(conf.get());
  Message why{};
  handle_ =
      rd_kafka_new(kind == Kind::Producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(), why.data(), why.size());
  if (handle_ == nullptr) fail("librdkafka cannot start: {}", why.data());
  std::ignore = conf.release();
}

Client::~Client() { rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

void Client::note_trouble(std::string_view why) {
  reporter_.count_event("kafka_error", 1, [&] { return printable(why, 500); });
  const std::lock_guard lock(mutex_);
  trouble_ = {.since = trouble_ ? trouble_->since : clock_.now(),
              .why = fmt::format("Kafka fails ({})", printable(why, 500))};
}

void Client::note_success() {
  const std::lock_guard lock(mutex_);
  trouble_.reset();
}

std::optional<Backlog> Client::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

}  // namespace lagline::kafka
