#include <algorithm>

#include "plugins/input/network/text_source.h"

namespace lagline::network {
namespace {

struct Security {
  std::vector<ClientAddress> clients;

  static void describe(Schema<Security>& s) {
    s.section("client", &Security::clients).required().help("Who may connect.");
  }
};

struct Tcp final : TextSource {
  std::optional<Security> security;

  static void describe(Schema<Tcp>& s) {
    s.summary("Receives delimited messages over TCP or TLS.");
    s.option<std::string>("tag", &Tcp::tag).required().help("Tag of the records.");
    describe_address(s, "5170");
    s.option<std::string>("delimiter", &Tcp::delimiter).help("What ends a message. By default LF or CRLF.");
    s.option<ByteSize>("message_length_limit", &Tcp::message_length_limit)
        .defaults_to("8m")
        .at_least("1")
        .help("A longer message is skipped, and counted.");
    s.include<Origin>(&Tcp::origin);
    describe_connections(s);
    s.section("parse", static_cast<std::unique_ptr<Parser> Tcp::*>(&Tcp::parser)).required().help("Reads a message.");
    s.section("extract", static_cast<std::optional<Extract> Tcp::*>(&Tcp::extract))
        .help("Takes the tag or the time from a field.");
    s.section("security", &Tcp::security).help("Lets in only the listed clients.");
  }

  void configure(const Setup& setup) {
    if (delimiter.empty()) fail_at(setup.where("delimiter"), "delimiter cannot be empty");
    configure_listener(setup, Sockets::Tcp);
  }

  void start(Emitter& emitter) override {
    if (security) std::ranges::for_each(security->clients, &ClientAddress::resolve);
    TextSource::start(emitter);
  }

  void greet(Connection& connection) override {
    const auto covers = [&](const ClientAddress& client) { return client.covers(connection.peer()); };
    if (!security || std::ranges::any_of(security->clients, covers)) return TextSource::greet(connection);
    reporter->count_event("client_refused", 1, [&] {
      return fmt::format("refusing {}: no <client> has its address", connection.peer().to_string());
    });
    connection.close();
  }
};

const Register<Tcp> registered{"tcp"};

}  // namespace
}  // namespace lagline::network
