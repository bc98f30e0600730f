#pragma once

// What a protocol sees of a TcpServer.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/instant.h"
#include "pipeline/net/receive_buffer.h"
#include "pipeline/net/socket.h"

namespace lagline {

// What messages that cannot be taken are counted under.
constexpr std::string_view kBadMessage = "bad_message";
constexpr std::string_view kMessageTooLarge = "message_too_large";

/// Thrown by a protocol to end one connection. The server counts and logs it, and still sends the replies that are due.
class BadMessage : public Error {
 public:
  explicit BadMessage(std::string_view cause, std::string_view counted_under = kBadMessage)
      : Error(std::string(cause)), reason(counted_under) {}

  std::string_view reason;
};

class Connection;

/// A protocol's state for one connection. It outlives a reload, so it must not refer to the protocol.
class Session {
 public:
  virtual ~Session() = default;
  /// The part of an unfinished message that it has taken from the connection.
  [[nodiscard]] virtual size_t bytes_held() const { return 0; }
  /// False while the peer has yet to prove who it is, for which it has limited time.
  [[nodiscard]] virtual bool is_admitted() const { return true; }
  /// How many replies it may be owed, if that is not what the server's limits say.
  [[nodiscard]] virtual std::optional<size_t> replies_owed() const { return std::nullopt; }
  /// For a reply that is sent piece by piece. It is called whenever all that was sent has left, and may send about
  /// kPieceSize more.
  virtual void send_more(Connection& /*connection*/) {}
  /// Tells it, about once a second, of time in which the socket would have taken more.
  virtual void pass_time(Duration /*elapsed*/) {}

  /// How long a peer may leave a reply unread.
  static constexpr Duration kTimeToTakeReplies = std::chrono::seconds(30);
  /// Small enough that a connection with a piece unsent still takes messages.
  static constexpr size_t kPieceSize = 15 << 10;
};

class Mailbox;

/// A reply that is owed to a connection, which stays open for it.
class Promise {
 public:
  /// Call it once, from any thread. It does no harm if the connection or the server has gone.
  void keep(std::string bytes) const;
  /// The same for bytes that depend on the connection's state. The server's thread makes them as it sends them.
  void keep_with(std::function<std::string()> make_bytes) const;
  /// Has the server call Session::send_more(). It may be called any number of times, also once the promise is kept.
  void announce_more() const;

 private:
  friend class Connection;
  Promise(std::shared_ptr<Mailbox> mailbox, uint64_t connection)
      : mailbox_(std::move(mailbox)), connection_(connection) {}

  std::shared_ptr<Mailbox> mailbox_;
  uint64_t connection_;
};

class Connection {
 public:
  Connection(uint64_t id, Socket socket, const Address& peer, std::shared_ptr<Mailbox> mailbox)
      : id_(id), socket_(std::move(socket)), peer_(peer), mailbox_(std::move(mailbox)) {}

  [[nodiscard]] const Address& peer() const { return peer_; }

  void send(std::string_view bytes) { unsent_ += bytes; }
  Promise promise() {
    ++promises_;
    return {mailbox_, id_};
  }
  /// Takes no more messages, and closes once everything sent and promised has left.
  void close() { state_ = State::Closing; }
  /// Like close(), but first discards for a moment what the peer still sends, so that it gets to read the reply.
  void close_gently() {
    close();
    lingers_ = true;
  }

  std::unique_ptr<Session> session;

 private:
  friend class TcpServer;
  enum class State { Open, Closing, Lingering, Closed };

  uint64_t id_;
  Socket socket_;
  Address peer_;
  std::shared_ptr<Mailbox> mailbox_;

  State state_ = State::Open;
  bool lingers_ = false;
  bool held_up_ = false;  // unread_ may hold whole messages, which wait for replies to leave
  bool waits_for_memory_ = false;
  ReceiveBuffer unread_;
  std::string unsent_;
  size_t promises_ = 0;
  size_t counted_bytes_ = 0;
  uint32_t watched_events_ = 0;
  Duration opened_at_{};
  Duration active_at_{};
};

class Protocol {
 public:
  virtual ~Protocol() = default;

  /// Gives a new connection its session, or closes it.
  virtual void greet(Connection& connection) = 0;
  /// Takes what it can from the start of `bytes`, and returns how much. With 0, it is next given the same and more.
  virtual size_t receive(Connection& connection, std::string_view bytes) = 0;
  /// The peer has closed, and `rest` was never taken. Returns whether that was a message after all.
  virtual bool receive_last(Connection& /*connection*/, std::string_view /*rest*/) { return false; }
  /// The peer has ended the connection, which still has its session.
  virtual void note_end(Connection& /*connection*/) {}
};

}  // namespace lagline
