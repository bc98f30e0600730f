#include "pipeline/plugin/formatter.h"
#include "plugins/shared/json_text.h"

namespace lagline {
namespace {

struct JsonFormat final : Formatter {
  enum class Newline { Lf, Crlf };

  bool add_newline = true;
  Newline newline = Newline::Lf;

  static void describe(Schema<JsonFormat>& s) {
    s.summary("Each record as one line of compact JSON.");
    s.from_fluentd();
    s.option("add_newline", &JsonFormat::add_newline)
        .defaults_to("true")
        .help("Whether a line break ends each record.");
    s.option("newline", &JsonFormat::newline).one_of({"lf", "crlf"}).defaults_to("lf").help("The line break.");
    s.example({.config = "@type json", .in = R"({"a": 1.50, "b": "x"})", .out = "{\"a\":1.5,\"b\":\"x\"}\n"});
  }

  void configure(const Setup& setup) { reporter_ = &setup.reporter(); }

  void format(const Batch& batch, std::string& out) const override {
    const std::string_view ending = !add_newline ? "" : newline == Newline::Lf ? "\n" : "\r\n";
    for (const Record& record : batch.records) {
      append_json(out, record.object(), *reporter_);
      out += ending;
    }
  }

 private:
  Reporter* reporter_ = nullptr;
};

const Register<JsonFormat> registered{"json"};

}  // namespace
}  // namespace lagline
