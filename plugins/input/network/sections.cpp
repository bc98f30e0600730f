#include "plugins/input/network/sections.h"

#include <algorithm>

namespace lagline::network {

void Transport::describe(Schema<Transport>& s) {
  using Self = Transport;
  const std::vector<std::string_view> versions{"TLSv1_1", "TLSv1_2", "TLSv1_3", "TLS1_1", "TLS1_2", "TLS1_3"};
  s.argument("protocol", &Self::kind_).one_of({"tcp", "tls", "udp"}).help("How messages arrive.");
  s.option("cert_path", &Self::cert_path_).help("The server's certificate and its chain, as PEM.");
  s.option("private_key_path", &Self::private_key_path_).help("Its key, unless that is in cert_path.");
  s.option("private_key_passphrase", &Self::private_key_passphrase_).help("The key's passphrase.");
  s.option("ca_path", &Self::ca_path_).help("The authorities that sign clients' certificates.");
  s.option("client_cert_auth", &Self::client_cert_auth_)
      .defaults_to("false")
      .help("Let in only clients with a certificate from ca_path.");
  s.option("min_version", &Self::min_version_).one_of(versions).defaults_to("TLSv1_2").help("Oldest TLS to accept.");
  s.option("max_version", &Self::max_version_).one_of(versions).defaults_to("TLSv1_3").help("Newest TLS to accept.");
  s.option("version", &Self::version_).one_of(versions).help("Stands for min_version where that is not written.");
  s.option("ciphers", &Self::ciphers_).help("OpenSSL's cipher list, for TLS 1.2 and older.");
  s.option("insecure", &Self::insecure_)
      .defaults_to("false")
      .help("Allow weak ciphers and keys, and make a self-signed certificate if there is no cert_path.");
  for (const std::string_view name : {"ca_cert_path", "ca_private_key_path"}) {
    s.refuse(name, "it signs no certificates; make one with openssl and give it as cert_path");
  }
  s.refuse("cert_verifier", "it runs no Ruby files; use ca_path and client_cert_auth");
  s.refuse("ensure_fips", "FIPS mode is up to OpenSSL's own configuration");
}

void Transport::configure(const Setup& setup) {
  if (kind_ != Kind::Tls) {
    if (cert_path_ || private_key_path_ || ca_path_ || client_cert_auth_ || ciphers_) {
      fail("certificates and ciphers need <transport tls>");
    }
    return;
  }
  if (!cert_path_ && !insecure_) fail("<transport tls> needs cert_path, or insecure true for a self-signed one");
  if (client_cert_auth_ && !ca_path_) fail_at(setup.where("client_cert_auth"), "client_cert_auth needs ca_path");

  // Each version has two spellings.
  const auto plain = [](TlsVersion version) { return static_cast<TlsVersion>(static_cast<int>(version) % 3); };
  const bool by_version = version_ && setup.section().find("min_version") == nullptr;
  TlsSettings settings{.certificate_path = cert_path_,
                       .key_path = private_key_path_,
                       .key_passphrase = private_key_passphrase_,
                       .verify_peer = client_cert_auth_,
                       .allow_weak = insecure_,
                       .lowest = plain(by_version ? *version_ : min_version_),
                       .highest = plain(max_version_),
                       .ciphers = ciphers_};
  if (settings.lowest > settings.highest) fail_at(setup.where("max_version"), "max_version is below min_version");
  if (ca_path_) settings.authority_paths = {*ca_path_};
  tls_.emplace(settings);
  if (client_cert_auth_) trusted_certificates_ = read_whole_file(*ca_path_);
}

void ClientAddress::describe(Schema<ClientAddress>& s) {
  s.option("host", &ClientAddress::host_).help("The client's address, or a name that is looked up at the start.");
  s.option("network", &ClientAddress::network_).help("A range of addresses, such as 10.0.0.0/8.");
}

void ClientAddress::configure(const Setup& setup) {
  if (host_.has_value() == network_.has_value()) fail("<client> needs either host or network");
  if (network_) located_at(setup.where("network"), [&] { subnets_.push_back(Subnet::parse(*network_)); });
}

void ClientAddress::resolve() {
  if (!host_) return;
  located_at(host_->value_at, [&] {
    for (const Address& address : Address::resolve(host_->value, 0)) subnets_.emplace_back(address);
  });
}

bool ClientAddress::covers(const Address& peer) const {
  return std::ranges::any_of(subnets_, [&](const Subnet& subnet) { return subnet.contains(peer); });
}

void Origin::describe(Schema<Origin>& s) {
  s.option("source_address_key", &Origin::address_key_).help("Field to set to the sender's address.");
  s.option("source_hostname_key", &Origin::hostname_key_)
      .alias("source_host_key")
      .help("Field to set to the sender's name. The source waits for a reverse lookup of each new address.");
}

void Origin::include_source_host(const Section& written) {
  if (address_key_) fail("give either source_address_key or include_source_host");
  const Parameter* key = written.find("source_host_key");
  address_key_ = key != nullptr ? key->value : "source_host";
  if (written.find("source_hostname_key") == nullptr) hostname_key_.reset();
}

std::span<const Field> Origin::fields_for(const Address& peer) {
  constexpr size_t kMaxNames = 16384;
  fields_.clear();
  if (!address_key_ && !hostname_key_) return {};
  address_ = peer.host();
  if (address_key_) fields_.push_back({*address_key_, Value::text(address_)});
  if (!hostname_key_) return fields_;
  if (names_.size() >= kMaxNames) names_.clear();
  std::string& name = names_[address_];
  if (name.empty()) name = peer.look_up_name();
  fields_.push_back({*hostname_key_, Value::text(name)});
  return fields_;
}

void Origin::stamp(std::span<Record> records, const Address& peer) {
  if (records.empty()) return;
  for (const Field& field : fields_for(peer)) {
    const Value value = field.value.clone(records[0].arena());
    for (Record& record : records) record.set(field.key, value);
  }
}

}  // namespace lagline::network
