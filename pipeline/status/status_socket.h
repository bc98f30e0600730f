#pragma once

// How commands such as `lagline status` reach the daemon that holds a root_dir, with no port to configure. The socket
// is an abstract one, named after the folder's inode, so it needs no room on disk and leaves nothing behind. Anyone
// could connect to such a socket, or take its name, so each side checks who the other is.

#include <atomic>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <thread>
#include <variant>

#include "pipeline/os/waker.h"

namespace lagline {

/// The daemon's end of a connection whose answer goes on for a while.
class Caller {
 public:
  Caller(Descriptor socket, const std::atomic<bool>& closing) : socket_(std::move(socket)), closing_(closing) {}

  /// Waits while the caller does not read. False if it has left, or is given up because the daemon stops or reloads.
  bool send(std::string_view text);
  /// Sends a short text, unless that would mean waiting.
  void offer(std::string_view text);
  /// Sleeps for a short time. False if the caller has left, or the daemon stops or reloads.
  bool wait(Duration time);

 private:
  Descriptor socket_;
  const std::atomic<bool>& closing_;
  bool has_left_ = false;
};

/// It outlasts a reload, during which callers wait. So no command takes a daemon that reloads for one that has stopped.
class StatusSocket {
 public:
  /// A long answer, which gets a thread of its own. Whoever gives these out must bound their number.
  using Session = std::function<void(Caller&)>;
  /// A request is all that the caller sends before it shuts its side of the connection.
  using Answer = std::function<std::variant<std::string, Session>(std::string_view request)>;

  /// While it exists, it answers each caller who is root or the daemon's user, on a thread of its own.
  class Serving {
   public:
    /// If it cannot listen, it logs why.
    Serving(StatusSocket& socket, Answer answer);
    /// Ends the sessions.
    ~Serving();

   private:
    struct RunningSession {
      std::atomic<bool> has_ended = false;
      std::jthread thread;
    };

    void serve();
    void start_session(Session session, Descriptor socket);

    StatusSocket& socket_;
    Answer answer_;
    Waker waker_;
    std::atomic<bool> is_accepting_ = true;
    std::atomic<bool> closing_ = false;  // for the sessions
    std::list<RunningSession> sessions_;
    std::thread thread_;
  };

  explicit StatusSocket(std::string root_dir) : root_dir_(std::move(root_dir)) {}

 private:
  void listen();

  const std::string root_dir_;
  std::string name_;
  Descriptor lock_file_;  // held, so that no other daemon's gets its inode while the listener is named after that
  Descriptor listener_;
};

/// Sends a request, and returns the connection to read the answer from; none if no daemon holds `root_dir`. Throws
/// Error.
Descriptor call_daemon(const std::string& root_dir, std::string_view request);
/// For a connection that was closed without an answer. Unless this throws Error, the daemon has just stopped.
void fail_if_refused(const std::string& root_dir, const Descriptor& daemon);

/// The whole answer. Nothing if no daemon holds `root_dir`. Throws Error if one does, but gives no answer.
std::optional<std::string> ask_daemon(const std::string& root_dir, std::string_view request);

// The requests. That for the status is empty, and the answer to this one is true or false. The others are in
// tap_server.h and replay_server.h.
constexpr std::string_view kForgetRequest = "forget ";

}  // namespace lagline
