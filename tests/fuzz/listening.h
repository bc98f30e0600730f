#pragma once

#include "formats/json.h"
#include "pipeline/context/handover.h"
#include "pipeline/engine/topology.h"
#include "pipeline/flow/memory_budget.h"
#include "pipeline/log.h"
#include "pipeline/net/connection.h"
#include "pipeline/net/mailbox.h"
#include "pipeline/os/waker.h"
#include "tests/fuzz/checks.h"

namespace lagline::fuzz {

/// A network source that is handed its bytes directly, and whose records are kept as text.
class Listening final : Emitter {
 public:
  explicit Listening(std::string_view options) {
    log_to([](std::string_view) {});
    const std::string config =
        fmt::format("<source>\nbind 127.0.0.1\nport 0\n{}\n</source>\n<match **>\n@type null\n</match>\n", options);
    topology_.emplace(load_config({"fuzz.conf", config}, clock_), Host{clock_, system_disk(), {}, handover_});
    source().start(*this);
  }

  /// Aborts unless the records are the same however the bytes are cut on their way.
  void check(std::string_view bytes) {
    const std::string in_one_piece = records_of(bytes, bytes.size());
    require_same(in_one_piece, records_of(bytes, 1 + bytes.size() % 13), "any cut gives the same records");
  }

 private:
  Source& source() { return *topology_->inputs().front().source; }

  std::string records_of(std::string_view bytes, size_t piece_size) {
    auto& protocol = dynamic_cast<Protocol&>(source());
    Connection connection(0, Socket(Descriptor()), peer_, mailbox_);
    protocol.greet(connection);
    try {
      size_t taken = 0;
      for (size_t arrived = 0; arrived < bytes.size();) {
        arrived = std::min(bytes.size(), arrived + piece_size);
        for (size_t more = 1; more > 0 && taken < arrived; taken += more) {
          // A copy of its exact size, so that reading past the end is noticed.
          const std::vector<char> unread(bytes.begin() + taken, bytes.begin() + arrived);
          more = protocol.receive(connection, {unread.data(), unread.size()});
          require(more <= unread.size(), "a protocol takes no more than it is given");
        }
      }
      if (taken < bytes.size()) protocol.receive_last(connection, bytes.substr(taken));
    } catch (const BadMessage& bad) {
      require(!bad.cause().empty(), "a refusal has a cause");
    }
    source().poll();
    mailbox_->take();
    std::string text;
    for (const auto& [tag, records] : std::exchange(by_tag_, {})) text.append(tag).append(records);
    return text;
  }

  void emit(Batch batch, Transaction /*progress*/, Decoder decode) override {
    Batch rejected(batch.tag);
    if (decode) decode(batch, rejected);
    for (const Record& record : batch.records) {
      by_tag_[batch.tag] += fmt::format(" {} {}", epoch_nanos(record.time), to_json(record.object()));
    }
  }
  void emit_at_once(Batch batch, Transaction progress) override { emit(std::move(batch), std::move(progress), {}); }
  void save(Transaction /*progress*/) override {}
  bool has_room_for(const std::string& /*tag*/, uint64_t /*bytes*/) override { return true; }
  void flush() override {}
  void sync() override {}
  bool try_sync() override { return true; }
  void complete_round() override {}
  [[nodiscard]] Store& store() const override { throw std::logic_error("a network source stores nothing itself"); }
  [[nodiscard]] MemoryBudget& memory() const override { return memory_; }
  [[nodiscard]] const Waker& waker() const override { return waker_; }
  [[nodiscard]] bool stopping() const override { return false; }

  StoppedClock clock_;
  Handover handover_;
  mutable MemoryBudget memory_{1 << 20};
  Waker waker_;
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  Address peer_ = Address::resolve("127.0.0.1", 1).front();
  std::optional<Topology> topology_;
  std::map<std::string, std::string> by_tag_;
};

/// The first byte of `input` picks one of the sources, which gets the rest.
template <size_t Count>
void check_one_of(std::array<Listening, Count>& sources, std::string_view input) {
  if (!input.empty()) sources[static_cast<uint8_t>(input[0] - 'a') % Count].check(input.substr(1));
}

}  // namespace lagline::fuzz
