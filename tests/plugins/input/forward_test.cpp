#include "formats/forward_message.h"
#include "formats/gzip.h"
#include "pipeline/net/tls.h"
#include "plugins/shared/forward_handshake.h"
#include "tests/plugins/input/network_rig.h"

namespace lagline::test {
namespace {

using namespace std::string_literals;

TEST_CASE_FIXTURE(NetworkRig, "forward: every mode and every kind of time") {
  listen("forward");
  Sender sender(*this);
  const std::string entry = "\x92\xd7\x00\x65\xe6\x6f\x0b\x02\xb9\x01\x40\x81\xa1k\x01"s;
  const std::string with_metadata = "\x92\x92"s + entry.substr(1, 10) + "\x80\x81\xa1k\x02";
  std::string members;
  append_gzip(members, entry);
  append_gzip(members, with_metadata);

  sender.send(msgpack_of(R"(["m",9,{"k":1}])") + "\xc0" + msgpack_of(R"(["m",0,{"k":2},null])") +
              msgpack_of(R"(["m",1,null])"));
  sender.send(msgpack_of(R"(["f",[[1.25,{"k":1}],[[2,{"a":1}],{"k":2}]]])"));
  sender.send("\x93\xa3"s + "a.b\xdb\0\0\0\x0f"s + entry + msgpack_of(R"({"size":1,"compressed":"text"})"));
  CHECK(sender.heard().empty());
  CHECK(sender.ask(forward::encode_packed("z", members, {2, Compression::Gzip, "id\n"})) ==
        msgpack_of(R"({"ack":"id\n"})"));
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
      {msgpack_of(R"(["",1,{}])"), "the tag is empty"},
      {msgpack_of(R"(["t",[[1,{}],[1,"text"]]])"), "its record is not a map"},
      {msgpack_of(R"(["t",[[1,{}],[1700000000000,{}]]])"), "its time is neither"},
      {msgpack_of(R"(["t","",{"compressed":"lz4"}])"), "none of text, gzip and zstd"},
      {msgpack_of(R"(["t","junk junk",{"compressed":"zstd"}])"), "not zstd data"},
      {"\x93\xa1t\x01\x81\xa1k" + std::string(200, '\x91') + '\x01', "nested more than 128"},
      {forward::encode_packed("t", "\x92\x01\x80\x92\x01", {}), "cut short"},
      {"\x92\xa1t\xdd\xff\xff\xff\xff", "larger than the limit of 10"},
      {forward::encode_packed("t", bomb, {1, Compression::Gzip}), "unpacks to more"}};
  for (const auto& each : cases) {
    CHECK(Sender(*this).ask(good + each.first) == kAck + "<closed>");
    CHECK(take_records().size() == 1);
    const std::string log = take_log();
    CHECK_MESSAGE(holds(log, each.second), log);
  }
  CHECK(dropped("bad_message") == 9);
  CHECK(dropped("message_too_large") == 2);
  CHECK(bystander.ask(good.substr(9)) == kAck);
  bystander.send(good.substr(0, 9));
  bystander.finish();
  CHECK(dropped("incomplete_message") == 1);
}

TEST_CASE_FIXTURE(NetworkRig, "forward: skip_invalid_event takes the rest") {
  listen("forward", "skip_invalid_event true");
  CHECK(Sender(*this).ask(msgpack_of(R"(["t",[7,[],[1,2],["x",{}],[1,{"k":1}]],{"chunk":"c"}])")) == kAck);
  CHECK(take_records() == Lines{R"({"k":1})"});
  CHECK(dropped("invalid_event") == 4);
}

TEST_CASE_FIXTURE(NetworkRig, "forward: the handshake checks the key, the user and the address") {
  const auto security = [](std::string_view network) {
    return fmt::format(
        R"(
      <security>
        self_hostname server
        shared_key common
        user_auth true
        allow_anonymous_source false
        <user>
          username ann
          password a
        </user>
        <user>
          username bob
          password b
        </user>
        <client>
          network {}
          shared_key own
          users ann
        </client>
      </security>
    )",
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

  reload(listening_config("forward", security("127.128.0.0/9")));
  CHECK(verdict("own", "ann", "a") == "no <client> has the sender's address");
}

}  // namespace
}  // namespace lagline::test
