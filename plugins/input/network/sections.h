#pragma once

// The options and sections that network sources share.

#include <map>
#include <span>

#include "formats/record.h"
#include "pipeline/net/address.h"
#include "pipeline/net/tls.h"
#include "pipeline/schema/schema.h"

namespace lagline::network {

/// `<transport>`
class Transport {
 public:
  enum class Kind { Tcp, Tls, Udp };

  static void describe(Schema<Transport>& s);
  void configure(const Setup& setup);

  [[nodiscard]] std::optional<Kind> kind() const { return kind_; }
  [[nodiscard]] const std::optional<TlsContext>& tls() const { return tls_; }
  /// The certificates that decide which clients are let in.
  [[nodiscard]] const std::string& trusted_certificates() const { return trusted_certificates_; }

 private:
  std::optional<Kind> kind_;
  std::optional<std::string> cert_path_;
  std::optional<std::string> private_key_path_;
  std::string private_key_passphrase_;
  std::optional<std::string> ca_path_;
  bool client_cert_auth_ = false;
  TlsVersion min_version_ = TlsVersion::V1_2;
  TlsVersion max_version_ = TlsVersion::V1_3;
  std::optional<TlsVersion> version_;
  std::optional<std::string> ciphers_;
  bool insecure_ = false;

  std::optional<TlsContext> tls_;
  std::string trusted_certificates_;
};

/// Which peers a `<client>` stands for.
class ClientAddress {
 public:
  static void describe(Schema<ClientAddress>& s);
  void configure(const Setup& setup);

  /// Looks up `host`. Throws Error.
  void resolve();
  [[nodiscard]] bool covers(const Address& peer) const;

 private:
  std::optional<Parameter> host_;
  std::optional<std::string> network_;
  std::vector<Subnet> subnets_;
};

/// The fields that say where a record came from.
class Origin {
 public:
  static void describe(Schema<Origin>& s);

  /// Under syslog's old include_source_host, source_host_key names the field for the address.
  void include_source_host(const Section& written);
  /// Spares it the lookup.
  void assume_name(const Address& peer, std::string name) { names_[peer.host()] = std::move(name); }
  /// Valid until the next call.
  std::span<const Field> fields_for(const Address& peer);
  void stamp(std::span<Record> records, const Address& peer);

 private:
  std::optional<std::string> address_key_;
  std::optional<std::string> hostname_key_;
  std::map<std::string, std::string> names_;
  std::string address_;
  std::vector<Field> fields_;
};

}  // namespace lagline::network
