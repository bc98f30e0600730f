#include "plugins/parser/syslog.h"

#include "formats/syslog/priority.h"
#include "formats/text.h"
#include "plugins/input/network/text_source.h"
#include "plugins/parser/parse_options.h"

namespace lagline::network {
namespace {

// What RFC 3164 gives a message that has no priority.
constexpr SyslogPriority kUserNotice{13};

struct Syslog final : TextSource {
  enum class Framing { Traditional, OctetCount };

  Framing frame_type = Framing::Traditional;
  std::optional<Transport::Kind> protocol_type;
  std::optional<std::string> severity_key;
  std::optional<std::string> facility_key;
  bool emit_unmatched_lines = false;
  bool include_source_host = false;

  static void describe(Schema<Syslog>& s) {
    s.summary("Receives syslog messages over UDP, or over TCP or TLS if `<transport>` says so.");
    s.option<std::string>("tag", &Syslog::tag).required().help("Records are tagged TAG.facility.severity.");
    describe_address(s, "5140");
    s.option("protocol_type", &Syslog::protocol_type)
        .one_of({"tcp", "tls", "udp"})
        .help("The old spelling of the argument of `<transport>`.");
    s.option("frame_type", &Syslog::frame_type)
        .one_of({"traditional", "octet_count"})
        .defaults_to("traditional")
        .help("Over TCP: a message ends in the delimiter, or follows its length and a blank.");
    s.option<std::string>("delimiter", &Syslog::delimiter).help("What ends a message over TCP. By default LF or CRLF.");
    s.option<ByteSize>("message_length_limit", &Syslog::message_length_limit)
        .defaults_to("1m")
        .at_least("1")
        .help("A longer datagram is cut, and a longer message over TCP is dropped. Both are counted.");
    s.option("severity_key", &Syslog::severity_key).alias("priority_key").help("Field for the severity, such as err.");
    s.option("facility_key", &Syslog::facility_key).help("Field for the facility, such as local0.");
    s.option("emit_unmatched_lines", &Syslog::emit_unmatched_lines)
        .defaults_to("false")
        .help("Emit a message that has no priority, or does not parse, as `unmatched_line`, tagged TAG.unmatched.");
    s.include<Origin>(&Syslog::origin);
    s.option("include_source_host", &Syslog::include_source_host)
        .defaults_to("false")
        .help("The old way to keep the sender's address: in `source_host`, or the field that source_host_key names.");
    describe_datagrams(s);
    describe_connections(s);
    s.section("parse", static_cast<std::unique_ptr<Parser> Syslog::*>(&Syslog::parser))
        .defaults_to("syslog")
        .help("Reads what follows the priority.");
    s.refuse("security", "use client_cert_auth in `<transport tls>`, or a firewall");
  }

  void configure(const Setup& setup) {
    const Transport::Kind kind = transport.kind().value_or(protocol_type.value_or(Transport::Kind::Udp));
    if (kind == Transport::Kind::Tls && !transport.tls()) {
      fail_at(setup.where("protocol_type"), "TLS needs a <transport tls> section");
    }
    if (delimiter.empty()) fail_at(setup.where("delimiter"), "delimiter cannot be empty");
    if (auto* syslog = dynamic_cast<SyslogParserBase*>(parser.get())) syslog->all_lines_are_messages = true;
    if (include_source_host) origin.include_source_host(setup.section());
    configure_listener(setup, kind == Transport::Kind::Udp ? Sockets::Udp : Sockets::Tcp);
    for (int code = 0; code <= SyslogPriority::kHighest; ++code) {
      const SyslogPriority priority{code};
      tags_.push_back(fmt::format("{}.{}.{}", tag, priority.facility(), priority.severity()));
    }
  }

  [[nodiscard]] std::vector<std::string> tags() const override {
    std::vector<std::string> all = tags_;
    all.push_back(tag + ".unmatched");
    return all;
  }

  void receive_datagram(const UdpSocket& /*socket*/, const UdpSocket::Datagram& datagram) override {
    take(within_limit(datagram.bytes, datagram.sender), datagram.sender);
  }

  size_t receive(Connection& connection, std::string_view bytes) override {
    if (frame_type == Framing::Traditional) return TextSource::receive(connection, bytes);
    if (is_space(bytes[0])) return 1;
    size_t digits = 0;
    uint64_t size = 0;
    for (; digits < bytes.size() && is_digit(bytes[digits]) && bytes[0] != '0'; ++digits) {
      size = 10 * size + (bytes[digits] - '0');
      if (size > message_length_limit.bytes) {
        throw BadMessage("a message is longer than message_length_limit", kMessageTooLarge);
      }
    }
    if (digits == bytes.size()) return 0;
    if (bytes[digits] != ' ') {
      throw BadMessage(fmt::format("frame_type is octet_count, but no length starts {}", printable(bytes, 40)));
    }
    if (bytes.size() - digits - 1 < size) return 0;
    take(bytes.substr(digits + 1, size), connection.peer());
    return digits + 1 + size;
  }

  bool receive_last(Connection& connection, std::string_view rest) override {
    return frame_type == Framing::Traditional && TextSource::receive_last(connection, rest);
  }

 private:
  void take(std::string_view message, const Address& peer) override {
    while (message.ends_with('\n') || message.ends_with('\r') || message.ends_with('\0')) message.remove_suffix(1);
    if (message.empty()) return;
    std::string_view text = message;
    const std::optional<SyslogPriority> written = take_syslog_priority(text);
    if (!written && emit_unmatched_lines) {
      return unmatched(message, peer, {kUnmatchedLine, "it does not start with a priority such as <13>"});
    }
    const SyslogPriority priority = written.value_or(kUserNotice);

    Batch& batch = batcher.batch_for(tags_[priority.code]);
    const size_t first = batch.records.size();
    const std::optional<Fault> fault = parse(text, batch, peer);
    for (Record& record : std::span(batch.records).subspan(first)) {
      if (severity_key) record.set(*severity_key, Value::text(priority.severity()));
      if (facility_key) record.set(*facility_key, Value::text(priority.facility()));
    }
    if (fault) unmatched(message, peer, *fault);
  }

  void unmatched(std::string_view message, const Address& peer, const Fault& fault) {
    if (!emit_unmatched_lines) return reject(message, peer, fault);
    reporter->count_event(fault.reason, 1, [&] { return fault.explain(message, peer); });
    Record& record = batcher.batch_for(tag + ".unmatched").add(clock->now());
    record.set_text("unmatched_line", message);
    origin.stamp({&record, 1}, peer);
  }

  std::vector<std::string> tags_;  // by priority
};

const Register<Syslog> registered{"syslog"};

}  // namespace
}  // namespace lagline::network
