#include "pipeline/net/tls.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include <array>
#include <cstring>

#include "formats/error.h"

namespace lagline {
namespace {

constexpr std::array kProtocolVersions{TLS1_1_VERSION, TLS1_2_VERSION, TLS1_3_VERSION};

void check(long status, std::string_view action, std::string_view what) {
  if (status <= 0) fail("cannot {} {}: {}", action, what, take_tls_error());
}

void use_own_certificate(SSL_CTX* context, const std::string& path, const TlsSettings& settings) {
  check(SSL_CTX_use_certificate_chain_file(context, path.c_str()), "load the certificate", path);
  // Even an empty passphrase keeps OpenSSL from asking for one at the terminal.
  std::string passphrase = settings.key_passphrase;
  SSL_CTX_set_default_passwd_cb_userdata(context, passphrase.data());
  const std::string key_path = settings.key_path.value_or(path);
  check(SSL_CTX_use_PrivateKey_file(context, key_path.c_str(), SSL_FILETYPE_PEM), "load the private key", key_path);
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  check(SSL_CTX_check_private_key(context), "use the private key", key_path);
}

void use_self_signed_certificate(SSL_CTX* context) {
  constexpr long kTenYears = 10L * 365 * 24 * 3600;
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(X509_new(), X509_free);
  check(key && certificate ? 1 : 0, "make", "a certificate");
  X509_NAME* name = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("lagline"), -1, -1, 0);
  X509_set_issuer_name(certificate.get(), name);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate.get()), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), kTenYears);
  X509_set_pubkey(certificate.get(), key.get());
  check(X509_sign(certificate.get(), key.get(), EVP_sha256()), "sign", "a certificate");
  check(SSL_CTX_use_cert_and_key(context, certificate.get(), key.get(), nullptr, 1), "use", "a new certificate");
}

void trust(SSL_CTX* context, const TlsSettings& settings) {
  for (const std::string& path : settings.authority_paths) {
    check(SSL_CTX_load_verify_file(context, path.c_str()), "load the certificate", path);
  }
  if (!settings.verify_peer) return;
  if (settings.authority_paths.empty() && settings.role == TlsSettings::Role::Client) {
    check(SSL_CTX_set_default_verify_paths(context), "load", "the system's certificates");
  }
  if (settings.trust_listed_leaves) X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
}

// As ALPN lists them, each after its length.
constexpr std::array<unsigned char, 3> kAlpnOfClient{2, 'h', '2'};
constexpr std::array<unsigned char, 12> kAlpnOfServer{2, 'h', '2', 8, 'h', 't', 't', 'p', '/', '1', '.', '1'};

int choose_http_version(SSL* /*connection*/, const unsigned char** chosen, unsigned char* chosen_size,
                        const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, kAlpnOfServer.data(),
                                          kAlpnOfServer.size(), offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsContext::TlsContext(const TlsSettings& settings) : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  SSL_CTX* context = get();
  check(context != nullptr ? 1 : 0, "set up", "TLS");
  // Messages delimit themselves, and many senders close without a farewell.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  // A sender that never reads would close with a ticket unread, and the reset would discard its last bytes.
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_min_proto_version(context, kProtocolVersions[static_cast<size_t>(settings.lowest)]);
  SSL_CTX_set_max_proto_version(context, kProtocolVersions[static_cast<size_t>(settings.highest)]);
  if (settings.allow_weak) SSL_CTX_set_security_level(context, 0);
  if (settings.ciphers) {
    check(SSL_CTX_set_cipher_list(context, settings.ciphers->c_str()), "use the ciphers", *settings.ciphers);
  }

  if (settings.certificate_path) {
    use_own_certificate(context, *settings.certificate_path, settings);
  } else if (settings.role == TlsSettings::Role::Server) {
    use_self_signed_certificate(context);
  }
  trust(context, settings);
}

void TlsContext::negotiate_http2() const {
  SSL_CTX_set_alpn_select_cb(get(), choose_http_version, nullptr);
  check(SSL_CTX_set_alpn_protos(get(), kAlpnOfClient.data(), kAlpnOfClient.size()) == 0 ? 1 : 0, "set up", "ALPN");
}

std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

std::string sha512_hex(std::string_view bytes) {
  std::array<unsigned char, SHA512_DIGEST_LENGTH> digest{};
  check(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha512(), nullptr), "compute", "SHA-512");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  check(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)), "draw", "random bytes");
  return bytes;
}

}  // namespace lagline
