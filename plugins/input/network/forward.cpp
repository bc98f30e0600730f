#include "formats/forward_message.h"
#include "formats/json.h"
#include "formats/json_scanner.h"
#include "formats/msgpack.h"
#include "formats/text.h"
#include "pipeline/context/json_repairs.h"
#include "pipeline/status/path_monitor.h"
#include "plugins/input/network/forward_security.h"
#include "plugins/input/network/listener.h"

namespace lagline::network {
namespace {

constexpr size_t kMaxAcksOwed = 256;
constexpr uint64_t kLargestJsonMessage = 16 << 20;  // it is parsed in one piece
/// Of a connection that stands for an application's whole run, and not just for one of its records.
constexpr uint64_t kFewestMessagesOfALogger = 10;

struct ForwardSession final : Session {
  [[nodiscard]] bool is_admitted() const override { return !challenge; }

  std::optional<forward::Helo> challenge;  // until it is met
  std::optional<bool> speaks_json;         // the first byte tells
  MsgpackScanner msgpack;
  JsonScanner json;
  std::string sender;  // the host name of its handshake, else its address
  uint64_t messages = 0;
  bool has_said_hello = false;
  std::shared_ptr<void> lifetime;  // lets the sender's entry see that a logger has closed the connection
};

struct Forward final : Listener {
  std::optional<std::string> tag;
  std::optional<std::string> add_tag_prefix;
  ByteSize chunk_size_limit;
  std::optional<ByteSize> chunk_size_warn_limit;
  bool skip_invalid_event = false;
  bool deny_keepalive = false;
  Origin origin;
  std::optional<ForwardSecurity> security;

  static void describe(Schema<Forward>& s) {
    s.summary("Receives records from fluentd, Fluent Bit and logger libraries, and acknowledges them once stored.");
    describe_address(s, "24224");
    s.option("tag", &Forward::tag).help("Replaces the sender's tag.");
    s.option("add_tag_prefix", &Forward::add_tag_prefix).help("Goes before each tag, with a dot.");
    s.option("chunk_size_limit", &Forward::chunk_size_limit)
        .defaults_to("260m")
        .at_least("1")
        .help("Largest message, both as sent and unpacked. The default fits fluentd's largest default chunk.");
    s.option("chunk_size_warn_limit", &Forward::chunk_size_warn_limit)
        .help("A larger message is taken with a warning.");
    s.option("skip_invalid_event", &Forward::skip_invalid_event)
        .defaults_to("false")
        .help("Count and skip an entry with a bad time or record, instead of refusing its whole message.");
    s.option("deny_keepalive", &Forward::deny_keepalive)
        .defaults_to("false")
        .help("Close a connection after one message.");
    s.include(&Forward::origin);
    describe_connections(s);
    s.section("security", &Forward::security).help("Makes senders prove that they know a key.");
  }

  void configure(const Setup& setup) {
    configure_listener(setup, Sockets::TcpAndHeartbeats);
    limits.replies_owed = kMaxAcksOwed;
    senders_ = &setup.components().path_monitor->senders();
    senders_->add_source(setup);
    late_after_ = setup.components().path_settings.late_after;
  }

  void start(Emitter& emitter) override {
    if (security) security->resolve();
    Listener::start(emitter);
  }

  [[nodiscard]] std::vector<std::string> tags() const override {
    return tag ? std::vector{add_tag_prefix ? *add_tag_prefix + '.' + *tag : *tag} : Source::tags();
  }

  void receive_datagram(const UdpSocket& socket, const UdpSocket::Datagram& datagram) override {
    // Two servers must not answer each other's answers for ever.
    if (datagram.bytes == forward::kHeartbeat && datagram.sender.port() != socket.address().port()) {
      socket.send(forward::kHeartbeat, datagram.sender);
      senders_->note_heartbeat(*reporter, datagram.sender.host());
    }
  }

  void greet(Connection& connection) override {
    auto session = std::make_unique<ForwardSession>();
    session->sender = connection.peer().host();
    if (security) {
      session->challenge = security->challenge(!deny_keepalive);
      connection.send(session->challenge->encode());
    }
    connection.session = std::move(session);
  }

