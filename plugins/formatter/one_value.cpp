// The formats that write one value of each record, with nothing around it: single_value, hash and msgpack.

#include "formats/msgpack.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/formatter/line_ending.h"

namespace lagline {
namespace {

struct SingleValueFormat final : Formatter {
  std::string message_key;
  LineEnding ending;

  static void describe(Schema<SingleValueFormat>& s) {
    s.summary("One field of each record, as it is.");
    s.from_fluentd();
    s.option("message_key", &SingleValueFormat::message_key)
        .defaults_to("message")
        .help("The field. Where it is missing, the line is empty.");
    s.include(&SingleValueFormat::ending);
    s.example({.config = "@type single_value", .in = R"({"message":"hello","a":1})", .out = "hello\n"});
  }

  void format(const Batch& batch, std::string& out) const override {
    for (const Record& record : batch.records) {
      if (const Value* value = record.find(message_key)) append_text(out, *value);
      out += ending.text();
    }
  }
};

struct HashFormat final : Formatter {
  LineEnding ending;

  static void describe(Schema<HashFormat>& s) {
    s.summary("Each record on a line, in Ruby's notation.");
    s.from_fluentd();
    s.include(&HashFormat::ending);
    s.example({.config = "@type hash", .in = R"({"a":[1,null]})", .out = "{\"a\"=>[1, nil]}\n"});
  }

  void format(const Batch& batch, std::string& out) const override {
    for (const Record& record : batch.records) {
      append_text(out, record.object());
      out += ending.text();
    }
  }
};

struct MsgpackFormat final : Formatter {
  static void describe(Schema<MsgpackFormat>& s) {
    s.summary("Each record as a MessagePack map.");
    s.from_fluentd();
  }

  void format(const Batch& batch, std::string& out) const override {
    for (const Record& record : batch.records) append_msgpack(out, record.object());
  }

  [[nodiscard]] std::string_view media_type() const override { return kMessagePack; }
};

const Register<SingleValueFormat> single_value_registered{"single_value"};
const Register<HashFormat> hash_registered{"hash"};
const Register<MsgpackFormat> msgpack_registered{"msgpack"};

}  // namespace
}  // namespace lagline
