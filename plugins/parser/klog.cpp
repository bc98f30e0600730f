// The parsers kubernetes and multiline_kubernetes, for the klog format of Kubernetes's own components.

#include "plugins/parser/named_groups.h"

namespace lagline {
namespace {

struct KlogParser {
  ParseOptions common;
  Regex expression;

  static void describe(Schema<KlogParser>& s) {
    s.summary("Reads the klog lines of kubelet and its like into severity, pid, source and message.");
    s.from_fluentd();
    s.include(&KlogParser::common);
    s.example({.in = "I0305 10:02:03.045678     123 main.go:45] ready",
               .out = R"({"severity":"I","pid":"123","source":"main.go:45","message":"ready"})"});
  }

  void configure(const Setup& setup) {
    expression =
        Regex(R"(^(?<severity>\w)(?<time>\d{4} \S+)\s+(?<pid>\d+)\s+(?<source>[^\] ]+)\](?: |$)(?<message>.*))",
              {.dot_matches_newline = true});
    common.configure(setup, {.formats = {"%m%d %H:%M:%S.%N"}});
  }

  void read(const Line& line) const { read_groups(expression, common, line); }
};

struct MultilineKlogParser : KlogParser {
  LineGrouping line_grouping;

  static void describe(Schema<MultilineKlogParser>& s) {
    s.summary("Like kubernetes, but tail joins the lines that follow a klog line to its message.");
    s.from_fluentd();
    s.include<ParseOptions>(&KlogParser::common);
  }

  void configure(const Setup& setup) {
    KlogParser::configure(setup);
    // With the clock time, so that a message's line such as "12345 items" starts no record.
    line_grouping = {Regex(R"(^\w\d{4} \d\d:)", {}), expression};
  }
};

const RegisterParser<KlogParser> klog_registered{"kubernetes"};
const RegisterParser<MultilineKlogParser> multiline_klog_registered{"multiline_kubernetes"};

}  // namespace
}  // namespace lagline