  size_t receive(Connection& connection, std::string_view bytes) override {
    auto& session = static_cast<ForwardSession&>(*connection.session);
    if (!session.speaks_json) session.speaks_json = !security && (bytes[0] == '[' || bytes[0] == '{');
    const bool json = *session.speaks_json;
    if (json && is_space(bytes[0])) return 1;
    if (json && bytes[0] != '[') throw BadMessage("a message is not a JSON array");

    if (!session.challenge && session.messages == 0 && !session.has_said_hello && bytes.starts_with(forward::kHello)) {
      session.has_said_hello = true;
      connection.send(forward::encode_hello_reply(clock->now()));
      return forward::kHello.size();
    }

    const Result<size_t> size = json ? session.json.scan(bytes) : session.msgpack.scan(bytes);
    if (!size) throw BadMessage(size.reason());
    check_size(*size > 0 ? *size : std::max<uint64_t>(bytes.size(), session.msgpack.least_size()), session);
    if (*size == 0) return 0;

    const std::string_view message = bytes.substr(0, *size);
    if (session.challenge) {
      admit(connection, session, message);
    } else if (json) {
      take(connection, session, to_msgpack(message));
    } else if (message != forward::kKeepAlive) {
      take(connection, session, message);
    }
    return *size;
  }

  /// fluentd's heartbeat is a connection without a message.
  void note_end(Connection& connection) override {
    const auto& session = static_cast<const ForwardSession&>(*connection.session);
    if (session.is_admitted() && session.messages == 0 && !session.has_said_hello)
      senders_->note_heartbeat(*reporter, session.sender);
  }

 private:
  void check_size(uint64_t size, const ForwardSession& session) const {
    if (session.challenge && size > forward::kLargestGreeting) throw BadMessage(forward::kNoPing.reason);
    const uint64_t limit = std::min(chunk_size_limit.bytes, *session.speaks_json ? kLargestJsonMessage : UINT64_MAX);
    if (!session.challenge && size > limit) {
      throw BadMessage(fmt::format("a message is larger than the limit of {}", describe_size(limit)), kMessageTooLarge);
    }
  }

  void admit(Connection& connection, ForwardSession& session, std::string_view message) const {
    const Result<forward::Ping> ping = forward::Ping::decode(message);
    if (!ping) throw BadMessage(ping.reason());
    const forward::Pong pong = security->judge(*session.challenge, *ping, connection.peer());
    connection.send(pong.encode());
    if (pong.admitted && !ping->hostname.empty()) session.sender = bounded_name(ping->hostname);
    if (pong.admitted) return session.challenge.reset();
    reporter->count_event("client_refused", 1, [&] {
      return fmt::format("refusing {} at {}: {}", printable(ping->hostname), connection.peer().to_string(),
                         pong.reason);
    });
    connection.close();
  }

  std::string to_msgpack(std::string_view json) {
    Arena arena;
    const Result<Value> value = json_reader_.read(json, arena);
    if (!value) throw BadMessage(value.reason());
    count_json_repairs(*reporter, json_reader_.take_repairs());
    std::string packed;
    append_msgpack(packed, *value);
    return packed;
  }

  void take(Connection& connection, ForwardSession& session, std::string_view bytes) {
    const Instant now = clock->now();
    const Result<forward::Message> read = reader_.read(bytes, chunk_size_limit.bytes, now);
    if (!read) throw BadMessage(read.reason(), forward::is_too_large(read.failure()) ? kMessageTooLarge : kBadMessage);
    const forward::Message& message = *read;
    const Address& peer = connection.peer();
    const std::string_view final_tag = tag_for(message.tag);
    if (message.invalid_entries > 0 && !skip_invalid_event) {
      throw BadMessage(fmt::format("an entry with the tag {} is invalid: {}; skip_invalid_event would take the others",
                                   printable(message.tag), message.first_fault));
    }
    reporter->count_dropped("invalid_event", message.invalid_entries, [&] {
      return fmt::format("skipping an entry from {} with the tag {}: {}", peer.to_string(), printable(message.tag),
                         message.first_fault);
    });
    if (chunk_size_warn_limit && bytes.size() > chunk_size_warn_limit->bytes) {
      reporter->count_event("large_message", 1, [&] {
        return fmt::format("a message from {} takes {}, which is above chunk_size_warn_limit", peer.to_string(),
                           describe_size(bytes.size()));
      });
    }

    ++session.messages;
    const std::span<const Field> from = origin.fields_for(peer);
    std::optional<SenderReport> report = report_in(message, peer);
    const bool is_from_lagline = report.has_value();
    if (is_from_lagline) {
      take_from_lagline(final_tag, from, std::move(*report));
    } else {
      take_from_other(final_tag, from, session, message, now);
    }
    if (message.chunk_id) {
      batcher.after_commit([promise = connection.promise(), id = std::string(*message.chunk_id),
                            json = *session.speaks_json, own_clock = is_from_lagline ? clock : nullptr] {
        promise.keep(
            forward::encode_ack(id, json, own_clock != nullptr ? std::optional(own_clock->now()) : std::nullopt));
      });
    }
    if (deny_keepalive) connection.close();
  }

