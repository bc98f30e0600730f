// What all the listening sources share: replies after the commit, limits, reloads and stops.

#include <deque>
#include <random>

#include "formats/forward_message.h"
#include "tests/plugins/input/network_rig.h"
#include "tests/support/memory_disk.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

TEST_CASE("acknowledgements and replies wait for the commit") {
  for (const bool is_http : {false, true}) {
    MemoryDisk disk;
    NetworkRig rig;
    rig.disk = &disk;
    rig.listen(is_http ? "http" : "forward", "", R"(
      <stream s>
      </stream>
      <match **>
        @type stream
        stream s
      </match>
    )");
    Sender sender(rig);
    disk.changes_until_failure = 0;
    CHECK(sender.ask(is_http ? post("/t", kAsJson, "{}") : large_message(1)).empty());
    rig.wait(20);
    CHECK(sender.heard().empty());
    disk.changes_until_failure = INT64_MAX;
    rig.settle();
    CHECK(sender.heard().starts_with(is_http ? "HTTP/1.1 200 OK" : kAck));
  }
}

TEST_CASE("any split of a byte stream gives the same records") {
  struct Protocol {
    std::string type, options, bytes;
  };
  const std::string as_lines = "Content-Type: application/x-ndjson\r\n";
  const std::vector<Protocol> protocols{
      {"forward", "",
       msgpack_of(R"(["t",1,{"k":"\"]"}])") + forward::encode_packed("t", msgpack_of(R"([1,{"k":300}])"), {})},
      {"forward", "", R"(["t",1,{"k":"\"]"}] ["t",[[1,{"k":300}]]])"},
      {"tcp", "delimiter <|>\nmessage_length_limit 12\n"s.append(kJsonParser),
       R"({"k":"\"]"}<|>{"too":"long to be taken<|"}<|>{"k":300}<|>)"},
      {"syslog", R"(
        <transport tcp>
        </transport>
        frame_type octet_count
      )"s.append(kJsonParser),
       R"(14 <1>{"k":"\"]"}12 <1>{"k":300})"},
      {"http", "",
       post("/t", as_lines, R"({"k":"\"]"})") + "POST /t HTTP/1.1\r\nTransfer-Encoding: chunked\r\n" + as_lines +
           "\r\n4\r\n{\"k\"\r\n5\r\n:300}\r\n0\r\n\r\n"}};
  const Lines expected{R"({"k":"\"]"})", R"({"k":300})"};
  std::mt19937 random(1);
  for (const Protocol& protocol : protocols) {
    NetworkRig rig;
    rig.listen(protocol.type, protocol.options);
    Sender sender(rig);
    const std::string_view bytes = protocol.bytes;
    for (size_t first_cut = 0; first_cut < bytes.size(); ++first_cut) {
      for (size_t at = 0, size = first_cut; at < bytes.size(); at += size, size = 1 + random() % 40) {
        sender.ask(bytes.substr(at, size));
      }
      REQUIRE_MESSAGE(rig.take_records() == expected, protocol.type, " ", first_cut);
    }
  }
}

