#include "pipeline/plugin/parser.h"

namespace lagline {
namespace {

// fluentd's none applies no time, null or type option, so this declares none of them and they draw a warning.
struct NoneParser final : Parser {
  std::string message_key;
  const Clock* clock = nullptr;

  static void describe(Schema<NoneParser>& s) {
    s.summary("Puts each line, even an empty one, into one field as it is.");
    s.from_fluentd();
    s.option("message_key", &NoneParser::message_key).defaults_to("message").help("Field that gets the line.");
    s.example({.config = "message_key log", .in = "disk is full", .out = R"({"log":"disk is full"})"});
  }

  void configure(const Setup& setup) { clock = &setup.clock(); }

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& /*on_bad_line*/) const override {
    const Instant now = clock->now();
    for (const std::string_view line : lines) {
      const Field field{message_key, Value::text(line)};
      batch.add(now, Value::object({&field, 1}));
    }
  }
};

const Register<NoneParser> registered{"none"};

}  // namespace
}  // namespace lagline
