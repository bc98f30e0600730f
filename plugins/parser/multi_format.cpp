#include "plugins/parser/line_parser.h"

namespace lagline {
namespace {

class MultiFormatParser {
 public:
  static void describe(Schema<MultiFormatParser>& s) {
    using Self = MultiFormatParser;
    s.summary("Tries several parsers on each line, and takes the first that reads it.");
    s.from_fluentd();
    s.option("format_key", &Self::format_key_).help("Field for the format_name of the pattern that read the line.");
    s.section("pattern", &Self::sections_)
        .required()
        .help("`format` names a parser, whose options follow. `format_name` is that name unless set.");
    s.example({.config = "format_key as\n<pattern>\n  format json\n</pattern>\n<pattern>\n  format none\n</pattern>",
               .in = "disk is full",
               .out = R"({"message":"disk is full","as":"none"})"});
  }

  void configure(const Setup& setup) {
    for (Section section : sections_) {
      const Parameter* written = section.find("format");
      if (written == nullptr) fail_at(section.at, "<pattern> needs format, as in format json");
      Parameter type = *written;
      type.key = "@type";
      const Parameter* name = section.find("format_name");
      Pattern& pattern = patterns_.emplace_back(Pattern{name != nullptr ? name->value : type.value});
      std::erase_if(section.parameters,
                    [](const Parameter& each) { return each.key == "format" || each.key == "format_name"; });
      section.set(std::move(type));
      pattern.parser = create<Parser>(setup.nested(section));
      if (pattern.parser && pattern.parser->grouping() != nullptr) {
        setup.warn(section.at, "multi_format joins no lines, so this pattern gets them one at a time");
      }
    }
  }

  void read(const Line& line) const {
    std::vector<Record>& records = line.batch.records;
    const auto first = std::ssize(records);
    Faults faults;
    const Parser::OnBadLine note = [&faults](const Parser::BadLine& bad) {
      ++faults.count;
      if (bad.reason == kBadTime && faults.bad_time.empty()) faults.bad_time = bad.cause;
    };
    for (const Pattern& pattern : patterns_) {
      const size_t faults_before = faults.count;
      size_t end = 0;
      if (line.has_time) {
        pattern.parser->parse_fields({{&line.text, 1}, {&line.time, 1}, {&end, 1}}, line.batch, note);
      } else {
        pattern.parser->parse({&line.text, 1}, line.batch, note);
      }
      if (faults.count > faults_before) records.erase(records.begin() + first, records.end());
      if (std::ssize(records) == first) continue;
      if (!format_key_) return;
      for (Record& record : std::span(records).subspan(first)) record.set(*format_key_, Value::text(pattern.name));
      return;
    }
    // A pattern that failed only on the time is most likely the one that was meant.
    if (!faults.bad_time.empty()) return line.reject(kBadTime, faults.bad_time);
    if (faults.count > 0) line.reject(kUnmatchedLine, "no <pattern> reads it");
  }

 private:
  struct Pattern {
    std::string name;
    std::unique_ptr<Parser> parser;
  };
  struct Faults {
    size_t count = 0;
    std::string bad_time;  // the cause of the first
  };

  std::optional<std::string> format_key_;
  std::vector<Section> sections_;
  std::vector<Pattern> patterns_;
};

const RegisterParser<MultiFormatParser> registered{"multi_format"};

}  // namespace
}  // namespace lagline
