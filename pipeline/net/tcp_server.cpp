#include "pipeline/net/tcp_server.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "formats/units.h"
#include "pipeline/net/mailbox.h"

namespace lagline {
namespace {

using std::chrono::seconds;

// What epoll calls the descriptors that are no connection.
enum : uint64_t { kListener, kMail, kOther, kFirstConnection };

constexpr size_t kLargestRead = 256 << 10;
constexpr size_t kEventsAtOnce = 64;
constexpr size_t kAlwaysAllowed = 4 << 10;  // so that small messages pass while large ones queue
constexpr size_t kMaxUnsent = 16 << 10;
constexpr Duration kCheckInterval = seconds(1);
constexpr Duration kTimeToIntroduce = seconds(30);
constexpr Duration kTimeToLinger = seconds(2);
constexpr Duration kTurnInterval = seconds(10);
constexpr size_t kMinInTurnInterval = 256 << 10;

}  // namespace

void Promise::keep(std::string bytes) const {
  keep_with([bytes = std::move(bytes)]() mutable { return std::move(bytes); });
}

void Promise::keep_with(std::function<std::string()> make_bytes) const {
  mailbox_->post(connection_, std::move(make_bytes));
}

void Promise::announce_more() const { mailbox_->post(connection_, nullptr); }

TcpServer::TcpServer(const Address& address)
    : listener_(listen_on(address)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      mailbox_(std::make_shared<Mailbox>()),
      next_id_(kFirstConnection),
      room_(kLargestRead, 0) {
  if (!epoll_ || !mailbox_->bell) fail_with_errno("create", "an event descriptor");
  uint32_t unwatched = 0;
  watch(mailbox_->bell.get(), kMail, unwatched, EPOLLIN);
  watch(listener_.get(), kListener, listener_events_, EPOLLIN);
}

void TcpServer::work_for(Owner owner) {
  owner_ = std::move(owner);
  owner_.memory->exchange_arriving(0, unfinished_bytes_);
}

void TcpServer::wake_also_for(int other) {
  uint32_t unwatched = 0;
  watch(other, kOther, unwatched, EPOLLIN);
}

// A descriptor with nothing to wait for leaves the set, since epoll would still report its hang-up.
void TcpServer::watch(int descriptor, uint64_t id, uint32_t& watched, uint32_t wanted) const {
  if (watched == wanted) return;
  epoll_event event{wanted, {.u64 = id}};
  const int change = watched == 0 ? EPOLL_CTL_ADD : wanted == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  if (::epoll_ctl(epoll_.get(), change, descriptor, &event) != 0 && errno != EEXIST) {
    fail_with_errno("watch", "a socket");
  }
  watched = wanted;
}

template <class Visit>
void TcpServer::for_each_connection(Visit visit) {
  for (auto next = connections_.begin(); next != connections_.end();) {
    Connection& connection = (next++)->second;
    visit(connection);
    settle(connection);
  }
}

Duration TcpServer::poll() {
  const Instant now = owner_.clock->now();
  uptime_ += std::clamp(now - std::exchange(polled_at_, now), Duration::zero(), 2 * kCheckInterval);

  std::array<epoll_event, kEventsAtOnce> events;
  const int ready = std::max(0, ::epoll_wait(epoll_.get(), events.data(), events.size(), 0));
  for (const epoll_event& event : std::span(events).first(ready)) {
    const uint64_t id = event.data.u64;
    if (id == kListener) accept_some(kEventsAtOnce);
    if (id == kMail) send_replies();
    if (const auto found = connections_.find(id); found != connections_.end()) serve(found->second);
  }
  if (uptime_ - checked_at_ >= kCheckInterval) check_times();
  share_out_memory();
  const bool has_room = connections_.size() < owner_.limits.connections && !out_of_descriptors_;
  watch(listener_.get(), kListener, listener_events_, has_room ? uint32_t{EPOLLIN} : 0);

  if (ready > 0) return Duration::zero();
  return connections_.empty() && has_room ? std::chrono::hours(1) : kCheckInterval;
}

void TcpServer::accept_some(size_t most) {
  for (; most > 0 && connections_.size() < owner_.limits.connections; --most) {
    if (!has_descriptor_to_spare()) return pause_accepting("few file descriptors are left; raise `ulimit -n`");
    Address peer;
    socklen_t size = peer.size();
    Descriptor accepted(::accept4(listener_.get(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!accepted) {
      if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) pause_accepting(errno_text());
      return;
    }
    const int probe = owner_.probe_idle_peers ? 1 : 0;
    ::setsockopt(accepted.get(), SOL_SOCKET, SO_KEEPALIVE, &probe, sizeof probe);
    Socket socket(std::move(accepted));
    if (owner_.tls) socket.accept_tls(*owner_.tls);

    const uint64_t id = next_id_++;
    Connection& connection = connections_.try_emplace(id, id, std::move(socket), peer, mailbox_).first->second;
    connection.opened_at_ = connection.active_at_ = uptime_;
    owner_.protocol->greet(connection);
    serve(connection);
    if (connections_.size() < owner_.limits.connections) continue;
    owner_.reporter->count_event("connection_limit", 1, [&] {
      return fmt::format("{} connections are open, which is max_connections; new ones must wait", connections_.size());
    });
  }
}

// Senders that took the last descriptors would wait for ever, since storing what they sent needs some too. The system
// hands out the lowest free number, so the highest ones stay free for as long as no connection gets them.
bool TcpServer::has_descriptor_to_spare() const {
  rlimit files{};
  const Descriptor lowest(::fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0));
  if (!lowest || ::getrlimit(RLIMIT_NOFILE, &files) != 0) return true;  // accept() will tell
  return lowest.get() + std::min<rlim_t>(owner_.limits.spare_descriptors, files.rlim_cur / 4) < files.rlim_cur;
}

void TcpServer::pause_accepting(std::string_view why) {
  out_of_descriptors_ = true;
  owner_.reporter->count_event("connection_limit", 1,
                               [&] { return fmt::format("new connections must wait: {}", why); });
}

bool TcpServer::takes_messages(const Connection& connection) const {
  const std::optional<size_t> own_limit = connection.session ? connection.session->replies_owed() : std::nullopt;
  return connection.state_ == Connection::State::Open &&
         connection.promises_ < own_limit.value_or(owner_.limits.replies_owed) &&
         connection.unsent_.size() < kMaxUnsent;
}

bool TcpServer::must_wait_for_memory(const Connection& connection) const {
  return connection.counted_bytes_ >= kAlwaysAllowed && !has_turn(connection) && is_short_of_memory();
}

void TcpServer::serve(Connection& connection) {
  if (connection.state_ == Connection::State::Lingering) {
    if (connection.socket_.read(room_).end != Socket::End::None) connection.state_ = Connection::State::Closed;
  } else if (takes_messages(connection) && !connection.waits_for_memory_) {
    connection.waits_for_memory_ = must_wait_for_memory(connection);
    if (connection.waits_for_memory_) {
      waiting_.push_back(connection.id_);
    } else {
      read(connection);
    }
  }
  settle(connection);
  // Large messages take long, and a sender that waited for a whole round of them would give up and send again.
  send_replies();
}

// Small reads leave little of the following message behind.
size_t TcpServer::read_size(const Connection& connection) const {
  if (!is_short_of_memory()) return kLargestRead;
  return has_turn(connection) || connection.socket_.has_tls() ? Socket::kSmallestRead : kAlwaysAllowed;
}

size_t TcpServer::read(Connection& connection) {
  const Socket::Transfer got = connection.socket_.read({room_.data(), read_size(connection)});
  if (got.bytes > 0) {
    connection.active_at_ = uptime_;
    deliver(connection, {room_.data(), got.bytes});
  }
  if (got.end != Socket::End::None) end_input(connection, got.end);
  return got.bytes;
}

void TcpServer::deliver(Connection& connection, std::string_view fresh) {
  ReceiveBuffer& unread = connection.unread_;
  if (!unread.empty()) unread.append(fresh);
  std::string_view rest = unread.empty() ? fresh : unread.view();
  try {
    for (size_t taken = 1; taken > 0 && !rest.empty() && takes_messages(connection);) {
      const size_t held_before = connection.session ? connection.session->bytes_held() : 0;
      taken = owner_.protocol->receive(connection, rest);
      rest.remove_prefix(taken);
      if (taken > 0 && has_used_turn(connection, held_before)) turn_.reset();
    }
  } catch (const BadMessage& bad) {
    owner_.reporter->count_dropped(bad.reason, 1, [&] {
      return fmt::format("closing the connection from {}: {}", connection.peer_.to_string(), bad.what());
    });
    connection.close();
    connection.session.reset();
    rest = {};
  }
  if (rest.size() != unread.size()) unread.assign(rest);
  connection.held_up_ = !unread.empty() && !takes_messages(connection);
  if (connection.state_ != Connection::State::Open) give_up_unfinished(connection, "it was to close after one message");
  count_bytes(connection);
}

void TcpServer::end_input(Connection& connection, Socket::End end) {
  if (end == Socket::End::TlsFailed) {
    owner_.reporter->count_event("tls_error", 1, [&] {
      return fmt::format("TLS with {} failed: {}", connection.peer_.to_string(), connection.socket_.fault());
    });
  }
  if (end == Socket::End::Closed && !connection.unread_.empty() &&
      owner_.protocol->receive_last(connection, connection.unread_.view())) {
    connection.unread_.clear();
  }
  if (connection.session) owner_.protocol->note_end(connection);
  give_up_unfinished(connection, end == Socket::End::Closed ? "the peer closed it" : connection.socket_.fault());
  connection.state_ = end == Socket::End::Closed ? Connection::State::Closing : Connection::State::Closed;
}

void TcpServer::give_up_unfinished(Connection& connection, std::string_view why) {
  count_bytes(connection);
  if (connection.counted_bytes_ > 0) {
    owner_.reporter->count_dropped("incomplete_message", 1, [&] {
      return fmt::format("the connection from {} ended {} into a message: {}", connection.peer_.to_string(),
                         describe_size(connection.counted_bytes_), why);
    });
  }
  connection.unread_.clear();
  connection.session.reset();
  count_bytes(connection);
}

void TcpServer::count_bytes(Connection& connection) {
  const size_t bytes = connection.unread_.size() + (connection.session ? connection.session->bytes_held() : 0);
  owner_.memory->exchange_arriving(connection.counted_bytes_, bytes);
  unfinished_bytes_ += bytes - std::exchange(connection.counted_bytes_, bytes);
  if (bytes == 0 && has_turn(connection)) turn_.reset();
}

// One that interleaves its messages may never hold nothing, so it is enough that it has given back what the turn added.
bool TcpServer::has_used_turn(const Connection& connection, size_t held_before) const {
  if (!turn_ || turn_->connection != connection.id_) return false;
  const size_t held = connection.session->bytes_held();
  return held == 0 || (held < held_before && held <= turn_->bytes_at_start);
}

void TcpServer::share_out_memory() {
  if (!is_short_of_memory()) turn_.reset();
  while (!waiting_.empty() && !turn_) {
    const auto found = connections_.find(waiting_.front());
    waiting_.pop_front();
    if (found == connections_.end()) continue;
    Connection& connection = found->second;
    if (must_wait_for_memory(connection)) turn_ = {connection.id_, uptime_, connection.counted_bytes_};
    connection.waits_for_memory_ = false;
    connection.active_at_ = uptime_;
    settle(connection);
  }
}

void TcpServer::send_replies() {
  const Mailbox::Letters letters = mailbox_->take();
  for (const auto& [id, make_bytes] : letters) {
    const auto found = connections_.find(id);
    if (found == connections_.end() || !make_bytes) continue;
    found->second.send(make_bytes());
    --found->second.promises_;
    found->second.active_at_ = uptime_;
  }
  for (const auto& letter : letters) {
    if (const auto found = connections_.find(letter.first); found != connections_.end()) settle(found->second);
  }
}

void TcpServer::write(Connection& connection) {
  if (!connection.socket_.is_established()) return;
  std::string& unsent = connection.unsent_;
  do {
    if (unsent.empty() && connection.session && connection.state_ == Connection::State::Open) {
      connection.session->send_more(connection);
    }
    if (unsent.empty()) return;
    const Socket::Transfer sent = connection.socket_.write(unsent);
    if (sent.bytes > 0) connection.active_at_ = uptime_;
    unsent.erase(0, sent.bytes);
    // A peer that has stopped listening may still have left messages to read.
    if (unsent.empty() || sent.end != Socket::End::None) std::string().swap(unsent);
    if (sent.end != Socket::End::None) return;
  } while (unsent.empty());
}

void TcpServer::settle(Connection& connection) {
  using State = Connection::State;
  if (connection.state_ != State::Closed) write(connection);
  while (connection.held_up_ && takes_messages(connection)) {
    deliver(connection, {});
    write(connection);
  }
  const bool established = connection.socket_.is_established();
  if (connection.state_ == State::Closing && connection.promises_ == 0 &&
      (connection.unsent_.empty() || !established)) {
    connection.state_ = connection.lingers_ ? State::Lingering : State::Closed;
    connection.active_at_ = uptime_;
    if (connection.lingers_) connection.socket_.finish_writing();
  }

  uint32_t wanted = 0;
  if (connection.state_ == State::Lingering || (takes_messages(connection) && !connection.waits_for_memory_)) {
    wanted |= EPOLLIN;
  }
  if (established ? !connection.unsent_.empty() : connection.socket_.waits_to_write()) wanted |= EPOLLOUT;
  const bool closed = connection.state_ == State::Closed;
  watch(connection.socket_.descriptor(), connection.id_, connection.watched_events_, closed ? 0 : wanted);
  if (!closed) return;
  connections_.erase(uint64_t{connection.id_});
  out_of_descriptors_ = false;
}

void TcpServer::check_times() {
  const Duration elapsed = uptime_ - std::exchange(checked_at_, uptime_);
  out_of_descriptors_ = false;
  for_each_connection([&](Connection& connection) {
    if (connection.session && connection.unsent_.empty()) connection.session->pass_time(elapsed);
    const std::optional<std::string_view> why = why_overdue(connection);
    if (!why) return;
    owner_.reporter->log(LogLevel::Debug, "closing the connection from {}: {}", connection.peer_.to_string(), *why);
    give_up_unfinished(connection, *why);
    connection.state_ = Connection::State::Closed;
  });
}

std::optional<std::string_view> TcpServer::why_overdue(const Connection& connection) {
  const Duration quiet = uptime_ - connection.active_at_;
  if (connection.state_ == Connection::State::Lingering && quiet >= kTimeToLinger) return "it has had its reply";
  if (!connection.unsent_.empty() && quiet >= Session::kTimeToTakeReplies) return "it does not read its replies";
  const bool admitted =
      connection.socket_.is_established() && (!connection.session || connection.session->is_admitted());
  if (!admitted && uptime_ - connection.opened_at_ >= kTimeToIntroduce) return "its handshake took too long";

  // The delays below are the peer's fault only if it is not waiting for us.
  const auto waits_for_us = [&] { return connection.promises_ > 0 || connection.socket_.bytes_waiting() > 0; };
  if (has_turn(connection) && uptime_ - turn_->checked_at >= kTurnInterval) {
    const bool slow = connection.counted_bytes_ < turn_->bytes_then + kMinInTurnInterval;
    turn_ = {connection.id_, uptime_, connection.counted_bytes_, turn_->bytes_at_start};
    if (slow && !waiting_.empty() && !waits_for_us()) return "it stalled while others waited for its memory";
  }
  if (owner_.limits.silence && quiet >= *owner_.limits.silence && !waits_for_us()) return "it was silent for too long";
  return std::nullopt;
}

// It stops at what had arrived when it began, or a busy sender could keep it reading for ever.
void TcpServer::read_received(Connection& connection, bool within_limit) {
  const size_t arrived = connection.socket_.bytes_waiting();
  for (size_t total = 0; total <= arrived && takes_messages(connection);) {
    const size_t got = within_limit && must_wait_for_memory(connection) ? 0 : read(connection);
    if (got == 0) return;
    total += got;
  }
}

void TcpServer::take_in_received() {
  accept_some(SOMAXCONN);
  for_each_connection([&](Connection& connection) { read_received(connection, true); });
}

void TcpServer::take_in_last() {
  accept_some(SOMAXCONN);
  for_each_connection([&](Connection& connection) {
    read_received(connection, false);
    give_up_unfinished(connection, "lagline is stopping");
    if (connection.state_ == Connection::State::Open) connection.close();
  });
}

void TcpServer::close_connections(std::string_view why) {
  for_each_connection([&](Connection& connection) {
    give_up_unfinished(connection, why);
    connection.state_ = Connection::State::Closed;
  });
}

}  // namespace lagline
