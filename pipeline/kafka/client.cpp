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

/// Before 2.6.1, librdkafka repeats its nonce in the last SCRAM message. Kafka 4 refuses that.
bool has_old_scram(const Properties& properties) {
  constexpr int kFirstGoodVersion = 0x02060100;
  return rd_kafka_version() < kFirstGoodVersion && std::ranges::any_of(properties, [](const auto& property) {
           return property.first.starts_with("sasl.mechanism") && property.second.starts_with("SCRAM");
         });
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
  const Parameter* written = setup.section().find("sasl_over_ssl");
  const bool is_plain_by_default = !sasl_needs_tls_by_default_ && (written == nullptr || written->value.empty());
  if (is_plain_by_default) sasl_over_ssl_ = false;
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
  if (is_plain_by_default && username_ && properties_["security.protocol"] == "sasl_plaintext") {
    setup.reporter().log(LogLevel::Warn,
                         "logging in without TLS, as fluentd's rdkafka2 does; set ssl_ca_cert or sasl_over_ssl true to "
                         "use it, or sasl_over_ssl false to silence this");
  }
}

Client::Client(Kind kind, const Properties& properties, Reporter& reporter, const Clock& clock,
               const std::function<void(rd_kafka_conf_s*)>& finish)
    : reporter_(reporter), clock_(clock), has_old_scram_(has_old_scram(properties)) {
  Conf conf = conf_of(properties);
  rd_kafka_conf_set_opaque(conf.get(), this);
  // Important problems also arrive as errors, and are reported once from there.
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t* handle, int, const char* topic, const char* text) {
    static_cast<Client*>(rd_kafka_opaque(handle))->reporter_.log(LogLevel::Debug, "{}: {}", topic, text);
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* why, void* self) {
    auto& client = *static_cast<Client*>(self);
    if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF) return;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) client.is_cut_off_ = true;
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && client.has_old_scram_) {
      return client.note_trouble(fmt::format(
          "SCRAM to Kafka 4 needs librdkafka 2.6.1 or later, and this is {}; with an older Kafka, check the "
          "password: {}",
          rd_kafka_version_str(), why));
    }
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

void Client::report(std::string_view why, std::optional<Backlog>& fault) const {
  reporter_.count_event("kafka_error", 1, [&] { return printable(why, 500); });
  fault = {.since = fault ? fault->since : clock_.now(), .why = fmt::format("Kafka fails ({})", printable(why, 500))};
}

void Client::note_trouble(std::string_view why) {
  std::optional<Backlog> fault = trouble();
  report(why, fault);
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(fault);
}

std::optional<std::string> Client::fatal_error() const {
  Message why{};
  if (rd_kafka_fatal_error(handle_, why.data(), why.size()) == RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
  return printable(why.data(), 500);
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
