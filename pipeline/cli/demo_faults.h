#pragma once

// What goes wrong in `lagline demo`, and when.

#include <atomic>
#include <stop_token>
#include <string>

#include "pipeline/context/host.h"
#include "pipeline/net/http_server.h"

namespace lagline {

/// An HTTP server on loopback that accepts everything, one request at a time.
class DemoDestination {
 public:
  /// Throws Error.
  DemoDestination();

  void start() { server_.start(); }
  [[nodiscard]] std::string endpoint() const { return server_.endpoint(); }
  void set_slow(bool is_slow) { is_slow_ = is_slow; }

 private:
  std::atomic<bool> is_slow_ = false;
  HttpServer server_;
};

struct DemoSetup {
  std::string folder;
  const std::atomic<uint16_t>& forward_port;  // 0 until the daemon listens
  DemoDestination& destination;
  const Host& host;
};

/// Runs the forwarder web-1 as a child process. Until `stop`, it freezes that and slows the destination, and lets both
/// recover, over and over. The child does not outlive the calling thread.
void play_demo_faults(const DemoSetup& setup, const std::stop_token& stop);

}  // namespace lagline
