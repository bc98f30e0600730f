#include "pipeline/plugin/formatter.h"
#include "plugins/formatter/line_ending.h"
#include "plugins/shared/json_text.h"

namespace lagline {
namespace {

struct JsonFormat final : Formatter {
  LineEnding ending;

  static void describe(Schema<JsonFormat>& s) {
    s.summary("Each record as one line of compact JSON.");
    s.from_fluentd();
    s.include(&JsonFormat::ending);
    s.example({.config = "@type json", .in = R"({"a": 1.50, "b": "x"})", .out = "{\"a\":1.50,\"b\":\"x\"}\n"});
  }

  void configure(const Setup& setup) { reporter_ = &setup.reporter(); }

  void format(const Batch& batch, std::string& out) const override {
    count_replaced_bytes(append_json_lines(out, batch.records, ending.text()), *reporter_);
  }

  [[nodiscard]] std::string_view media_type() const override { return kJsonLines; }

 private:
  Reporter* reporter_ = nullptr;
};

const Register<JsonFormat> registered{"json"};

}  // namespace
}  // namespace lagline
