#include "plugins/output/forward/server.h"

#include <algorithm>
#include <random>

#include "formats/forward_message.h"
#include "formats/secrets.h"
#include "formats/text.h"
#include "formats/trail.h"
#include "pipeline/buffer/chunk.h"
#include "plugins/shared/forward_handshake.h"

namespace lagline::forward {
namespace {

constexpr Duration kTimeForLastWords = std::chrono::seconds(1);
constexpr Duration kTimeForHelloReply = std::chrono::seconds(2);
constexpr Duration kLongestHelloInterval = std::chrono::seconds(10);
constexpr Duration kTimeForUdpReply = std::chrono::seconds(2);

std::string receive_message(TcpClient& client, const Timeout& timeout) {
  std::string bytes;
  for (MsgpackScanner scanner; bytes.size() <= kLargestGreeting;) {
    client.receive(bytes, timeout);
    const Result<size_t> size = scanner.scan(bytes);
    if (!size) break;
    if (*size > 0) return bytes;
  }
  fail("its reply is not of the forward protocol");
}

[[noreturn]] void fail_for_reply(std::string_view reply) {
  if (Helo::decode(reply)) fail("it asks for a handshake, which needs a <security> section here");
  fail("it replied {}, which is not the expected reply", printable(reply, 60));
}

}  // namespace

void ServerOptions::describe(Schema<ServerOptions>& s) {
  using Self = ServerOptions;
  s.option("host", &Self::host).required().help("Its name or address.");
  s.option("port", &Self::port).defaults_to("24224").at_least("1").at_most("65535").help("Its port.");
  s.option("name", &Self::name).help("The name that its certificate must have, if `host` is an address.");
  s.option("weight", &Self::weight).defaults_to("60").at_least("0").at_most("1000000").help("Its share of the chunks.");
  s.option("standby", &Self::standby).defaults_to("false").help("Use it only in place of a server that is down.");
  s.option("shared_key", &Self::shared_key).help("Its key, in place of the one in `<security>`.");
  s.option("username", &Self::username).help("An account, if it has user_auth.");
  s.option("password", &Self::password).help("The account's password.");
}

void LinkOptions::Security::describe(Schema<Security>& s) {
  s.option("self_hostname", &Security::self_hostname).required().help("This sender's name. No server may have it.");
  s.option("shared_key", &Security::shared_key).required().help("The key that both sides must know.");
}

void LinkOptions::describe(Schema<LinkOptions>& s) {
  using Self = LinkOptions;
  s.option("connect_timeout", &Self::connect_timeout)
      .defaults_to("10s")
      .at_least("1ms")
      .help("Longest wait for a connection, and for each step of a handshake.");
  s.option("send_timeout", &Self::send_timeout)
      .defaults_to("60s")
      .at_least("1ms")
      .help("Longest wait for a server to take more of a chunk.");
  s.option("ack_response_timeout", &Self::ack_response_timeout)
      .defaults_to("190s")
      .at_least("1ms")
      .help("Longest wait for an acknowledgement.");
  s.option("keepalive", &Self::keepalive).defaults_to("false").help("Send many chunks over one connection.");
  s.option("keepalive_timeout", &Self::keepalive_timeout).help("A kept connection that is idle for so long is closed.");
  s.option("expire_dns_cache", &Self::expire_dns_cache)
      .help("How long a host's addresses are remembered. By default, until none of them answers.");
  s.option("dns_round_robin", &Self::dns_round_robin)
      .defaults_to("false")
      .help("Pick among a host's addresses at random.");
  s.option("transport", &Self::transport).one_of({"tcp", "tls"}).defaults_to("tcp").help("Whether to encrypt.");
  s.option("tls_cert_path", &Self::tls_cert_path)
      .alias("tls_ca_cert_path")
      .help("Files of the authorities to trust. By default, the system's.");
  s.option("tls_verify_hostname", &Self::tls_verify_hostname)
      .defaults_to("true")
      .help("A server's certificate must be for its host.");
  s.option("tls_allow_self_signed_cert", &Self::tls_allow_self_signed_cert)
      .defaults_to("false")
      .help("tls_cert_path may hold a server's own certificate, whoever signed it.");
  s.option("tls_insecure_mode", &Self::tls_insecure_mode).defaults_to("false").help("Accept any certificate.");
  s.option("tls_client_cert_path", &Self::tls_client_cert_path).help("This sender's certificate and its chain.");
  s.option("tls_client_private_key_path", &Self::tls_client_private_key_path).help("Its key.");
  s.option("tls_client_private_key_passphrase", &Self::tls_client_private_key_passphrase).help("The key's passphrase.");
  s.option("tls_version", &Self::tls_version)
      .one_of({"TLSv1_1", "TLSv1_2", "TLSv1_3", "TLS1_1", "TLS1_2", "TLS1_3"})
      .defaults_to("TLSv1_2")
      .help("Oldest TLS to accept.");
  s.option("tls_ciphers", &Self::tls_ciphers).help("OpenSSL's cipher list, for TLS 1.2 and older.");
  s.section("security", &Self::security).help("The handshake for servers that have a shared key.");
}

void LinkOptions::configure(const Setup& setup) {
  if (transport != "tls") {
    if (!tls_cert_path.empty() || tls_client_cert_path)
      fail_at(setup.where("transport"), "certificates need transport tls");
    return;
  }
  located_at(setup.where("transport"), [&] {
    tls.emplace(TlsSettings{.role = TlsSettings::Role::Client,
                            .certificate_path = tls_client_cert_path,
                            .key_path = tls_client_private_key_path,
                            .key_passphrase = tls_client_private_key_passphrase,
                            .authority_paths = tls_cert_path,
                            .verify_peer = !tls_insecure_mode,
                            .trust_listed_leaves = tls_allow_self_signed_cert,
                            .lowest = static_cast<TlsVersion>(tls_version.back() - '1'),
                            .ciphers = tls_ciphers});
  });
}

template <class Attempt>
auto Server::with_an_address(Attempt attempt) {
  std::unique_lock lock(mutex_);
  const Instant now = clock_.now();
  if (addresses_.empty() || (link_.expire_dns_cache && now - resolved_at_ >= *link_.expire_dns_cache)) {
    lock.unlock();
    std::vector<Address> found = Address::resolve(options_.host, static_cast<uint16_t>(options_.port));
    lock.lock();
    addresses_ = std::move(found);
    resolved_at_ = now;
  }
  std::vector<Address> addresses = addresses_;
  lock.unlock();
  if (link_.dns_round_robin) {
    const auto first = static_cast<ptrdiff_t>(std::random_device()() % addresses.size());
    std::rotate(addresses.begin(), addresses.begin() + first, addresses.end());
  }
  for (size_t i = 0;; ++i) {
    try {
      return attempt(addresses[i]);
    } catch (const Error&) {
      if (i + 1 < addresses.size()) continue;
      lock.lock();
      addresses_.clear();
      throw;
    }
  }
}

Server::Link Server::connect(const Cancelled& cancelled) {
  const Timeout timeout{link_.connect_timeout, cancelled};
  TcpClient client = with_an_address([&](const Address& address) { return TcpClient(address, timeout); });
  if (link_.tls) {
    const bool by_name = options_.name && Address::is_number(options_.host);
    client.start_tls(*link_.tls, by_name ? *options_.name : options_.host, link_.tls_verify_hostname, timeout);
  }
  const bool may_stay = !link_.security || shake_hands(client, timeout);
  return {std::move(client), link_.keepalive && may_stay};
}

/// Returns whether the server allows more than one message.
bool Server::shake_hands(TcpClient& client, const Timeout& timeout) const {
  const Result<Helo> helo = Helo::decode(receive_message(client, timeout));
  if (!helo) fail("{}", helo.reason());
  const std::string& key = options_.shared_key ? *options_.shared_key : link_.security->shared_key;
  Ping ping{link_.security->self_hostname, random_bytes(kSaltSize)};
  ping.key_digest = helo->key_digest(ping.salt, ping.hostname, key);
  if (!helo->user_salt.empty()) {
    ping.username = options_.username;
    ping.password_digest = helo->password_digest(options_.username, options_.password);
  }
  client.send(ping.encode(), timeout);

  const Result<Pong> pong = Pong::decode(receive_message(client, timeout));
  if (!pong) fail("{}", pong.reason());
  if (!pong->admitted) throw Refused("it refused the handshake: " + printable(pong->reason));
  // Under our own name, anyone could hand our own digest back to us.
  if (pong->hostname == ping.hostname) fail("its self_hostname is the same as ours");
  if (!equal_secrets(pong->key_digest, helo->key_digest(ping.salt, pong->hostname, key))) {
    fail("it does not know the shared_key");
  }
  return helo->keepalive;
}

std::optional<Server::Link> Server::take_kept_link() {
  close_idle();
  for (const std::lock_guard lock(mutex_); !kept_.empty();) {
    Link link = std::move(kept_.back());
    kept_.pop_back();
    std::string unasked;
    const bool open = link.client.receive_now(unasked);
    if (!unasked.empty()) fail_for_reply(unasked);
    if (open) return link;
  }
  return std::nullopt;
}

void Server::close_idle() {
  if (!link_.keepalive_timeout) return;
  const std::lock_guard lock(mutex_);
  kept_.remove_if([&](const Link& link) { return clock_.now() - link.idle_since >= *link_.keepalive_timeout; });
}

void Server::deliver(std::string_view message, std::optional<std::string_view> chunk_id, const Cancelled& cancelled) {
  std::optional<Link> kept = take_kept_link();
  Link link = kept ? std::move(*kept) : connect(cancelled);
  link.client.send(message, {link_.send_timeout, cancelled});
  if (chunk_id) {
    std::string reply;
    try {
      reply = receive_message(link.client, {link_.ack_response_timeout, cancelled});
    } catch (const Error& error) {
      fail("no acknowledgement came: {}", error.what());
    }
    if (!is_ack_of(reply, *chunk_id)) fail_for_reply(reply);
    is_lagline_ = note_clock_in(reply);
  } else if (!link.reusable) {
    // Without acks, this is the only way to hear that the server wanted a handshake or a certificate.
    std::string last_words;
    link.client.finish(last_words, {kTimeForLastWords, cancelled});
    if (!last_words.empty()) fail_for_reply(last_words);
  }
  if (!link.reusable) return;
  link.idle_since = clock_.now();
  const std::lock_guard lock(mutex_);
  kept_.push_back(std::move(link));
}

void Server::probe(const Cancelled& cancelled, const std::function<std::string()>& heartbeat) {
  Link link = connect(cancelled);
  if (!heartbeat || !is_time_for_hello()) return;
  // fluentd ignores a hello, and Fluent Bit closes the connection. Neither is a fault.
  attempt([&] {
    const Timeout timeout{is_lagline_ ? link_.connect_timeout : kTimeForHelloReply, cancelled};
    link.client.send(kHello, timeout);
    if (!note_clock_in(receive_message(link.client, timeout))) return;
    is_lagline_ = true;
    link.client.send(heartbeat(), timeout);
    std::string last_words;
    link.client.finish(last_words, {kTimeForLastWords, cancelled});
  });
}

/// A server that has never answered is asked less and less often.
bool Server::is_time_for_hello() {
  const std::lock_guard lock(mutex_);
  if (is_lagline_) return true;
  if (clock_.uptime() < next_hello_) return false;
  hello_interval_ = std::clamp<Duration>(2 * hello_interval_, std::chrono::seconds(1), kLongestHelloInterval);
  next_hello_ = clock_.uptime() + hello_interval_;
  return true;
}

bool Server::note_clock_in(std::string_view reply) {
  const std::optional<Instant> its_clock = clock_in(reply);
  if (!its_clock) return false;
  // The reply was written before it was read, so the result is too low by the time that it took.
  const Duration offset = std::clamp(*its_clock - clock_.now(), -kMaxClockOffset, kMaxClockOffset);
  const std::lock_guard lock(mutex_);
  clock_offsets_ = {offset, clock_offsets_ ? clock_offsets_->front() : offset};
  return true;
}

std::optional<Duration> Server::clock_offset() {
  const std::lock_guard lock(mutex_);
  return clock_offsets_ ? std::optional(std::ranges::max(*clock_offsets_)) : std::nullopt;
}

void Server::probe_by_udp(const Cancelled& cancelled) {
  with_an_address([&](const Address& address) { udp_round_trip(address, kHeartbeat, {kTimeForUdpReply, cancelled}); });
}

}  // namespace lagline::forward
