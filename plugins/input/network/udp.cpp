#include "plugins/input/network/text_source.h"

namespace lagline::network {
namespace {

struct Udp final : TextSource {
  bool remove_newline = true;

  static void describe(Schema<Udp>& s) {
    s.summary("Receives a message in each UDP datagram.");
    s.option<std::string>("tag", &Udp::tag).required().help("Tag of the records.");
    describe_address(s, "5160");
    s.option<ByteSize>("message_length_limit", &Udp::message_length_limit)
        .alias("body_size_limit")
        .defaults_to("64k")
        .at_least("1")
        .help("A longer message is cut, and counted.");
    s.option("remove_newline", &Udp::remove_newline).defaults_to("true").help("Drop a final LF or CRLF.");
    describe_datagrams(s);
    s.include<Origin>(&Udp::origin);
    s.section("parse", static_cast<std::unique_ptr<Parser> Udp::*>(&Udp::parser)).required().help("Reads a message.");
    s.section("extract", static_cast<std::optional<Extract> Udp::*>(&Udp::extract))
        .help("Takes the tag or the time from a field.");
    s.refuse("security", "a datagram's sender is easy to forge; use a firewall, or the tcp source");
  }

  void configure(const Setup& setup) { configure_listener(setup, Sockets::Udp); }

  void receive_datagram(const UdpSocket& /*socket*/, const UdpSocket::Datagram& datagram) override {
    std::string_view message = datagram.bytes;
    if (remove_newline && message.ends_with('\n')) message.remove_suffix(message.ends_with("\r\n") ? 2 : 1);
    if (!message.empty()) take(within_limit(message, datagram.sender), datagram.sender);
  }
};

const Register<Udp> registered{"udp"};

}  // namespace
}  // namespace lagline::network
