// The syslog source in both framings, and the other parsers of lines behind a tcp source.

#include "tests/fuzz/listening.h"

namespace {

std::string syslog_with(std::string_view options, std::string_view parser) {
  return fmt::format("@type syslog\ntag s\n{}\n<transport tcp>\n</transport>\n<parse>\n{}\n</parse>", options, parser);
}

std::string tcp_with(std::string_view parser, std::string_view options = "") {
  return fmt::format("@type tcp\ntag t\n{}\n<parse>\n{}\n</parse>", options, parser);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lagline::fuzz;
  static std::array<Listening, 10> sources{
      Listening(syslog_with("emit_unmatched_lines true\nseverity_key level\nmessage_length_limit 200", "")),
      Listening(syslog_with("frame_type octet_count\nfacility_key from", "timezone Europe/London")),
      Listening(syslog_with("", "message_format rfc3164\ntime_format %b %d %H:%M:%S\nkeep_time_key true")),
      Listening(syslog_with("", "message_format rfc5424\nwith_priority true")),
      Listening(tcp_with("@type csv\nkeys time,a,b,c\ntime_key time\ntypes a:integer,b:float,c:array")),
      Listening(tcp_with("@type tsv\nkeys a,b,c\ntypes a:bool,b:time\nnull_empty_string true", "delimiter <|>")),
      Listening(tcp_with("@type ltsv")),
      Listening(tcp_with("@type json", "<extract>\ntag_key to\ntime_key at\n</extract>")),
      Listening(tcp_with("@type apache2")),
      Listening(tcp_with("@type msgpack"))};
  check_one_of(sources, text_of(data, size));
  return 0;
}
