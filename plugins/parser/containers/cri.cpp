#include "formats/containers/container_log.h"
#include "plugins/parser/parse_options.h"

namespace lagline {
namespace {

struct CriParser {
  static constexpr bool kTakesPieces = true;

  ParseOptions common;
  std::unique_ptr<Parser> text_parser;
  bool merges_fields = true;

  static void describe(Schema<CriParser>& s) {
    s.summary("Splits a line of containerd or CRI-O. Unlike `container`, it leaves joining the pieces to `concat`.");
    s.from_fluentd();
    s.include(&CriParser::common);
    s.option("merge_cri_fields", &CriParser::merges_fields)
        .defaults_to("true")
        .help("With a nested <parse>, add stream and logtag to what that gives.");
    s.section("parse", &CriParser::text_parser)
        .help("Parses the text. The line's time counts unless the text has one.");
    s.example({.in = "2024-03-05T01:02:03.045678912Z stdout F hello",
               .out = R"({"stream":"stdout","logtag":"F","message":"hello","time":"2024-03-05T01:02:03.045678912Z"})"});
  }

  void configure(const Setup& setup) { common.configure(setup, {.keeps_key = true, .is_iso8601_first = true}); }

  void read(const Line& line) const {
    const std::optional<CriLine> cri = CriLine::split(line.text);
    if (!cri) return line.reject(kUnmatchedLine, "it is not like CRI's TIME stdout F TEXT");
    const size_t count_before = line.batch.records.size();
    const std::array<Field, 4> fields{{{"stream", Value::text(cri->stream)},
                                       {"logtag", Value::text(cri->tags)},
                                       {"message", Value::text(cri->text)},
                                       {"time", Value::text(cri->time)}}};
    line.add_record(Value::object(fields));
    common.finish(line);
    if (text_parser && line.batch.records.size() > count_before) parse_text(*cri, line);
  }

 private:
  /// Replaces the line's record with those of its text.
  void parse_text(const CriLine& cri, const Line& line) const {
    std::vector<Record>& records = line.batch.records;
    const Record whole = records.back();
    records.pop_back();
    const size_t first = records.size();
    size_t end = 0;
    text_parser->parse_fields({{&cri.text, 1}, {&whole.time, 1}, {&end, 1}}, line.batch,
                              [&](const Parser::BadLine& bad) { line.reject(bad.reason, bad.cause, bad.part); });
    for (Record& record : std::span(records).subspan(first)) {
      record.time_is_estimated &= whole.time_is_estimated;
      if (!merges_fields) continue;
      record.set("stream", Value::text(cri.stream));
      record.set("logtag", Value::text(cri.tags));
    }
  }
};

const RegisterParser<CriParser> registered{"cri"};

}  // namespace
}  // namespace lagline
