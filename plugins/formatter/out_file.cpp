#include "formats/text.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/formatter/line_ending.h"
#include "plugins/shared/json_text.h"
#include "plugins/shared/time_style.h"

namespace lagline {
namespace {

struct OutFileFormat final : Formatter {
  enum class TimeType { String, Seconds, Float };

  bool output_time = true;
  bool output_tag = true;
  TimeType time_type = TimeType::String;
  TimeStyle time_style;
  LineEnding ending;

  static void describe(Schema<OutFileFormat>& s) {
    s.summary("Each record on a line: its time, its tag and its JSON.");
    s.from_fluentd();
    s.option("output_time", &OutFileFormat::output_time).defaults_to("true").help("Whether the time is written.");
    s.option("output_tag", &OutFileFormat::output_tag).defaults_to("true").help("Whether the tag is written.");
    s.option("delimiter", &OutFileFormat::delimiter_name_)
        .defaults_to("TAB")
        .help("What stands between the parts: SPACE, COMMA, or else a tab.");
    s.option("time_type", &OutFileFormat::time_type)
        .one_of({"string", "unixtime", "float"})
        .defaults_to("string")
        .help("How the time is written. Only string uses time_format and the zone.");
    s.include(&OutFileFormat::time_style);
    s.include(&OutFileFormat::ending);
    s.example({.config = "@type out_file\nutc true\ndelimiter SPACE",
               .in = R"({"a":1})",
               .out = "2021-01-01T00:00:00Z app {\"a\":1}\n"});
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    if (equal_ignoring_case(delimiter_name_, "SPACE")) delimiter_ = ' ';
    if (equal_ignoring_case(delimiter_name_, "COMMA")) delimiter_ = ',';
  }

  void format(const Batch& batch, std::string& out) const override {
    const std::string tag = output_tag ? printable(batch.tag, SIZE_MAX) + delimiter_ : "";
    for (const Record& record : batch.records) {
      if (output_time) {
        append_time(out, record.time);
        out += delimiter_;
      }
      out += tag;
      append_json(out, record.object(), *reporter_);
      out += ending.text();
    }
  }

 private:
  void append_time(std::string& out, Instant time) const {
    switch (time_type) {
      case TimeType::String: return time_style.append(out, time);
      case TimeType::Seconds: return append_integer(out, Moment::of(time).seconds);
      case TimeType::Float: return append_real(out, static_cast<double>(floor_div(epoch_nanos(time), 1000)) / 1e6);
    }
  }

  std::string delimiter_name_;
  char delimiter_ = '\t';
  Reporter* reporter_ = nullptr;
};

const Register<OutFileFormat> registered{"out_file"};

}  // namespace
}  // namespace lagline
