#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "pipeline/net/connection.h"

namespace lagline {

/// The bytes that one connection's responses hold in memory.
using ReplyMemory = std::atomic<size_t>;

/// What a connection has yet to send of one response's body.
class OutgoingBody {
 public:
  explicit OutgoingBody(std::shared_ptr<ReplyMemory> memory) : memory_(std::move(memory)) {}
  OutgoingBody(const OutgoingBody&) = delete;
  ~OutgoingBody() { *memory_ -= bytes_.size(); }

  void append(std::string bytes) { hold(size() == 0 ? std::move(bytes) : bytes_.substr(taken_) + bytes); }

  /// Moves its first bytes into `room`, and returns how many.
  size_t take(std::span<char> room) {
    const size_t count = bytes_.copy(room.data(), room.size(), taken_);
    taken_ += count;
    if (size() == 0) hold({});
    return count;
  }

  [[nodiscard]] size_t size() const { return bytes_.size() - taken_; }
  [[nodiscard]] bool has_ended() const { return is_whole && size() == 0; }
  [[nodiscard]] size_t held_by_connection() const { return *memory_; }

  bool is_whole = false;  // nothing more will be appended

 private:
  void hold(std::string bytes) {
    *memory_ += bytes.size() - bytes_.size();
    bytes_.swap(bytes);
    taken_ = 0;
  }

  std::shared_ptr<ReplyMemory> memory_;
  std::string bytes_;
  size_t taken_ = 0;
};

/// Writes a response's body piece by piece, on the server's thread. The response ends when this is destroyed.
///
/// The connection takes the bytes only as fast as its peer reads them. So a writer that waits until unsent() is 0 holds
/// one piece at most.
class ResponseStream {
 public:
  /// The connection owns `body`, and lets go of it when the peer has left.
  ResponseStream(const std::shared_ptr<OutgoingBody>& body, Promise promise)
      : body_(body), promise_(std::move(promise)) {}
  ResponseStream(ResponseStream&&) = default;
  ~ResponseStream() {
    if (const std::shared_ptr<OutgoingBody> body = body_.lock()) {
      body->is_whole = true;
      promise_.announce_more();
    }
  }

  /// False once the peer has closed the connection or cancelled the request.
  [[nodiscard]] bool is_open() const { return !body_.expired(); }

  [[nodiscard]] size_t unsent() const {
    const std::shared_ptr<OutgoingBody> body = body_.lock();
    return body ? body->size() : 0;
  }

  /// As HttpReply::held_by_connection().
  [[nodiscard]] size_t held_by_connection() const {
    const std::shared_ptr<OutgoingBody> body = body_.lock();
    return body ? body->held_by_connection() : 0;
  }

  void write(std::string bytes) const {
    if (const std::shared_ptr<OutgoingBody> body = body_.lock()) {
      body->append(std::move(bytes));
      promise_.announce_more();
    }
  }

 private:
  std::weak_ptr<OutgoingBody> body_;
  Promise promise_;
};

}  // namespace lagline
