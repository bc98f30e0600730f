// The network plugins, over real loopback sockets, on the test's thread and clock.

#include <sys/socket.h>

#include <deque>
#include <random>

#include "formats/forward_message.h"
#include "formats/gzip.h"
#include "formats/text.h"
#include "pipeline/net/socket.h"
#include "plugins/output/forward/balancer.h"
#include "plugins/shared/forward_handshake.h"
#include "tests/support/memory_disk.h"
#include "tests/support/rig.h"

namespace lagline::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

constexpr std::string_view kCapture = "<match **>\n@type capture\n</match>\n";
constexpr std::string_view kNoneParser = "tag t\n<parse>\n@type none\n</parse>\n";
constexpr std::string_view kJsonParser = "tag t\n<parse>\n@type json\n</parse>\n";

std::string config(std::string_view type, std::string_view options = "", std::string_view rest = kCapture) {
  return fmt::format("<source>\n@type {}\nbind 127.0.0.1\nport 0\n{}\n</source>\n{}", type, options, rest);
}

std::string pack(std::string_view json) {
  Arena arena;
  std::string bytes;
  append_msgpack(bytes, parse_json(json, arena));
  return bytes;
}

bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

struct NetworkRig : Rig {
  void listen(std::string_view type, std::string_view options = "", std::string_view rest = kCapture) {
    start(config(type, options, rest));
    note_address();
  }

  void note_address() {
    const std::string log = take_log();
    const size_t start = log.find("127.0.0.1:") + 10;
    const auto port = parse_integer(log.substr(start, log.find('\n', start) - start));
    address = Address::resolve("127.0.0.1", static_cast<uint16_t>(port.value())).front();
  }

