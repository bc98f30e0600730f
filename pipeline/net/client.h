#pragma once

#include <functional>

#include "formats/instant.h"
#include "pipeline/net/socket.h"

namespace lagline {

/// How long a call may wait for its peer, in real time. `cancelled` is asked ten times a second.
struct Patience {
  Duration limit;
  std::function<bool()> cancelled;
};

/// A connection to a server, whose calls block. They throw Error, after which it is of no more use.
class TcpClient {
 public:
  TcpClient(const Address& server, const Patience& patience);

  void start_tls(const TlsContext& context, const std::string& server_name, bool check_name, const Patience& patience);

  /// The patience starts anew whenever the server takes some.
  void send(std::string_view bytes, const Patience& patience);
  /// Waits for some bytes, and appends them.
  void receive(std::string& out, const Patience& patience);
  /// Appends what has arrived, without waiting. False if the server has closed.
  bool receive_now(std::string& out);
  /// Says that nothing more will come, and waits a while for the server to close too. Appends its last words.
  void finish(std::string& out, const Patience& patience);

 private:
  Socket socket_;
};

/// Sends a datagram, and waits for any in return. Throws Error.
void udp_round_trip(const Address& server, std::string_view bytes, const Patience& patience);

}  // namespace lagline
