#pragma once

#include <sys/stat.h>

#include "pipeline/net/tcp_server.h"

namespace lagline::unix_socket {

/// A server on a Unix stream socket, whose path is removed with this object.
class SocketServer : public TcpServer {
 public:
  /// It creates missing folders, and replaces a socket that nobody listens on, but nothing else. Throws Error.
  explicit SocketServer(std::string path);
  SocketServer(const SocketServer&) = delete;
  ~SocketServer();

  /// False once somebody has deleted or replaced the path.
  [[nodiscard]] bool is_in_place() const;

 private:
  std::string path_;
  struct stat bound_ {};
};

}  // namespace lagline::unix_socket
