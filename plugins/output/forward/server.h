#pragma once

#include <list>
#include <mutex>

#include "pipeline/net/client.h"
#include "pipeline/plugin/schema.h"

namespace lagline::forward {

/// `<server>`
struct ServerOptions {
  std::string host;
  int64_t port = 0;
  std::optional<std::string> name;
  int64_t weight = 0;
  bool standby = false;
  std::optional<std::string> shared_key;
  std::string username;
  std::string password;

  static void describe(Schema<ServerOptions>& s);
};

/// How an output talks to any of its servers.
struct LinkOptions {
  struct Security {
    std::string self_hostname;
    std::string shared_key;

    static void describe(Schema<Security>& s);
  };

  Duration connect_timeout{};
  Duration send_timeout{};
  Duration ack_response_timeout{};
  bool keepalive = false;
  std::optional<Duration> keepalive_timeout;
  std::optional<Duration> expire_dns_cache;
  bool dns_round_robin = false;
  std::string transport;
  std::vector<std::string> tls_cert_path;
  std::optional<std::string> tls_client_cert_path;
  std::optional<std::string> tls_client_private_key_path;
  std::string tls_client_private_key_passphrase;
  std::optional<std::string> tls_ciphers;
  std::string tls_version;
  bool tls_verify_hostname = true;
  bool tls_allow_self_signed_cert = false;
  bool tls_insecure_mode = false;
  std::optional<Security> security;

  std::optional<TlsContext> tls;

  static void describe(Schema<LinkOptions>& s);
  void configure(const Setup& setup);
};

/// The way to one server. Any thread may use it. Its calls block, and throw Error.
class Server {
 public:
  using Cancelled = std::function<bool()>;

  Server(const ServerOptions& options, const LinkOptions& link, const Clock& clock)
      : options_(options), link_(link), clock_(clock) {}

  /// With a `chunk_id`, it returns only once that is acknowledged.
  void deliver(std::string_view message, std::optional<std::string_view> chunk_id, const Cancelled& cancelled);
  /// Connects, shakes hands and leaves.
  void probe(const Cancelled& cancelled);
  void probe_by_udp(const Cancelled& cancelled);
  /// Closes the kept connections that have been idle for keepalive_timeout.
  void close_idle();

 private:
  struct Link {
    TcpClient client;
    bool reusable;
    Instant idle_since;
  };

  Link connect(const Cancelled& cancelled);
  bool shake_hands(TcpClient& client, const Patience& patience) const;
  std::optional<Link> take_kept_link();
  /// Tries `attempt` on each of the host's addresses, until one works.
  template <class Attempt>
  auto with_an_address(Attempt attempt);

  const ServerOptions& options_;
  const LinkOptions& link_;
  const Clock& clock_;

  std::mutex mutex_;
  std::vector<Address> addresses_;
  Instant resolved_at_;
  std::list<Link> kept_;
};

}  // namespace lagline::forward
