#pragma once

#include <functional>

#include "formats/instant.h"
#include "pipeline/net/socket.h"

namespace lagline {

/// How long a call may wait for its peer, in real time. `cancelled` is asked ten times a second.
struct Timeout {
  Duration limit;
  std::function<bool()> cancelled;
};

/// A connection to a server, whose calls block. They throw Error, after which it is of no more use.
class TcpClient {
 public:
  TcpClient(const Address& server, const Timeout& timeout);

  void start_tls(const TlsContext& context, const std::string& server_name, bool check_name, const Timeout& timeout);

  /// The timeout restarts whenever the server takes some.
  void send(std::string_view bytes, const Timeout& timeout);
  /// Waits for some bytes, and appends them.
  void receive(std::string& out, const Timeout& timeout);
  /// Appends what has arrived, without waiting. False if the server has closed.
  bool receive_now(std::string& out);
  /// Says that nothing more will come, and waits a while for the server to close too. Appends its last words.
  void finish(std::string& out, const Timeout& timeout);
  /// The same for a server that never answers. Throws Error unless it has read, or at least received, all that was
  /// sent.
  void finish_confirmed(const Timeout& timeout);

 private:
  Socket socket_;
};

/// Sends datagrams to one server. Its calls throw Error.
class UdpClient {
 public:
  UdpClient(const Address& server, const Timeout& timeout);

  void send(std::string_view bytes, const Timeout& timeout);
  /// Waits that long for word that nothing listens there.
  void check_for_refusal(const Timeout& timeout);

 private:
  Descriptor socket_;
};

/// Sends a datagram, and waits for any in return. Throws Error.
void udp_round_trip(const Address& server, std::string_view bytes, const Timeout& timeout);

}  // namespace lagline
