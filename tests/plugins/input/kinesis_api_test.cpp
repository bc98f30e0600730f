// What depends on the clock in enhanced fan-out. The rest of the API is tested with real clients.

#include "tests/plugins/input/network_rig.h"

namespace lagline::test {
namespace {

std::string kinesis_request(std::string_view operation, std::string_view json) {
  return post("/", fmt::format("X-Amz-Target: Kinesis_20131202.{}\r\n", operation), json);
}

struct FanOutRig : NetworkRig {
  explicit FanOutRig(std::string_view stream_options = "") {
    listen("kinesis_api", "", fmt::format("<stream s>\n{}\n</stream>", stream_options));
    call("RegisterStreamConsumer", R"({"StreamName":"s","ConsumerName":"c"})");
  }

  void call(std::string_view operation, std::string_view json) {
    Sender client(*this);
    client.send(kinesis_request(operation, json));
    REQUIRE(drain(client, "\r\n\r\n").starts_with("HTTP/1.1 200"));
  }

  void put(std::string_view key, std::string_view base64) {
    call("PutRecord", fmt::format(R"({{"StreamName":"s","PartitionKey":"{}","Data":"{}"}})", key, base64));
  }

  /// All that the subscriber is sent while the clock stands still. It waits for `expected`, which must be part of it.
  std::string drain(Sender& subscriber, std::string_view expected = "") {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    std::string all;
    while (!all.ends_with("<closed>") && std::chrono::steady_clock::now() < deadline) {
      settle();
      const std::string more = subscriber.heard();
      if (more.empty() && holds(all, expected)) break;
      all += more;
    }
    CHECK_MESSAGE(holds(all, expected), expected);
    return all;
  }

  const std::string subscribe = kinesis_request("SubscribeToShard", R"({
    "ConsumerARN": "arn:aws:kinesis:us-east-1:000000000000:stream/s/consumer/c:1609459200",
    "ShardId": "shardId-000000000000", "StartingPosition": {"Type": "TRIM_HORIZON"}})");
};

TEST_CASE("kinesis_api: an idle subscription has an event every five seconds, and ends after five minutes") {
  FanOutRig rig;
  Sender subscriber(rig);
  subscriber.send(rig.subscribe);
  rig.drain(subscriber, R"("Records":[])");
  rig.wait(4);
  CHECK(rig.drain(subscriber).empty());
  rig.wait(1);
  rig.drain(subscriber, R"("ContinuationSequenceNumber":"0")");
  rig.wait(294);
  CHECK(!rig.drain(subscriber).ends_with("<closed>"));
  rig.wait(1);
  CHECK(rig.drain(subscriber, "<closed>") == "0\r\n\r\n<closed>");
}

TEST_CASE("kinesis_api: a second subscription is refused for five seconds, and then takes over") {
  FanOutRig rig;
  Sender first(rig);
  Sender second(rig);
  first.send(rig.subscribe);
  rig.wait(4);
  second.send(rig.subscribe);
  rig.drain(second, "x-amzn-ErrorType: ResourceInUseException");
  rig.wait(1);
  second.send(rig.subscribe);
  rig.put("a", "aGk=");
  CHECK(holds(rig.drain(first, "<closed>"), "ResourceInUseException"));
  rig.drain(second, R"("Data":"aGk=")");
}

TEST_CASE("kinesis_api: an HTTP/2 reply that is granted no window is cancelled after 30 seconds") {
  using namespace std::string_literals;
  const auto frame = [](char type, char flags, char stream, const std::string& payload) {
    return std::string{0, 0, static_cast<char>(payload.size()), type, flags, 0, 0, 0, stream} + payload;
  };
  FanOutRig rig;
  Sender client(rig);
  const std::string no_window = frame(4, 0, 0, "\0\4\0\0\0\0"s);
  const std::string get_root = frame(1, 5, 1, "\x82\x86\x84\1\1h");
  const std::string cancel = frame(3, 0, 1, "\0\0\0\x08"s);
  client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + no_window + get_root);
  rig.drain(client, "\1\4\0\0\0\1"s);  // the reply's head
  rig.wait(28);
  CHECK(rig.drain(client).empty());
  rig.wait(3);
  CHECK(rig.drain(client, cancel) == cancel);
}

TEST_CASE("kinesis_api: with quotas a subscription is sent 2 MiB a second") {
  FanOutRig rig("quotas kinesis");
  for (const char* key : {"first", "second", "third", "fourth"}) {
    rig.put(key, std::string(1'200'000, 'A'));
    rig.wait(1);
  }
  Sender subscriber(rig);
  subscriber.send(rig.subscribe);
  CHECK(!holds(rig.drain(subscriber, "third"), "fourth"));
  rig.wait(1);
  rig.drain(subscriber, "fourth");
}

}  // namespace
}  // namespace lagline::test