  /// A report that cannot be read costs no record.
  std::optional<SenderReport> report_in(const forward::Message& message, const Address& peer) const try {
    return message.report ? std::optional(SenderReport::decode(*message.report)) : std::nullopt;
  } catch (const Error&) {
    reporter->count_event("bad_report", 1, [&] {
      return fmt::format("the option lagline from {} cannot be read, so it counts as another kind of sender",
                         peer.to_string());
    });
    return std::nullopt;
  }

  void take_from_lagline(std::string_view final_tag, std::span<const Field> from, SenderReport report) {
    const std::string name = report.name;
    const uint64_t sender = Subject::id_of(Subject::Kind::Sender, name);
    HistoryPoint longest;
    RunReader runs = senders_->note_report(*reporter, std::move(report));
    for (auto entries = reader_.next_entries(); !entries.empty(); entries = reader_.next_entries()) {
      while (!entries.empty()) {
        const SenderReport::Run run = runs.take(entries.size());
        batcher.add_entries(final_tag, entries.first(run.records),
                            {from, run.trail.from(sender), run.time_is_estimated});
        longest.merge(longest_delays(run, entries.first(run.records)));
        entries = entries.subspan(run.records);
      }
    }
    senders_->note_delays(name, longest);
  }

  static HistoryPoint longest_delays(const SenderReport::Run& run, std::span<const forward::Entry> entries) {
    const int64_t read_ms = epoch_millis(run.trail.first_read());
    const int64_t to_received_ms = epoch_millis(run.trail.last_read()) - read_ms;
    if (run.time_is_estimated) return {.total_ms = to_received_ms, .hops_ms = {std::nullopt, to_received_ms}};
    const int64_t to_read_ms =
        read_ms - run.trail.local_millis(std::ranges::min(entries, {}, &forward::Entry::time).time);
    return {.total_ms = to_read_ms + to_received_ms, .hops_ms = {to_read_ms, to_received_ms}};
  }

  void take_from_other(std::string_view final_tag, std::span<const Field> from, ForwardSession& session,
                       const forward::Message& message, Instant now) {
    const Trail trail = Trail(now).from(Subject::id_of(Subject::Kind::Sender, session.sender));
    Lateness lateness;
    for (auto entries = reader_.next_entries(); !entries.empty(); entries = reader_.next_entries()) {
      for (const forward::Entry& entry : entries) lateness.add(entry.time, now, late_after_);
      batcher.add_entries(final_tag, entries, {from, trail, message.lacks_times});
    }
    // Logger libraries send each record in a message of its own, and shippers do not.
    if (message.is_one_record && session.messages == kFewestMessagesOfALogger)
      session.lifetime = std::make_shared<bool>();
    senders_->note_message(*reporter, session.sender, lateness, session.lifetime);
  }

  std::string_view tag_for(std::string_view sent) {
    std::string_view chosen = tag ? *tag : sent;
    if (add_tag_prefix) chosen = prefixed_tag_.assign(*add_tag_prefix).append(".").append(chosen);
    if (const auto fault = fault_in_tag(chosen)) throw BadMessage(*fault);
    return chosen;
  }

  SenderTable* senders_ = nullptr;
  Duration late_after_{};
  forward::MessageReader reader_;
  JsonReader json_reader_{JsonReader::Faults::Repaired};
  std::string prefixed_tag_;
};

const Register<Forward> registered{"forward"};

}  // namespace
}  // namespace lagline::network
