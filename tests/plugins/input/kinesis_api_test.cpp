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
    REQUIRE(Sender(*this).ask(kinesis_request(operation, json)).starts_with("HTTP/1.1 200"));
  }

  void put(std::string_view key, std::string_view base64) {
    call("PutRecord", fmt::format(R"({{"StreamName":"s","PartitionKey":"{}","Data":"{}"}})", key, base64));
  }

  /// All that the subscriber is sent while the clock stands still.
  std::string drain(Sender& subscriber) {
    std::string all;
    for (std::string more = "."; !more.empty() && !more.ends_with("<closed>"); all += more) {
      settle();
      more = subscriber.heard();
    }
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
  CHECK(holds(rig.drain(subscriber), R"("Records":[])"));
  rig.wait(4);
  CHECK(rig.drain(subscriber).empty());
  rig.wait(1);
  CHECK(holds(rig.drain(subscriber), R"("ContinuationSequenceNumber":"0")"));
  rig.wait(294);
  CHECK(!rig.drain(subscriber).ends_with("<closed>"));
  rig.wait(1);
  CHECK(rig.drain(subscriber) == "0\r\n\r\n<closed>");
}

TEST_CASE("kinesis_api: a second subscription is refused for five seconds, and then takes over") {
  FanOutRig rig;
  Sender first(rig);
  Sender second(rig);
  first.send(rig.subscribe);
  rig.wait(4);
  CHECK(holds(second.ask(rig.subscribe), "x-amzn-ErrorType: ResourceInUseException"));
  rig.wait(1);
  second.send(rig.subscribe);
  rig.put("a", "aGk=");
  const std::string ending = rig.drain(first);
  CHECK(holds(ending, "ResourceInUseException"));
  CHECK(ending.ends_with("<closed>"));
  CHECK(holds(rig.drain(second), R"("Data":"aGk=")"));
}

TEST_CASE("kinesis_api: with quotas a subscription is sent 2 MiB a second") {
  FanOutRig rig("quotas kinesis");
  for (const char* key : {"first", "second", "third", "fourth"}) {
    rig.put(key, std::string(1'200'000, 'A'));
    rig.wait(1);
  }
  Sender subscriber(rig);
  subscriber.send(rig.subscribe);
  const std::string at_once = rig.drain(subscriber);
  CHECK(holds(at_once, "third"));
  CHECK(!holds(at_once, "fourth"));
  rig.wait(1);
  CHECK(holds(rig.drain(subscriber), "fourth"));
}

}  // namespace
}  // namespace lagline::test
