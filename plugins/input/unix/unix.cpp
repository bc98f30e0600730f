#include <cstdlib>

#include "formats/json.h"
#include "formats/json_scanner.h"
#include "formats/text.h"
#include "pipeline/context/handover.h"
#include "pipeline/context/json_repairs.h"
#include "plugins/input/network/message_batcher.h"
#include "plugins/input/unix/socket_server.h"

namespace lagline::unix_socket {
namespace {

constexpr TcpServer::Limits kLimits{.connections = 4096, .spare_descriptors = 128, .replies_owed = 256};
constexpr uint64_t kLargestMessage = 260 << 20;
constexpr uint64_t kLargestJsonMessage = 16 << 20;  // it is parsed in one piece

struct UnixSession final : Session {
  MsgpackScanner msgpack;
  JsonScanner json;
};

class Unix final : public Source, public Protocol {
 public:
  static void describe(Schema<Unix>& s) {
    s.summary("Receives the forward protocol on a Unix socket, as logger libraries send it. See sources.md.");
    s.from_fluentd();
    s.option("path", &Unix::path_).help("The socket. The default is $FLUENT_SOCKET, else /var/run/fluent/fluent.sock.");
    s.option("tag", &Unix::tag_).help("Replaces the sender's tag.");
  }

  void configure(const Setup& setup) {
    const char* usual = std::getenv("FLUENT_SOCKET");
    if (path_.empty()) path_ = usual != nullptr && *usual != '\0' ? usual : "/var/run/fluent/fluent.sock";
    path_at_ = setup.where("path");
    located_at(path_at_, [&] { Address::of_path(path_); });
    setup.claim(handover_key(), "give each source a path of its own");
    reporter_ = &setup.reporter();
    clock_ = &setup.clock();
    handover_ = &setup.host().handover;
    handover_->announce_successor(handover_key());
  }

  void start(Emitter& emitter) override {
    emitter_ = &emitter;
    batcher_.open(emitter, *reporter_);
    server_ = handover_->take<SocketServer>(handover_key());
    if (!server_ || !server_->is_in_place()) {
      server_ = located_at(path_at_, [&] { return std::make_shared<SocketServer>(path_); });
    }
    server_->work_for({this, reporter_, clock_, &emitter.memory(), kLimits});
    reporter_->log(LogLevel::Info, "listening on {}", path_);
  }

  Duration poll() override {
    const Duration sleep = server_->poll();
    batcher_.flush();
    return sleep;
  }

  [[nodiscard]] int wake_descriptor() const override { return server_->descriptor(); }

  void stop() override {
    const bool is_reload = handover_->is_under_way();
    if (!handover_->has_successor(handover_key())) is_reload ? server_->take_in_received() : server_->take_in_last();
    for (bool has_more = true; has_more; has_more = !batcher_.is_empty()) {
      batcher_.flush();
      emitter_->sync();
      server_->send_replies();
    }
    if (is_reload) handover_->leave(handover_key(), server_);
    server_.reset();
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return {tag_.value_or("*")}; }

  void greet(Connection& connection) override { connection.session = std::make_unique<UnixSession>(); }

  /// No message in MessagePack starts with a bracket or a blank.
  size_t receive(Connection& connection, std::string_view bytes) override {
    if (is_space(bytes[0]) || bytes.starts_with(forward::kKeepAlive)) return 1;
    auto& session = static_cast<UnixSession&>(*connection.session);
    const bool is_json = bytes[0] == '[';
    const Result<size_t> size = is_json ? session.json.scan(bytes) : session.msgpack.scan(bytes);
    if (!size) throw BadMessage(size.reason());
    const uint64_t limit = is_json ? kLargestJsonMessage : kLargestMessage;
    if ((*size > 0 ? *size : std::max<uint64_t>(bytes.size(), session.msgpack.least_size())) > limit) {
      throw BadMessage(fmt::format("a message is larger than {}", describe_size(limit)), kMessageTooLarge);
    }
    const std::string_view message = bytes.substr(0, *size);
    if (!message.empty()) take(connection, is_json ? from_json(message) : message, is_json);
    return *size;
  }

 private:
  [[nodiscard]] std::string handover_key() const { return "the socket " + path_; }

  std::string_view from_json(std::string_view json) {
    Arena arena;
    const Result<Value> message = json_reader_.read(json, arena);
    if (!message) throw BadMessage(message.reason());
    count_json_repairs(*reporter_, json_reader_.take_repairs());
    converted_.clear();
    append_msgpack(converted_, *message);
    return converted_;
  }

  void take(Connection& connection, std::string_view bytes, bool is_json) {
    const Instant now = clock_->now();
    const Result<forward::Message> message = reader_.read(bytes, kLargestMessage, now);
    if (!message) {
      throw BadMessage(message.reason(), forward::is_too_large(message.failure()) ? kMessageTooLarge : kBadMessage);
    }
    const std::string_view tag = tag_ ? *tag_ : message->tag;
    if (const auto fault = network::fault_in_tag(tag)) throw BadMessage(*fault);
    reporter_->count_dropped("invalid_event", message->invalid_entries, [&] {
      return fmt::format("skipping an entry with the tag {}: {}", printable(tag), message->first_fault);
    });
    for (auto entries = reader_.next_entries(); !entries.empty(); entries = reader_.next_entries()) {
      batcher_.add_entries(tag, entries, {{}, Trail(now), message->lacks_times});
    }
    if (!message->chunk_id) return;
    batcher_.after_commit([promise = connection.promise(), ack = forward::encode_ack(*message->chunk_id, is_json)] {
      promise.keep(ack);
    });
  }

  std::string path_;
  std::optional<std::string> tag_;

  Location path_at_;
  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  Handover* handover_ = nullptr;
  Emitter* emitter_ = nullptr;
  std::shared_ptr<SocketServer> server_;
  network::MessageBatcher batcher_;
  forward::MessageReader reader_;
  JsonReader json_reader_{JsonReader::Faults::Repaired};
  std::string converted_;
};

const Register<Unix> registered{"unix"};

}  // namespace
}  // namespace lagline::unix_socket
