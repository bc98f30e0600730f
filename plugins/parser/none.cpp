#include "plugins/parser/line_parser.h"

namespace lagline {
namespace {

// fluentd's none applies no time, null or type option, so this declares none of them and they draw a warning.
struct NoneParser {
  std::string message_key;

  static void describe(Schema<NoneParser>& s) {
    s.summary("Puts each line, even an empty one, into one field as it is.");
    s.from_fluentd();
    s.option("message_key", &NoneParser::message_key).defaults_to("message").help("Field that gets the line.");
    s.example({.config = "message_key log", .in = "disk is full", .out = R"({"log":"disk is full"})"});
  }

  void read(const Line& line) const {
    const Field field{message_key, Value::text(line.text)};
    line.add_record(Value::object({&field, 1}));
  }
};

const RegisterParser<NoneParser> registered{"none"};

}  // namespace
}  // namespace lagline
