#include "formats/text.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/shared/time_style.h"

namespace lagline {
namespace {

struct StdoutFormat final : Formatter {
  std::string output_type;
  TimeStyle time_style;

  static void describe(Schema<StdoutFormat>& s) {
    s.summary("Each record on a line, after its time and tag.");
    s.from_fluentd();
    s.option("output_type", &StdoutFormat::output_type)
        .one_of({"json", "hash", "ltsv", "single_value"})
        .defaults_to("json")
        .help("The format of the record, with its default options.");
    s.include(&StdoutFormat::time_style);
    s.example({.config = "@type stdout\ntimezone +09:00",
               .in = R"({"a":1})",
               .out = "2021-01-01 09:00:00.000000000 +0900 app: {\"a\":1}\n"});
  }

  void configure(const Setup& setup) {
    time_style.use_unless_given("%Y-%m-%d %H:%M:%S.%N %z");
    const Section defaults{.name = "format", .at = setup.section().at};
    record_format_ = create<Formatter>(setup.nested(defaults), output_type);
  }

  void format(const Batch& batch, std::string& out) const override {
    const std::string tag = " " + printable(batch.tag, SIZE_MAX) + ": ";
    Batch one(batch.tag);
    for (const Record& record : batch.records) {
      time_style.append(out, record.time);
      out += tag;
      one.records.assign(1, record);
      record_format_->format(one, out);
    }
  }

 private:
  std::unique_ptr<Formatter> record_format_;
};

const Register<StdoutFormat> registered{"stdout"};

}  // namespace
}  // namespace lagline
