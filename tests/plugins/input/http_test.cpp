#include "formats/gzip.h"
#include "tests/plugins/input/network_rig.h"

namespace lagline::test {
namespace {

using namespace std::string_literals;

TEST_CASE_FIXTURE(NetworkRig, "http: bodies, tags and times") {
  listen("http");
  Sender sender(*this);
  std::string zipped;
  append_gzip(zipped, R"([{"k":1,"time":5.5},{"time":"noon"}])");
  for (const std::string& request :
       {post("/a/b%20c", "Content-Encoding: gzip\r\n"s.append(kAsJson), zipped),
        post("/m?time=7", "Content-Type: application/msgpack\r\n", msgpack_of(R"({"time":1})")),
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
  listen("http", R"(
    add_remote_addr
    add_http_headers
    add_query_params
    use_204_response
    <parse>
      @type none
    </parse>
  )");
  Sender sender(*this);
  const std::string request = post("/t?a-b=1", "X-Forwarded-For: x, y\r\nExpect: 100-continue\r\n", "hi");
  CHECK(sender.ask(request.substr(0, request.size() - 2)) == "HTTP/1.1 100 Continue\r\n\r\n");
  CHECK(sender.ask("hi") == "HTTP/1.1 204 No Content\r\nConnection: keep-alive\r\n\r\n");
  CHECK(take_records() == Lines{R"({"message":"hi","HTTP_X_FORWARDED_FOR":"x, y","HTTP_EXPECT":"100-continue",)"
                                R"("HTTP_CONTENT_LENGTH":"2","QUERY_A_B":"1","REMOTE_ADDR":"x"})"});
}

}  // namespace
}  // namespace lagline::test