TEST_CASE_FIXTURE(NetworkRig, "half-received messages share one bound, and all get through") {
  constexpr size_t kSenders = 40;
  constexpr size_t kSize = 600'000;
  listen("forward", "", kLittleMemory);
  const std::string message = large_message(kSize);
  std::deque<Sender> senders;
  while (senders.size() < kSenders) senders.emplace_back(*this);
  std::vector<size_t> sent(kSenders);
  double most_held = 0;
  for (int round = 0; round < 5000 && metric({"records_in_total", "forward"}) < kSenders; ++round) {
    for (size_t i = 0; i < kSenders; ++i)
      sent[i] += senders[i].offer(std::string_view(message).substr(sent[i], 50'000));
    settle();
    most_held = std::max(most_held, metric({"lagline_unfinished_message_bytes"}));
  }
  for (Sender& sender : senders) CHECK(sender.heard() == kAck);
  CHECK(most_held > 512 << 10);
  CHECK(most_held < (768 << 10) + kSenders * (16 << 10) + kSize);
  CHECK(metric({"lagline_unfinished_message_bytes"}) == 0);
}

TEST_CASE_FIXTURE(NetworkRig, "a sender that stalls in its turn is closed, and small messages pass meanwhile") {
  listen("forward", "", kLittleMemory);
  const std::string message = large_message(700'000);
  Sender stalling(*this);
  stalling.send(message.substr(0, 530'000));
  stalling.send(message.substr(530'000, 10'000));
  Sender waiting(*this);
  CHECK(waiting.ask(large_message(40'000)).empty());
  CHECK(Sender(*this).ask(large_message(100)) == kAck);
  wait(11);
  CHECK(stalling.heard() == "<closed>");
  CHECK(waiting.heard() == kAck);
  CHECK(holds(take_log(), "it stalled while others waited for its memory"));
}

TEST_CASE_FIXTURE(NetworkRig, "connections beyond max_connections wait") {
  listen("forward", "max_connections 1");
  Sender first(*this);
  Sender second(*this);
  CHECK(second.ask(large_message(1)).empty());
  first.finish();
  CHECK(second.heard() == kAck);
}

TEST_CASE_FIXTURE(NetworkRig, "a reload keeps connections and their half messages, unless security changes") {
  listen("forward");
  Sender sender(*this);
  const std::string message = large_message(1);
  sender.offer(message + message.substr(0, 7));
  reload(listening_config("forward", "add_tag_prefix new"));
  CHECK(sender.ask(message.substr(7)) == kAck + kAck);
  CHECK(take_events() == Lines{R"(1970-01-01T00:00:01.000Z t {"n":0,"pad":"x"})",
                               R"(1970-01-01T00:00:01.000Z new.t {"n":0,"pad":"x"})"});
  reload(listening_config("forward", R"(
    <security>
      self_hostname s
      shared_key k
    </security>
  )"));
  CHECK(sender.heard() == "<closed>");
}

TEST_CASE_FIXTURE(NetworkRig, "a reload may give a port to another plugin or another address") {
  listen("forward");
  const auto on_port = [&](std::string_view type, std::string_view bind) {
    return listening_config(
        type, fmt::format("port {}\nbind {}\n{}", address.port(), bind, type == "tcp" ? kNoneParser : ""));
  };
  stop();
  start(on_port("forward", "127.0.0.1"));
  Sender old(*this);
  reload(on_port("tcp", "127.0.0.1"));
  CHECK(old.heard() == "<closed>");
  Sender(*this).send("line\n");
  CHECK(take_records().size() == 1);
  reload(on_port("http", "::ffff:127.0.0.1"));
  CHECK(Sender(*this).ask(post("/t", kAsJson, "{}")).starts_with("HTTP/1.1 200"));
}

TEST_CASE_FIXTURE(NetworkRig, "a stop takes in what has arrived, and acknowledges it") {
  listen("forward");
  Sender sender(*this);
  sender.offer(large_message(1) + large_message(1) + "\x93");
  stop();
  CHECK(take_records().size() == 2);
  CHECK(sender.heard() == kAck + kAck + "<closed>");
  CHECK(holds(take_log(), "lagline is stopping"));
}

TEST_CASE_FIXTURE(NetworkRig, "settings that would be unsafe to ignore are errors") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"<transport tls>\n</transport>", "needs cert_path"},
      {R"(
        <transport>
          cert_path x
        </transport>
      )",
       "need <transport tls>"},
      {R"(
        <transport tls>
          cert_path $DIR/none
        </transport>
      )",
       "cannot load the certificate none: No such file"},
      {R"(
      <transport tls>
        insecure true
        client_cert_auth true
      </transport>
    )",
       "needs ca_path"},
      {"<transport udp>\n</transport>", "listens on tcp or tls"},
      {R"(
      <security>
        self_hostname s
        shared_key k
        <client>
          network 10.0.0.0/33
        </client>
      </security>
    )",
       "0 to 32"}};
  for (const auto& each : cases) {
    const std::string errors = errors_in(listening_config("forward", each.first));
    CHECK_MESSAGE(holds(errors, each.second), errors);
  }
}

}  // namespace
}  // namespace lagline::test
