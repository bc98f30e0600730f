#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "pipeline/net/client.h"
#include "pipeline/schema/schema.h"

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
  /// Connects, shakes hands and leaves. If the server turns out to be lagline, it first gets what `heartbeat` makes.
  void probe(const Cancelled& cancelled, const std::function<std::string()>& heartbeat = {});
  void probe_by_udp(const Cancelled& cancelled);
  /// Closes the kept connections that have been idle for keepalive_timeout.
  void close_idle();

  [[nodiscard]] bool is_lagline() const { return is_lagline_; }
  void expect_lagline() { is_lagline_ = true; }
  /// The server's clock is ahead by at least this much. Nothing until a lagline has answered.
  [[nodiscard]] std::optional<Duration> clock_offset();

 private:
  struct Link {
    TcpClient client;
    bool reusable;
    Instant idle_since;
  };

  Link connect(const Cancelled& cancelled);
  bool shake_hands(TcpClient& client, const Timeout& timeout) const;
  /// True if the reply shows that the server is lagline.
  bool note_clock_in(std::string_view reply);
  bool is_time_for_hello();
  std::optional<Link> take_kept_link();
  /// Tries `attempt` on each of the host's addresses, until one works.
  template <class Attempt>
  auto with_an_address(Attempt attempt);

  const ServerOptions& options_;
  const LinkOptions& link_;
  const Clock& clock_;

  std::atomic<bool> is_lagline_ = false;
  std::mutex mutex_;
  std::vector<Address> addresses_;
  Instant resolved_at_;
  std::list<Link> kept_;
  std::optional<std::array<Duration, 2>> clock_offsets_;  // the last two that were measured
  Duration next_hello_{0};                                // a reading of uptime
  Duration hello_interval_{0};
};

}  // namespace lagline::forward
