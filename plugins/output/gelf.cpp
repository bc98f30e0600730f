#include <unordered_map>

#include "formats/gzip.h"
#include "formats/text.h"
#include "formats/time/digits.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/net/client.h"
#include "pipeline/ruby/this_machine.h"
#include "plugins/shared/inject.h"
#include "plugins/shared/json_text.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

/// Syslog's number for a level's number or name.
std::optional<int64_t> syslog_level_of(const Value& value) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, int64_t>>({{"emergency", 0},
                                                                               {"panic", 0},
                                                                               {"alert", 1},
                                                                               {"critical", 2},
                                                                               {"fatal", 2},
                                                                               {"error", 3},
                                                                               {"warning", 4},
                                                                               {"notice", 5},
                                                                               {"informational", 6},
                                                                               {"debug", 7},
                                                                               {"trace", 7}});
  const std::string text = ascii_lower(to_text(value));
  if (text.size() == 1 && text[0] >= '0' && text[0] <= '7') return text[0] - '0';
  if (text == "e") return 3;
  for (const auto& [name, level] : kNames) {
    if (!text.empty() && name.starts_with(text)) return level;
  }
  return std::nullopt;
}

/// GELF has only text and numbers.
Value as_gelf_value(const Value& value, Arena& arena) {
  return value.is_bool() || value.is_array() || value.is_object() ? Value::text(arena.copy(to_json(value))) : value;
}

Value as_gelf_text(const Value& value, Arena& arena) {
  return value.is_text() ? value : Value::text(arena.copy(to_json(value)));
}

/// The name of an additional field, in the arena.
std::string_view as_gelf_name(std::string_view key, Arena& arena) {
  std::string name = key.starts_with('_') ? "" : "_";
  for (const char c : key) name += is_word_char(c) || c == '.' || c == '-' ? c : '_';
  // The server keeps this name for itself.
  if (name == "_id") name += '_';
  return arena.copy(name);
}

/// Appends `fields`. One whose name is in `taken`, or is that of an earlier one, gets _2, _3 and so on after it.
void append_with_distinct_names(Record& message, std::span<const Field> fields, std::span<const Field> taken) {
  if (fields.empty()) return;
  std::unordered_map<std::string_view, size_t> last_suffixes;
  for (const Field& field : taken) last_suffixes.emplace(field.key, 1);
  for (const Field& field : fields) {
    std::string_view name = field.key;
    while (!last_suffixes.emplace(name, 1).second) {
      name = message.arena().copy(fmt::format("{}_{}", field.key, ++last_suffixes[field.key]));
    }
    message.append(name, field.value);
  }
}

struct Gelf final : BufferedOutput {
  enum class Transport { Udp, Tcp };

  std::string host;
  int64_t port = 0;
  Transport protocol = Transport::Udp;
  std::string network;
  bool tls = false;
  StringPairs tls_options;
  bool use_record_host = false;
  bool add_msec_time = false;
  Inject inject;