  void wait(int seconds) {
    while (seconds-- > 0) pass(1s);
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

std::string large_message(size_t size, int number = 0) {
  return pack(fmt::format(R"(["t",1,{{"n":{},"pad":"{}"}},{{"chunk":"c"}}])", number, std::string(size, 'x')));
}

std::string post(std::string_view target, std::string_view headers, std::string_view body) {
  return fmt::format("POST {} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", target, headers, body.size(), body);
}

constexpr std::string_view kAsJson = "Content-Type: application/json; charset=utf-8\r\n";
constexpr std::string_view kLittleMemory =
    "<system>\nroot_dir $DIR/state\nthreads 0\nmemory_limit 1m\n</system>\n<match **>\n@type null\n</match>";
const std::string kAck = "\x81\xa3"s + "ack\xa1" + "c";

TEST_CASE_FIXTURE(NetworkRig, "forward: every mode and every kind of time") {
  listen("forward");
  Sender sender(*this);
  const std::string entry = "\x92\xd7\x00\x65\xe6\x6f\x0b\x02\xb9\x01\x40\x81\xa1k\x01"s;
  const std::string with_metadata = "\x92\x92"s + entry.substr(1, 10) + "\x80\x81\xa1k\x02";
  std::string members;
  append_gzip(members, entry);
  append_gzip(members, with_metadata);

  sender.send(pack(R"(["m",9,{"k":1}])") + "\xc0" + pack(R"(["m",0,{"k":2},null])") + pack(R"(["m",1,null])"));
  sender.send(pack(R"(["f",[[1.25,{"k":1}],[[2,{"a":1}],{"k":2}]]])"));
  sender.send("\x93\xa3"s + "a.b\xdb\0\0\0\x0f"s + entry + pack(R"({"size":1,"compressed":"text"})"));
  CHECK(sender.heard().empty());
  CHECK(sender.ask(forward::encode_packed("z", members, {2, true, "id\n"})) == pack(R"({"ack":"id\n"})"));
  CHECK(take_events() == Lines{R"(1970-01-01T00:00:09.000Z m {"k":1})", R"(2021-01-01T00:00:00.000Z m {"k":2})",
                               R"(1970-01-01T00:00:01.250Z f {"k":1})", R"(1970-01-01T00:00:02.000Z f {"k":2})",
                               R"(2024-03-05T01:02:03.045Z a.b {"k":1})", R"(2024-03-05T01:02:03.045Z z {"k":1})",
                               R"(2024-03-05T01:02:03.045Z z {"k":2})"});
  CHECK(Sender(*this, SOCK_DGRAM).ask(forward::kHeartbeat) == forward::kHeartbeat);
}

TEST_CASE_FIXTURE(NetworkRig, "forward: tag options, the sender's address and deny_keepalive") {
  listen("forward", "tag new\nadd_tag_prefix in\nsource_address_key from\ndeny_keepalive true");
  CHECK(Sender(*this).ask(R"(["old",1,{},{"chunk":"c"}])") == R"({"ack":"c"}<closed>)");
  CHECK(take_events() == Lines{R"(1970-01-01T00:00:01.000Z in.new {"from":"127.0.0.1"})"});
}

TEST_CASE_FIXTURE(NetworkRig, "forward: a bad message ends only its own connection, and none of it is taken") {
  listen("forward", "chunk_size_limit 10k");
  Sender bystander(*this);
  const std::string good = large_message(10);
  bystander.send(good.substr(0, 9));
  std::string bomb;
  append_gzip(bomb, std::string(1 << 20, '\xc0'));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\xc1", "not MessagePack"},
      {"GET / HTTP/1.1\r\n", "not of the form [tag, time, record]"},
      {pack(R"(["",1,{}])"), "the tag is empty"},
      {pack(R"(["t",[[1,{}],[1,"text"]]])"), "its record is not a map"},
      {pack(R"(["t",[[1,{}],[1700000000000,{}]]])"), "its time is neither"},
      {pack(R"(["t","",{"compressed":"zstd"}])"), "neither gzip nor text"},
      {"\x93\xa1t\x01\x81\xa1k" + std::string(200, '\x91') + '\x01', "nested more than 128"},
      {forward::encode_packed("t", "\x92\x01\x80\x92\x01", {}), "cut short"},
      {"\x92\xa1t\xdd\xff\xff\xff\xff", "larger than the limit of 10"},
      {forward::encode_packed("t", bomb, {1, true}), "unpacks to more"}};
  for (const auto& each : cases) {
    CHECK(Sender(*this).ask(good + each.first) == kAck + "<closed>");
    CHECK(take_records().size() == 1);
    const std::string log = take_log();
    CHECK_MESSAGE(holds(log, each.second), log);
  }
  CHECK(dropped("bad_message") == 8);
  CHECK(dropped("message_too_large") == 2);
  CHECK(bystander.ask(good.substr(9)) == kAck);
  bystander.send(good.substr(0, 9));
  bystander.finish();
  CHECK(dropped("incomplete_message") == 1);
}

TEST_CASE_FIXTURE(NetworkRig, "forward: skip_invalid_event takes the rest") {
  listen("forward", "skip_invalid_event true");
  CHECK(Sender(*this).ask(pack(R"(["t",[7,[],[1,2],["x",{}],[1,{"k":1}]],{"chunk":"c"}])")) == kAck);
  CHECK(take_records() == Lines{R"({"k":1})"});
  CHECK(dropped("invalid_event") == 4);
}

TEST_CASE_FIXTURE(NetworkRig, "forward: the handshake checks the key, the user and the address") {
  const auto security = [](std::string_view network) {
    return fmt::format(
        "<security>\nself_hostname server\nshared_key common\nuser_auth true\nallow_anonymous_source false\n"
        "<user>\nusername ann\npassword a\n</user>\n<user>\nusername bob\npassword b\n</user>\n"
        "<client>\nnetwork {}\nshared_key own\nusers ann\n</client>\n</security>",
        network);
  };
  const auto verdict = [&](const char* key, const char* user, const char* password) {
    Sender sender(*this);
    settle();
    const forward::Helo helo = *forward::Helo::decode(sender.heard());
    const forward::Ping ping{"client", "salt", helo.key_digest("salt", "client", key), user,
                             helo.password_digest(user, password)};
    const forward::Pong pong = *forward::Pong::decode(sender.ask(ping.encode() + large_message(1)));
    CHECK(take_records().size() == (pong.admitted ? 1 : 0));
    CHECK(pong.key_digest == (pong.admitted ? sha512_hex("saltserver" + helo.nonce + key) : ""));
    return pong.reason;
  };
  listen("forward", security("127.0.0.0/9"));
  CHECK(verdict("own", "ann", "a").empty());
  CHECK(verdict("common", "ann", "a") == "shared_key mismatch");
  CHECK(verdict("own", "ann", "b") == "username/password mismatch");
  CHECK(verdict("own", "bob", "b") == "username/password mismatch");
  CHECK(Sender(*this).ask(large_message(1)).ends_with("<closed>"));
  CHECK(take_records().empty());
  Sender mute(*this);
  wait(32);
  CHECK(mute.heard().ends_with("<closed>"));

  reload(config("forward", security("127.128.0.0/9")));
  CHECK(verdict("own", "ann", "a") == "no <client> has the sender's address");
}

TEST_CASE("acknowledgements and replies wait for the commit") {
  for (const bool is_http : {false, true}) {
    MemoryDisk disk;
    NetworkRig rig;
    rig.disk = &disk;
    rig.listen(is_http ? "http" : "forward", "", "<stream s>\n</stream>\n<match **>\n@type stream\nstream s\n</match>");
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
      {"forward", "", pack(R"(["t",1,{"k":"\"]"}])") + forward::encode_packed("t", pack(R"([1,{"k":300}])"), {})},
      {"forward", "", R"(["t",1,{"k":"\"]"}] ["t",[[1,{"k":300}]]])"},
      {"tcp", "delimiter <|>\nmessage_length_limit 12\n"s.append(kJsonParser),
       R"({"k":"\"]"}<|>{"too":"long to be taken<|"}<|>{"k":300}<|>)"},
      {"syslog", "<transport tcp>\n</transport>\nframe_type octet_count\n"s.append(kJsonParser),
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
  reload(config("forward", "add_tag_prefix new"));
  CHECK(sender.ask(message.substr(7)) == kAck + kAck);
  CHECK(take_events() == Lines{R"(1970-01-01T00:00:01.000Z t {"n":0,"pad":"x"})",
                               R"(1970-01-01T00:00:01.000Z new.t {"n":0,"pad":"x"})"});
  reload(config("forward", "<security>\nself_hostname s\nshared_key k\n</security>"));
  CHECK(sender.heard() == "<closed>");
}

