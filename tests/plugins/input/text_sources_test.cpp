// tcp, udp and syslog.

#include "tests/plugins/input/network_rig.h"

namespace lagline::test {
namespace {

using namespace std::string_literals;

TEST_CASE_FIXTURE(NetworkRig, "tcp: extract, bad lines, and a last line with no delimiter") {
  listen("tcp", R"(
    <extract>
      tag_key to
      time_key at
    </extract>
  )"s.append(kJsonParser),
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
    return fmt::format(R"(
      {}
      <security>
        <client>
          {}
        </client>
      </security>
    )",
                       kNoneParser, client);
  };
  listen("tcp", allowing("network 10.0.0.0/8"));
  CHECK(Sender(*this).ask("a\n") == "<closed>");
  reload(listening_config("tcp", allowing("host 127.0.0.1")));
  Sender(*this).send("b\n");
  CHECK(take_records() == Lines{R"({"message":"b"})"});
}

TEST_CASE_FIXTURE(NetworkRig, "udp: a datagram is a message, and those that the system discards are counted") {
  const std::string options = "message_length_limit 3\nreceive_buffer_size 4k\n"s.append(kNoneParser);
  listen("udp", options);
  Sender sender(*this, SOCK_DGRAM);
  sender.offer("a\nb\n");
  reload(listening_config("udp", options));
  sender.send("cdef");
  CHECK(take_records() == Lines{R"({"message":"a\nb"})", R"({"message":"cde"})"});
  for (int i = 0; i < 200; ++i) sender.offer("x");
  settle();
  CHECK(dropped("socket_overflow") > 0);
  CHECK(static_cast<double>(take_records().size()) + dropped("socket_overflow") == 200);
}

TEST_CASE_FIXTURE(NetworkRig, "msgpack parser: maps and arrays of maps, all or none") {
  listen("udp", R"(
    tag t
    <parse>
      @type msgpack
    </parse>
  )");
  Sender sender(*this, SOCK_DGRAM);
  sender.send("\x81\xa4time\xd7\0\0\0\0\x05\0\0\0\0"s + msgpack_of(R"([{"k":1}])"));
  sender.send(msgpack_of("{}") + msgpack_of("1"));
  CHECK(take_events() == Lines{"1970-01-01T00:00:05.000Z t {}", R"(2021-01-01T00:00:00.000Z t {"k":1})"});
  CHECK(dropped("unmatched_line") == 1);
}

TEST_CASE_FIXTURE(NetworkRig, "syslog: both formats, with the priority in the tag") {
  listen("syslog", R"(
    tag s
    severity_key level
    emit_unmatched_lines true
    <parse>
      utc true
    </parse>
  )");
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
  for (const std::string bad : {"<192>Jan 1 00:00:00 h a: m", "Jan 1 00:00:00 h a: m"}) {
    sender.send(bad);
    CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z s.unmatched {"unmatched_line":")" + bad + "\"}"});
  }
}

TEST_CASE_FIXTURE(NetworkRig, "syslog: a message needs no header, and ends in the delimiter") {
  listen("syslog", "tag s\nprotocol_type tcp\ndelimiter \"\\0\"");
  Sender sender(*this, SOCK_STREAM);
  sender.send(fmt::format("<11>two\nlines{0}no priority{0}<14>Feb 30 10:00:00 h a: m{0}", '\0'));
  CHECK(take_events() == Lines{R"(2021-01-01T00:00:00.000Z s.user.err {"message":"two\nlines"})",
                               R"(2021-01-01T00:00:00.000Z s.user.notice {"message":"no priority"})",
                               R"(2021-01-01T00:00:00.000Z s.user.info {"message":"Feb 30 10:00:00 h a: m"})"});
}

}  // namespace
}  // namespace lagline::test
