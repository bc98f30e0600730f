#include "formats/text.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/json_text.h"
#include "plugins/shared/time_style.h"

namespace lagline {
namespace {

struct StdoutFormat final : Formatter {
  enum class OutputType { Json, Hash };

  OutputType output_type = OutputType::Json;
  TimeStyle time_style;

  static void describe(Schema<StdoutFormat>& s) {
    s.summary("Each record on a line, after its time and tag.");
    s.from_fluentd();
    s.option("output_type", &StdoutFormat::output_type)
        .one_of({"json", "hash"})
        .defaults_to("json")
        .help("The record's notation: JSON, or Ruby's.");
    s.include(&StdoutFormat::time_style);
    s.example({.config = "@type stdout\ntimezone +09:00",
               .in = R"({"a":1})",
               .out = "2021-01-01 09:00:00.000000000 +0900 app: {\"a\":1}\n"});
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    time_style.use_unless_given("%Y-%m-%d %H:%M:%S.%N %z");
  }

  void format(const Batch& batch, std::string& out) const override {
    const std::string tag = " " + printable(batch.tag, SIZE_MAX) + ": ";
    for (const Record& record : batch.records) {
      time_style.append(out, record.time);
      out += tag;
      if (output_type == OutputType::Json) {
        append_json(out, record.object(), *reporter_);
      } else {
        append_text(out, record.object());
      }
      out += '\n';
    }
  }

 private:
  Reporter* reporter_ = nullptr;
};

const Register<StdoutFormat> registered{"stdout"};

}  // namespace
}  // namespace lagline