TEST_CASE_FIXTURE(NetworkRig, "a reload may give a port to another plugin or another address") {
  listen("forward");
  const auto on_port = [&](std::string_view type, std::string_view bind) {
    return config(type, fmt::format("port {}\nbind {}\n{}", address.port(), bind, type == "tcp" ? kNoneParser : ""));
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

TEST_CASE_FIXTURE(NetworkRig, "http: bodies, tags and times") {
  listen("http");
  Sender sender(*this);
  std::string zipped;
  append_gzip(zipped, R"([{"k":1,"time":5.5},{"time":"noon"}])");
  for (const std::string& request :
       {post("/a/b%20c", "Content-Encoding: gzip\r\n"s.append(kAsJson), zipped),
        post("/m?time=7", "Content-Type: application/msgpack\r\n", pack(R"({"time":1})")),
        post("/f", "Content-Type: application/x-www-form-urlencoded\r\n", "time=8.25&json=%7B%22k%22:%22a+b%22%7D"),
        post("/q?ndjson={}%0A{}&time=9", "", ""), "GET /health?json={} HTTP/1.1\r\n\r\n"s}) {
    CHECK(sender.ask(request).starts_with("HTTP/1.1 200 OK\r\n"));
  }
  CHECK(take_events() == Lines{R"(1970-01-01T00:00:05.500Z a.b c {"k":1})",
                               R"(2021-01-01T00:00:00.000Z a.b c {"time":"noon"})",
                               R"(1970-01-01T00:00:07.000Z m {"time":1})", R"(1970-01-01T00:00:08.250Z f {"k":"a b"})",
                               "1970-01-01T00:00:09.000Z q {}", "1970-01-01T00:00:09.000Z q {}"});
  wait(11);
  CHECK(sender.heard() == "<closed>");
}

TEST_CASE_FIXTURE(NetworkRig, "http: an empty chunked body may come a byte at a time") {
  listen("http");
  Sender sender(*this);
  sender.send("POST /t HTTP/1.1\r\nContent-Type: application/x-ndjson\r\nTransfer-Encoding: chunked\r\n\r\n");
  for (const char* byte : {"0", "\r", "\n", "\r"}) CHECK(sender.ask(byte).empty());
  CHECK(sender.ask("\n").starts_with("HTTP/1.1 200 OK"));
}

TEST_CASE_FIXTURE(NetworkRig, "http: a refused request says why, and leaves no record") {
  listen("http", "body_size_limit 1k\ncors_allow_origins https://*.example.com");
  std::string bomb;
  append_gzip(bomb, std::string(2000, ' '));
  const std::vector<std::array<std::string, 3>> cases{
      {post("/t", "Content-Type: application/x-ndjson\r\n", "{}\n{"), "400", "line 2: not JSON"},
      {post("/t", kAsJson, "[{},1]"), "400", "neither an object nor"},
      {post("/t?time=soon", kAsJson, "{}"), "400", "time is soon"},
      {post("/", kAsJson, "{}"), "400", "post to /TAG"},
      {post("/t", "", "{}"), "400", "send the Content-Type"},
      {"nonsense\r\n\r\n", "400", "not an HTTP request"},
      {post("/t", "Origin: https://example.org\r\n", "{}"), "403", "cors_allow_origins"},
      {post("/t", kAsJson, std::string(2000, ' ')), "413", "larger than"},
      {post("/t", "Content-Encoding: gzip\r\n", bomb), "413", "unpacks to more"},
      {post("/t", "X: " + std::string(40'000, 'x') + "\r\n", ""), "431", "headers are larger"}};
  for (const auto& each : cases) {
    const std::string reply = Sender(*this).ask(each[0]);
    CHECK(reply.substr(9, 3) == each[1]);
    CHECK_MESSAGE(holds(reply, each[2]), reply);
  }
  CHECK(take_records().empty());
  CHECK(metric({"dropped_total"}) == cases.size());
  CHECK(holds(Sender(*this).ask("OPTIONS /t HTTP/1.1\r\nOrigin: https://a.example.com\r\n\r\n"),
              "Access-Control-Allow-Origin: https://a.example.com\r\n"));
}

TEST_CASE_FIXTURE(NetworkRig, "http: a parser, added fields and 100 Continue") {
  listen("http",
         "add_remote_addr\nadd_http_headers\nadd_query_params\nuse_204_response\n<parse>\n@type none\n</parse>");
  Sender sender(*this);
  const std::string request = post("/t?a-b=1", "X-Forwarded-For: x, y\r\nExpect: 100-continue\r\n", "hi");
  CHECK(sender.ask(request.substr(0, request.size() - 2)) == "HTTP/1.1 100 Continue\r\n\r\n");
  CHECK(sender.ask("hi") == "HTTP/1.1 204 No Content\r\nConnection: keep-alive\r\n\r\n");
  CHECK(take_records() == Lines{R"({"message":"hi","HTTP_X_FORWARDED_FOR":"x, y","HTTP_EXPECT":"100-continue",)"
                                R"("HTTP_CONTENT_LENGTH":"2","QUERY_A_B":"1","REMOTE_ADDR":"x"})"});
}

TEST_CASE_FIXTURE(NetworkRig, "tcp: extract, bad lines, and a last line with no delimiter") {
  listen("tcp", "<extract>\ntag_key to\ntime_key at\n</extract>\n"s.append(kJsonParser),
         "<label @ERROR>\n"s.append(kCapture).append("</label>\n").append(kCapture));
  Sender sender(*this);
  sender.send("{\"to\":\"x\",\"at\":3}\r\n\nbroken\n{\"k\":1}");
  sender.finish();
  CHECK(take_events() == Lines{"1970-01-01T00:00:03.000Z x {}",
                               R"(2021-01-01T00:00:00.000Z t {"unmatched_line":"broken"})",
                               R"(2021-01-01T00:00:00.000Z t {"k":1})"});
  CHECK(dropped("unmatched_line") == 1);
}

TEST_CASE_FIXTURE(NetworkRig, "tcp: only listed clients get in") {
  const auto allowing = [](std::string_view client) {
    return fmt::format("{}<security>\n<client>\n{}\n</client>\n</security>", kNoneParser, client);
  };
  listen("tcp", allowing("network 10.0.0.0/8"));
  CHECK(Sender(*this).ask("a\n") == "<closed>");
  reload(config("tcp", allowing("host 127.0.0.1")));
  Sender(*this).send("b\n");
  CHECK(take_records() == Lines{R"({"message":"b"})"});
}

TEST_CASE_FIXTURE(NetworkRig, "udp: a datagram is a message, and those that the system discards are counted") {
  const std::string options = "message_length_limit 3\nreceive_buffer_size 4k\n"s.append(kNoneParser);
  listen("udp", options);
  Sender sender(*this, SOCK_DGRAM);
  sender.offer("a\nb\n");
  reload(config("udp", options));
  sender.send("cdef");
  CHECK(take_records() == Lines{R"({"message":"a\nb"})", R"({"message":"cde"})"});
  for (int i = 0; i < 200; ++i) sender.offer("x");
  settle();
  CHECK(dropped("socket_overflow") > 0);
  CHECK(static_cast<double>(take_records().size()) + dropped("socket_overflow") == 200);
}

TEST_CASE_FIXTURE(NetworkRig, "msgpack parser: maps and arrays of maps, all or none") {
  listen("udp", "tag t\n<parse>\n@type msgpack\n</parse>");
  Sender sender(*this, SOCK_DGRAM);
  sender.send("\x81\xa4time\xd7\0\0\0\0\x05\0\0\0\0"s + pack(R"([{"k":1}])"));
  sender.send(pack("{}") + pack("1"));
  CHECK(take_events() == Lines{"1970-01-01T00:00:05.000Z t {}", R"(2021-01-01T00:00:00.000Z t {"k":1})"});
  CHECK(dropped("unmatched_line") == 1);
}

TEST_CASE_FIXTURE(NetworkRig, "syslog: both formats, with the priority in the tag") {
  listen("syslog", "tag s\nseverity_key level\nemit_unmatched_lines true\n<parse>\nutc true\n</parse>");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"<30>Dec 31 23:59:59 h app[7]: a: b\n",
       R"(2020-12-31T23:59:59.000Z s.daemon.info {"host":"h","ident":"app","pid":"7","message":"a: b","level":"info"})"},
      {"<0>2021-01-01T09:00:00.5+09:00 h up at 10:00",
       R"(2021-01-01T00:00:00.500Z s.kern.emerg {"host":"h","ident":"up","message":"at 10:00","level":"emerg"})"},
      {R"(<191>1 2021-01-01T00:00:01.25Z h a 1 - [x k="\"] "][y] m)",
       R"(2021-01-01T00:00:01.250Z s.local7.debug {"host":"h","ident":"a","pid":"1","msgid":"-",)"
       R"("extradata":"[x k=\"\\\"] \"][y]","message":"m","level":"debug"})"},
      {"<13>1 - - - - - -",
       R"(2021-01-01T00:00:00.000Z s.user.notice {"host":"-","ident":"-","pid":"-","msgid":"-","extradata":"-",)"
       R"("level":"notice"})"}};
  Sender sender(*this, SOCK_DGRAM);
  for (const auto& each : cases) {
    sender.send(each.first);
    CHECK(take_events() == Lines{each.second});
  }
  for (const std::string bad : {"<192>Jan 1 00:00:00 h a: m", "<1>", "<1>1 - h a 1 - [open", "<1>a b c h a: m"}) {
    sender.send(bad);
    CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z s.unmatched {"unmatched_line":")" + bad + "\"}"});
  }
}

TEST_CASE_FIXTURE(NetworkRig, "sample follows the clock, and does not make up for a leap") {
  start(R"(<source>
  @type dummy
  tag t
  dummy [{"k":"a"},{"k":"b"}]
  rate 2
  auto_increment_key n
</source>
)"s.append(kCapture));
  pass(499ms);
  CHECK(take_records() == Lines{R"({"k":"a","n":0})"});
  pass(501ms);
  CHECK(take_records() == Lines{R"({"k":"b","n":1})", R"({"k":"a","n":2})"});
  pass(1h);
  CHECK(take_records().size() == 3);
}

TEST_CASE_FIXTURE(NetworkRig, "settings that would be unsafe to ignore are errors") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"<transport tls>\n</transport>", "needs cert_path"},
      {"<transport>\ncert_path x\n</transport>", "need <transport tls>"},
      {"<transport tls>\ncert_path $DIR/none\n</transport>", "cannot load the certificate none: No such file"},
      {"<transport tls>\ninsecure true\nclient_cert_auth true\n</transport>", "needs ca_path"},
      {"<transport udp>\n</transport>", "listens on tcp or tls"},
      {"<security>\nself_hostname s\nshared_key k\n<client>\nnetwork 10.0.0.0/33\n</client>\n</security>", "0 to 32"}};
  for (const auto& each : cases) {
    const std::string errors = errors_in(config("forward", each.first));
    CHECK_MESSAGE(holds(errors, each.second), errors);
  }
}