  static void describe(Schema<Gelf>& s) {
    s.summary("Sends records to Graylog, or another server that takes GELF, which acknowledges nothing.");
    s.from_fluentd();
    s.option("host", &Gelf::host).required().help("The server.");
    s.option("port", &Gelf::port).defaults_to("12201").at_least("1").at_most("65535").help("Its port.");
    s.option("protocol", &Gelf::protocol).one_of({"udp", "tcp"}).defaults_to("udp").help("UDP can lose records.");
    s.option("udp_transport_type", &Gelf::network)
        .one_of({"WAN", "LAN"})
        .defaults_to("WAN")
        .help("Datagrams hold 1,420 or 8,154 bytes of a message.");
    s.option("tls", &Gelf::tls).defaults_to("false").help("Use TLS. It needs protocol tcp.");
    s.option("tls_options", &Gelf::tls_options).help("The files ca, cert and key, and no_verify.");
    s.option("use_record_host", &Gelf::use_record_host)
        .defaults_to("false")
        .help("The field host names the message's source, in place of this machine's name.");
    s.option("add_msec_time", &Gelf::add_msec_time)
        .defaults_to("false")
        .help("The field msec holds the event time's milliseconds.");
    s.section("inject", &Gelf::inject).help("Fields to add.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    if (tls && protocol != Transport::Tcp) fail_at(setup.where("tls"), "tls needs protocol tcp");
    if (tls) located_at(setup.where("tls_options"), [&] { configure_tls(setup); });
    configure_buffer(setup, fmt::format("{}:{}", host, port), {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void send(Chunk& chunk) override {
    const Timeout timeout{std::chrono::seconds(60), [&] { return chunk.is_cancelled(); }};
    try {
      const std::vector<Address> addresses = Address::resolve(host, static_cast<uint16_t>(port));
      // A name may have an address at which nothing listens, as localhost often has.
      for (size_t failures = 0;; ++working_address_) {
        try {
          const Address& address = addresses[working_address_ % addresses.size()];
          return protocol == Transport::Tcp ? send_stream(chunk, address, timeout)
                                            : send_datagrams(chunk, address, timeout);
        } catch (const Error&) {
          if (++failures == addresses.size() || chunk.is_cancelled()) throw;
        }
      }
    } catch (const Error& error) {
      fail("cannot send to {}:{}: {}", printable(host), port, error.cause());
    }
  }

  /// As they go over TCP, each with a zero byte after it.
  void encode(Batch& batch, std::string& out) const override {
    inject.apply(batch);
    for (const Record& record : batch.records) {
      append_json(out, message_of(record, batch.tag).object(), *reporter_);
      out += '\0';
    }
  }

 private:
  void configure_tls(const Setup& setup) {
    TlsSettings settings{.role = TlsSettings::Role::Client, .verify_peer = true};
    for (const auto& [name, value] : tls_options) {
      if (value.empty()) continue;
      if (name == "ca") {
        settings.authority_paths = {value};
      } else if (name == "cert") {
        settings.certificate_path = value;
      } else if (name == "key") {
        settings.key_path = value;
      } else if (name == "no_verify") {
        settings.verify_peer = !OptionType<bool>::parse({.value = value});
      } else {
        setup.warn(setup.where("tls_options"), fmt::format("tls_options: {} has no effect", printable(name)));
      }
    }
    checks_name_ = settings.verify_peer;
    tls_context_.emplace(settings);
  }

  void send_stream(Chunk& chunk, const Address& address, const Timeout& timeout) const {
    TcpClient client(address, timeout);
    if (tls_context_) client.start_tls(*tls_context_, host, checks_name_, timeout);
    for_each_encoded(chunk, [&](std::string_view messages) { client.send(messages, timeout); });
    client.finish_confirmed({std::chrono::seconds(10), timeout.cancelled});
  }

  void send_datagrams(Chunk& chunk, const Address& address, const Timeout& timeout) const {
    constexpr size_t kMostParts = 128;
    const size_t part_size = network == "LAN" ? 8154 : 1420;
    UdpClient client(address, timeout);
    uint64_t place = 0;
    std::string messages;
    std::string compressed;
    std::string datagram;
    chunk.for_each_batch([&](Batch& batch) {
      if (chunk.is_cancelled()) fail("lagline is stopping");
      messages.clear();
      encode(batch, messages);
      const std::vector<std::string_view> texts = split(messages, '\0');
      for (size_t i = 0; i < batch.records.size(); ++i, ++place) {
        std::string_view message = texts[i];
        if (message.size() > part_size) {
          compressed.clear();
          append_zlib(compressed, message);
          message = compressed;
        }
        const size_t parts = (message.size() + part_size - 1) / part_size;
        if (parts == 1) {
          client.send(message, timeout);
        } else if (parts > kMostParts) {
          chunk.mark_refused(place, fmt::format("it needs {} datagrams, and GELF allows {}", parts, kMostParts));
        } else {
          const auto id =
              std::bit_cast<std::array<char, 8>>(chunk.record_ids()[i].origin + chunk.record_ids()[i].serial);
          for (size_t part = 0; part < parts; ++part) {
            datagram.assign("\x1E\x0F")
                .append(id.data(), id.size())
                .append({static_cast<char>(part), static_cast<char>(parts)});
            client.send(datagram.append(message.substr(part * part_size, part_size)), timeout);
          }
        }
      }
    });
    client.check_for_refusal({std::chrono::milliseconds(20), timeout.cancelled});
  }

  [[nodiscard]] Record message_of(const Record& record, std::string_view tag) const {
    Arena& arena = record.arena();
    Record message(arena, {});
    message.append("version", Value::text("1.1"));
    message.append("host", Value::text(this_machine().name()));
    message.append("facility", Value::text("fluentd"));
    message.append("_tag", Value::text(tag));
    const Field* summary = summary_of(record);
    message.append("short_message",
                   summary != nullptr ? as_gelf_text(summary->value, arena) : Value::text("(no message)"));

    std::string text;
    append_integer(text, Moment::of(record.time).seconds);
    const std::string digits = add_msec_time ? to_text(member(record.object(), "msec")) : "";
    const bool has_own_fraction = !digits.empty() && std::ranges::all_of(digits, is_digit);
    text += '.';
    if (has_own_fraction) {
      text.append(3 - std::min<size_t>(3, digits.size()), '0').append(digits);
    } else {
      append_fraction(text, Moment::of(record.time).nanos, 3);
    }
    message.append("timestamp", Value::numeral(arena.copy(text)));

    const size_t default_count = message.fields().size();
    std::vector<Field> renamed;  // they come last, so that they take no other field's own name
    for (const Field& field : record.fields()) {
      const std::string_view key = field.key;
      if (field.value.is_null() || &field == summary || key == "short_message" || (has_own_fraction && key == "msec"))
        continue;
      const std::optional<int64_t> level = key == "level" ? syslog_level_of(field.value) : std::nullopt;
      if (level) {
        message.append(key, Value::integer(*level));
      } else if (key == "line") {
        message.append(key, as_gelf_value(field.value, arena));
      } else if (key == "full_message" || key == "facility" || key == "file" || (use_record_host && key == "host")) {
        message.append(key, as_gelf_text(field.value, arena));
      } else if (const std::string_view name = as_gelf_name(key, arena); name.substr(1) == key) {
        message.append(name, as_gelf_value(field.value, arena));
      } else {
        renamed.push_back({name, as_gelf_value(field.value, arena)});
      }
    }
    append_with_distinct_names(message, renamed, message.fields().subspan(default_count));
    // The record's own host, facility and tag replace the defaults.
    merge_repeated_keys(message);
    return message;
  }

  /// The field that becomes short_message. Graylog drops a message in which that is blank.
  static const Field* summary_of(const Record& record) {
    for (const std::string_view key : {"short_message", "message", "msg", "log", "record"}) {
      for (const Field& field : record.fields()) {
        const bool is_blank = field.value.is_null() || (field.value.is_text() && trim(field.value.as_text()).empty());
        if (field.has_key(key) && !is_blank) return &field;
      }
    }
    return nullptr;
  }

  Reporter* reporter_ = nullptr;
  std::optional<TlsContext> tls_context_;
  bool checks_name_ = true;
  std::atomic<size_t> working_address_ = 0;
};

const Register<Gelf> registered{"gelf"};

}  // namespace
}  // namespace lagline
