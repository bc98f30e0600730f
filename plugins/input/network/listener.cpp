#include "plugins/input/network/listener.h"

#include <algorithm>

#include "pipeline/context/handover.h"

namespace lagline::network {
namespace {

constexpr int kSpareDescriptors = 128;
constexpr size_t kDatagramsAtOnce = 1024;
constexpr size_t kDatagramsAtStop = 1 << 17;  // more than a socket's buffer holds, yet an end to a flood

constexpr Metric kConnections{"lagline_connections", "Connections that a source has open."};
constexpr Metric kUnfinished{"lagline_unfinished_message_bytes", "Memory held by messages that have partly arrived."};

template <class T>
struct SavedSocket {
  std::string bind;
  std::string terms;
  std::shared_ptr<T> socket;
};
/// Sources with different addresses may share a port.
template <class T>
using SavedSockets = std::vector<SavedSocket<T>>;

template <class T>
void hand_over(Handover& handover, const std::string& key, SavedSocket<T> socket) {
  std::shared_ptr<SavedSockets<T>> saved = handover.take<SavedSockets<T>>(key);
  if (!saved) saved = std::make_shared<SavedSockets<T>>();
  saved->push_back(std::move(socket));
  handover.leave(key, saved);
}

/// If none was bound to `bind`, the port's sockets close, since they may be in the way of the new one.
template <class T>
SavedSocket<T> inherit(Handover& handover, const std::string& key, const std::string& bind) {
  const std::shared_ptr<SavedSockets<T>> saved = handover.take<SavedSockets<T>>(key);
  if (!saved) return {};
  const auto found = std::ranges::find(*saved, bind, &SavedSocket<T>::bind);
  if (found == saved->end()) return {};
  handover.leave(key, saved);
  return std::exchange(*found, {});
}

void append_spelling(std::string& out, const Section& section) {
  out += fmt::format("<{} {}>", section.name, section.argument);
  for (const Parameter& each : section.parameters) {
    out += fmt::format("{} {} {}\n", each.key, each.value.size(), each.value);
  }
  for (const Section& nested : section.sections) append_spelling(out, nested);
  out += "</>";
}

std::string terms_of(const Section& source, const Reporter& reporter, const Transport& transport) {
  std::string terms = reporter.type() + transport.trusted_certificates();
  for (const std::string_view name : {"transport", "security"}) {
    if (const Section* section = source.find_section(name)) append_spelling(terms, *section);
  }
  for (const std::string_view name : {"delimiter", "frame_type"}) {
    if (const Parameter* framing = source.find(name)) terms += fmt::format("{} {}\n", name, framing->value);
  }
  return terms;
}

}  // namespace

void Listener::configure_listener(const Setup& setup, Sockets sockets) {
  if (sockets != Sockets::Udp && transport.kind() == Transport::Kind::Udp) {
    fail_at(setup.section().find_section("transport")->at, "{} listens on tcp or tls", setup.reporter().type());
  }
  sockets_ = sockets;
  reporter = &setup.reporter();
  clock = &setup.clock();
  handover_ = &setup.host().handover;
  port_at_ = setup.where("port");
  terms_ = terms_of(setup.section(), *reporter, transport);
  handover_->announce_successor(describe_sockets());
  limits.connections = max_connections_;
  limits.spare_descriptors = kSpareDescriptors;
  if (port_ != 0) {
    setup.claim(fmt::format("{} port {} of {}", sockets == Sockets::Udp ? "UDP" : "TCP", port_, bind_),
                "give each source a port of its own");
  }
  if (sockets == Sockets::Udp) return;
  setup.metrics().add([this](MetricWriter& out) {
    out.gauge(kConnections, reporter->labels(), static_cast<double>(connection_count_));
    out.gauge(kUnfinished, reporter->labels(), static_cast<double>(unfinished_bytes_));
  });
}

std::string Listener::handover_key(std::string_view protocol) const {
  return fmt::format("{} port {} {}", protocol, port_, port_ == 0 ? reporter->id() : "");
}

std::string Listener::describe_sockets() const {
  return fmt::format("{} on {}: {}", handover_key(sockets_ == Sockets::Udp ? "udp" : "tcp"), bind_, terms_);
}

void Listener::start(Emitter& emitter) {
  emitter_ = &emitter;
  batcher.open(emitter, *reporter);
  located_at(port_at_, [&] {
    const Address address = Address::resolve(bind_, static_cast<uint16_t>(port_)).front();
    sockets_ == Sockets::Udp ? open_udp(address) : open_tcp(address);
  });
  if (sockets_ == Sockets::TcpAndHeartbeats) {
    try {
      open_udp(tcp_->address());
      tcp_->wake_also_for(udp_->descriptor());
    } catch (const Error& error) {
      reporter->log(LogLevel::Warn, "UDP heartbeats will go unanswered: {}", error.cause());
    }
  }
  reporter->log(LogLevel::Info, "listening on {}://{}",
                !tcp_             ? "udp"
                : transport.tls() ? "tls"
                                  : "tcp",
                (tcp_ ? tcp_->address() : udp_->address()).to_string());
}

void Listener::open_tcp(const Address& address) {
  const SavedSocket<TcpServer> old = inherit<TcpServer>(*handover_, handover_key("tcp"), bind_);
  tcp_ = old.socket ? old.socket : std::make_shared<TcpServer>(address);
  tcp_->work_for({this, reporter, clock, &emitter_->memory(), limits, transport.tls(), send_keepalive_packet_});
  if (tcp_->connection_count() == 0 || old.terms == terms_) return;
  reporter->log(LogLevel::Info, "closing the open connections, since the protocol or its security has changed");
  tcp_->close_connections("the config changed");
}

void Listener::open_udp(const Address& address) {
  udp_ = inherit<UdpSocket>(*handover_, handover_key("udp"), bind_).socket;
  if (!udp_) udp_ = std::make_shared<UdpSocket>(address);
  if (sockets_ == Sockets::Udp) udp_->ask_for_buffer(receive_buffer_size_.bytes);
}

void Listener::greet(Connection& connection) { connection.session = std::make_unique<Session>(); }

Duration Listener::poll() {
  Duration sleep = tcp_ ? tcp_->poll() : kSleepUntilWoken;
  if (udp_ && read_datagrams(kDatagramsAtOnce)) sleep = kPollAgain;
  batcher.flush();
  if (tcp_) {
    connection_count_ = tcp_->connection_count();
    unfinished_bytes_ = tcp_->unfinished_bytes();
  }
  return sleep;
}

bool Listener::read_datagrams(size_t most) {
  size_t count = 0;
  for (; count < most; ++count) {
    const std::optional<UdpSocket::Datagram> datagram = udp_->receive();
    if (!datagram) break;
    receive_datagram(*udp_, *datagram);
  }
  if (count > 0 && sockets_ == Sockets::Udp) {
    reporter->count_dropped("socket_overflow", udp_->take_discarded(), [] {
      return "the system discarded datagrams that were not read in time; raise receive_buffer_size, or use TCP";
    });
  }
  return count > 0;
}

void Listener::stop() {
  const bool reloading = handover_->is_under_way();
  // What waits in the sockets is safe there only if the next config takes them over.
  if (!handover_->has_successor(describe_sockets())) {
    if (udp_) read_datagrams(kDatagramsAtStop);
    if (tcp_) reloading ? tcp_->take_in_received() : tcp_->take_in_last();
  }
  do {
    batcher.flush();
    emitter_->sync();
    if (tcp_) tcp_->send_replies();  // which may let in requests that had queued behind them
  } while (!batcher.is_empty());

  if (reloading && tcp_) hand_over<TcpServer>(*handover_, handover_key("tcp"), {bind_, terms_, tcp_});
  if (reloading && udp_) hand_over<UdpSocket>(*handover_, handover_key("udp"), {bind_, terms_, udp_});
  tcp_.reset();
  udp_.reset();
}

}  // namespace lagline::network