TEST_CASE("the forward output shares by weight, and a standby stands in until a server has recovered") {
  forward::Balancer balancer({.down_after = 30s, .up_after = 10s});
  balancer.add(2, false);
  balancer.add(1, false);
  balancer.add(2, true);
  const auto turns = [&] {
    std::string firsts;
    while (firsts.size() < 6) firsts += std::to_string(balancer.next_order().front());
    std::ranges::sort(firsts);
    return firsts;
  };
  const Instant start;
  CHECK(turns() == "000011");
  CHECK(!balancer.note_heartbeat(0, false, start));
  CHECK(!balancer.note_heartbeat(0, false, start + 29s));
  CHECK(balancer.note_heartbeat(0, false, start + 30s));
  CHECK(turns() == "112222");
  CHECK(!balancer.note_heartbeat(0, true, start + 40s));
  CHECK(!balancer.note_heartbeat(0, false, start + 45s));
  CHECK(!balancer.note_heartbeat(0, true, start + 50s));
  CHECK(balancer.note_heartbeat(0, true, start + 60s));
  CHECK(turns() == "000011");
  for (const size_t server : {0, 1, 2}) CHECK(balancer.note_send(server, false));
  CHECK(balancer.next_order().size() == 3);
}

}  // namespace
}  // namespace lagline::test
