#pragma once

#include <deque>
#include <map>
#include <optional>

#include "pipeline/context/reporter.h"
#include "pipeline/flow/memory_budget.h"
#include "pipeline/net/connection.h"

namespace lagline {

/// A listening socket and its connections, driven by one thread that calls poll(). It has no thread of its own, so
/// while that one is blocked nothing is read, and TCP slows the senders.
///
/// Whole messages go to the protocol at once. Unfinished ones draw on a MemoryBudget. Once it has no room, a
/// connection that holds more than a few KiB waits, except for one at a time whose turn it is to finish its message. So
/// memory is bounded, and something always moves. One that wastes its turn is closed.
class TcpServer {
 public:
  struct Limits {
    size_t connections = 0;     // further ones wait in the system's queue
    int spare_descriptors = 0;  // of the process, which connections leave to others
    size_t replies_owed = 1;    // to one connection; with so many, its next message waits
    std::optional<Duration> silence;
  };
  /// What changes hands on a reload. The server uses these only within its methods, and never in its destructor.
  struct Owner {
    Protocol* protocol = nullptr;
    Reporter* reporter = nullptr;
    const Clock* clock = nullptr;
    MemoryBudget* memory = nullptr;
    Limits limits;
    std::optional<TlsContext> tls;
    bool probe_idle_peers = true;
  };

  /// Throws Error.
  explicit TcpServer(const Address& address);

  /// Its `memory` must be one that this server has not drawn on before.
  void work_for(Owner owner);

  /// Does what there is to do without waiting, and returns how long it may sleep unless descriptor() is readable.
  Duration poll();
  [[nodiscard]] int descriptor() const { return epoll_.get(); }
  /// Makes descriptor() readable whenever `other` is, until that is closed.
  void wake_also_for(int other);

  /// Reads what the system has received so far, as far as the memory limit allows.
  void take_in_received();
  /// Reads all that the system has received so far, and nothing ever after.
  void take_in_last();
  /// Sends the replies whose promises have been kept.
  void send_replies();
  void close_connections(std::string_view why);

  [[nodiscard]] Address address() const { return Address::of(listener_); }
  [[nodiscard]] size_t connection_count() const { return connections_.size(); }
  [[nodiscard]] uint64_t unfinished_bytes() const { return unfinished_bytes_; }

 private:
  struct Turn {
    uint64_t connection;
    Duration checked_at;
    size_t bytes_then;
    size_t bytes_at_start = bytes_then;
  };

  void accept_some(size_t most);
  [[nodiscard]] bool has_descriptor_to_spare() const;
  void pause_accepting(std::string_view why);
  void serve(Connection& connection);
  [[nodiscard]] size_t read_size(const Connection& connection) const;
  size_t read(Connection& connection);
  void read_received(Connection& connection, bool within_limit);
  void deliver(Connection& connection, std::string_view fresh);
  void end_input(Connection& connection, Socket::End end);
  void give_up_unfinished(Connection& connection, std::string_view why);
  void count_bytes(Connection& connection);
  void write(Connection& connection);
  /// Sends, and then watches for what the connection needs next. It may destroy the connection.
  void settle(Connection& connection);

  [[nodiscard]] bool takes_messages(const Connection& connection) const;
  [[nodiscard]] bool must_wait_for_memory(const Connection& connection) const;
  [[nodiscard]] bool is_short_of_memory() const { return !owner_.memory->has_room_for_arrivals(); }
  [[nodiscard]] bool has_turn(const Connection& connection) const {
    return turn_ && turn_->connection == connection.id_;
  }
  [[nodiscard]] bool has_used_turn(const Connection& connection, size_t held_before) const;
  void share_out_memory();

  void check_times();
  [[nodiscard]] std::optional<std::string_view> why_overdue(const Connection& connection);
  template <class Visit>
  void for_each_connection(Visit visit);
  void watch(int descriptor, uint64_t id, uint32_t& watched, uint32_t wanted) const;

  Descriptor listener_;
  Descriptor epoll_;
  std::shared_ptr<Mailbox> mailbox_;
  Owner owner_;

  std::map<uint64_t, Connection> connections_;
  uint64_t next_id_;
  uint32_t listener_events_ = 0;
  bool out_of_descriptors_ = false;
  std::string room_;

  uint64_t unfinished_bytes_ = 0;
  std::deque<uint64_t> waiting_;
  std::optional<Turn> turn_;

  // Time spent serving. A blocked pipeline or a step of the clock adds little to it, and so times nobody out.
  Duration uptime_{};
  Duration checked_at_{};
  Instant polled_at_;
};

}  // namespace lagline
