// For the tests of the listening sources, over real loopback sockets, on the test's thread and clock.
#pragma once

#include <fmt/core.h>
#include <sys/socket.h>

#include <string>

#include "formats/msgpack.h"
#include "formats/text.h"
#include "pipeline/net/socket.h"
#include "tests/support/rig.h"

namespace lagline::test {

constexpr std::string_view kCapture = R"(
  <match **>
    @type capture
  </match>
)";
constexpr std::string_view kNoneParser = R"(
  tag t
  <parse>
    @type none
  </parse>
)";
constexpr std::string_view kJsonParser = R"(
  tag t
  <parse>
    @type json
  </parse>
)";

inline std::string listening_config(std::string_view type, std::string_view options = "",
                                    std::string_view rest = kCapture) {
  return fmt::format(R"(
    <source>
      @type {}
      bind 127.0.0.1
      port 0
      {}
    </source>
    {}
  )",
                     type, options, rest);
}

inline std::string msgpack_of(std::string_view json) {
  Arena arena;
  std::string bytes;
  append_msgpack(bytes, parse_json(json, arena));
  return bytes;
}

inline bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

struct NetworkRig : Rig {
  void listen(std::string_view type, std::string_view options = "", std::string_view rest = kCapture) {
    start(listening_config(type, options, rest));
    note_address();
  }

  void note_address() {
    const std::string log = take_log();
    const size_t start = log.find("127.0.0.1:") + 10;
    const auto port = parse_integer(log.substr(start, log.find('\n', start) - start));
    address = Address::resolve("127.0.0.1", static_cast<uint16_t>(port.value())).front();
  }

  void wait(int seconds) {
    while (seconds-- > 0) pass(std::chrono::seconds(1));
  }

  double dropped(const std::string& reason) { return metric({"dropped_total", '"' + reason + '"'}); }

  Address address;
};

/// A client that lets the rig work between its steps.
class Sender {
 public:
  explicit Sender(NetworkRig& rig, int type = SOCK_STREAM) : rig_(rig), socket_(connect(rig.address, type)) {}

  /// Returns how much the system took.
  size_t offer(std::string_view bytes) { return socket_.write(bytes).bytes; }

  void send(std::string_view bytes) {
    for (Socket::Transfer sent; sent.end == Socket::End::None && !bytes.empty(); rig_.settle()) {
      sent = socket_.write(bytes);
      bytes.remove_prefix(sent.bytes);
    }
  }

  void finish() {
    socket_.finish_writing();
    rig_.settle();
  }

  /// What has come back, with "<closed>" after it if nothing more will.
  std::string heard() {
    std::string bytes;
    for (std::string room(Socket::kSmallestRead, 0);;) {
      const Socket::Transfer got = socket_.read(room);
      bytes.append(room, 0, got.bytes);
      if (got.bytes == 0) return got.end == Socket::End::None ? bytes : bytes + "<closed>";
    }
  }

  std::string ask(std::string_view bytes) {
    send(bytes);
    return heard();
  }

 private:
  static Descriptor connect(const Address& address, int type) {
    Descriptor socket(::socket(AF_INET, type | SOCK_NONBLOCK, 0));
    REQUIRE((::connect(socket.get(), address.data(), address.size()) == 0 || errno == EINPROGRESS));
    return socket;
  }

  NetworkRig& rig_;
  Socket socket_;
};

inline std::string large_message(size_t size, int number = 0) {
  return msgpack_of(fmt::format(R"(["t",1,{{"n":{},"pad":"{}"}},{{"chunk":"c"}}])", number, std::string(size, 'x')));
}

inline std::string post(std::string_view target, std::string_view headers, std::string_view body) {
  return fmt::format("POST {} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", target, headers, body.size(), body);
}

constexpr std::string_view kAsJson = "Content-Type: application/json; charset=utf-8\r\n";
constexpr std::string_view kLittleMemory = R"(
      <system>
        root_dir $DIR/state
        threads 0
        memory_limit 1m
      </system>
      <match **>
        @type null
      </match>
    )";
inline const std::string kAck = msgpack_of(R"({"ack":"c"})");

}  // namespace lagline::test
