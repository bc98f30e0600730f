#pragma once

#include "pipeline/net/tcp_server.h"
#include "plugins/input/network/message_batcher.h"
#include "plugins/input/network/sections.h"

namespace lagline::network {

/// The base of the sources that listen on a port. It owns their sockets, hands them over on a reload, and flushes the
/// batcher after each round of reading.
class Listener : public Source, public Protocol {
 public:
  void start(Emitter& emitter) override;
  Duration poll() override;
  [[nodiscard]] int wake_descriptor() const override { return tcp_ ? tcp_->descriptor() : udp_->descriptor(); }
  void stop() override;

  void greet(Connection& connection) override;
  size_t receive(Connection& /*connection*/, std::string_view bytes) override { return bytes.size(); }

 protected:
  enum class Sockets { Tcp, Udp, TcpAndHeartbeats };

  template <class Self>
  static void describe_address(Schema<Self>& s, std::string_view default_port) {
    s.from_fluentd();
    describe_own_address(s, "0.0.0.0", default_port);
  }

  template <class Self>
  static void describe_own_address(Schema<Self>& s, std::string_view default_bind, std::string_view default_port) {
    s.template option<std::string>("bind", &Listener::bind_).defaults_to(default_bind).help("Address to listen on.");
    s.template option<int64_t>("port", &Listener::port_)
        .defaults_to(default_port)
        .at_least("0")
        .at_most("65535")
        .help("Port to listen on. With 0 the system picks one, and the log names it.");
  }

  template <class Self>
  static void describe_connections(Schema<Self>& s) {
    s.template option<int64_t>("max_connections", &Listener::max_connections_)
        .defaults_to("4096")
        .at_least("1")
        .help("Connections to serve at once. Further ones wait.");
    s.template option<bool>("send_keepalive_packet", &Listener::send_keepalive_packet_)
        .defaults_to("true")
        .help("Have the system probe idle connections, so that those of vanished hosts end.");
    s.template section<Transport>("transport", static_cast<Transport Self::*>(&Listener::transport))
        .help("With the argument tls, connections are encrypted.");
  }

  template <class Self>
  static void describe_datagrams(Schema<Self>& s) {
    s.template option<ByteSize>("receive_buffer_size", &Listener::receive_buffer_size_)
        .defaults_to("4m")
        .help("Room for UDP datagrams that wait to be read. The system grants at most net.core.rmem_max.");
  }

  void configure_listener(const Setup& setup, Sockets sockets);
  [[nodiscard]] const std::string& bind() const { return bind_; }
  [[nodiscard]] bool takes_datagrams() const { return sockets_ == Sockets::Udp; }

  virtual void receive_datagram(const UdpSocket& /*socket*/, const UdpSocket::Datagram& /*datagram*/) {}

  Transport transport;
  TcpServer::Limits limits;
  MessageBatcher batcher;
  Reporter* reporter = nullptr;
  const Clock* clock = nullptr;

 private:
  void open_tcp(const Address& address);
  void open_udp(const Address& address);
  bool read_datagrams(size_t most);
  [[nodiscard]] std::string handover_key(std::string_view protocol) const;
  [[nodiscard]] std::string describe_sockets() const;

  std::string bind_;
  int64_t port_ = 0;
  int64_t max_connections_ = 0;
  ByteSize receive_buffer_size_;
  bool send_keepalive_packet_ = true;

  Sockets sockets_ = Sockets::Tcp;
  Location port_at_;
  std::string terms_;  // all that an open connection was admitted on
  Handover* handover_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::shared_ptr<TcpServer> tcp_;
  std::shared_ptr<UdpSocket> udp_;
  std::atomic<uint64_t> connection_count_ = 0;
  std::atomic<uint64_t> unfinished_bytes_ = 0;
};

}  // namespace lagline::network
