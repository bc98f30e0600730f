// The parsers that cut a line at a delimiter: csv, tsv and ltsv. All three skip blank lines.

#include <algorithm>

#include "formats/csv.h"
#include "formats/text.h"
#include "plugins/parser/parse_options.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

constexpr size_t kNone = std::string_view::npos;

void check_delimiter(std::string& delimiter, const Setup& setup, std::string_view option) {
  if (delimiter.empty()) fail_at(setup.where(option), "{} cannot be empty", option);
  // Outside double quotes the config keeps the backslash, but the user means a tab.
  if (delimiter == "\\t") delimiter = "\t";
}

/// A field of a record often ends in the newline that an application wrote.
std::string_view without_newline(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  return text;
}

/// What csv and tsv share.
struct Columns {
  std::vector<std::string> keys;
  ParseOptions common;
  Reporter* reporter = nullptr;

  static void describe(Schema<Columns>& s) {
    s.option("keys", &Columns::keys).required().help("The names of the columns, in order.");
    s.include(&Columns::common);
  }

  void configure(const Setup& setup) {
    if (keys.empty()) fail_at(setup.where("keys"), "keys names no column");
    common.configure(setup, {.key = std::nullopt});
    reporter = &setup.reporter();
  }

  void add_record(std::span<const Value> values, const Line& line) const {
    if (values.size() != keys.size()) {
      reporter->count_event("column_count", 1, [&] {
        return fmt::format("a line has {} columns, but keys names {}; check keys and delimiter: {}", values.size(),
                           keys.size(), printable(line.text));
      });
    }
    Record& record = line.add_record();
    for (size_t i = 0; i < keys.size(); ++i) record.set(keys[i], i < values.size() ? values[i] : Value());
    common.finish(line);
  }
};

struct CsvParser {
  std::string delimiter;
  Columns columns;

  static void describe(Schema<CsvParser>& s) {
    s.summary("Reads a line of CSV. An empty or missing column is null, and those without a key are left out.");
    s.from_fluentd();
    s.option("delimiter", &CsvParser::delimiter).defaults_to(",").help("What separates the columns.");
    s.include(&CsvParser::columns);
    s.example({.config = "keys user,note,size",
               .in = R"(ann,"says ""hi"", twice",)",
               .out = R"({"user":"ann","note":"says \"hi\", twice","size":null})"});
  }

  void configure(const Setup& setup) {
    check_delimiter(delimiter, setup, "delimiter");
    columns.configure(setup);
  }

  void read(const Line& line) const {
    thread_local std::vector<Value> values;
    thread_local std::vector<Value> next_row;
    CsvReader reader(line.text, delimiter);
    if (line.text.find_first_not_of(" \r\n") == kNone || !reader.next(values, line.batch.arena())) return;
    // This also catches the second half of a row that has a line break within quotes.
    if (reader.had_open_quote() || std::ranges::count(line.text, '"') % 2 != 0) {
      return line.reject(kUnmatchedLine, "a quote has no partner on its line");
    }
    if (reader.next(next_row, line.batch.arena())) return line.reject(kUnmatchedLine, "it holds more than one row");
    columns.add_record(values, line);
  }
};

struct TsvParser {
  std::string delimiter;
  Columns columns;

  static void describe(Schema<TsvParser>& s) {
    s.summary("Reads columns that have no quoting. A missing one is null, and the last takes the rest of the line.");
    s.from_fluentd();
    s.option("delimiter", &TsvParser::delimiter)
        .defaults_to("\\t")
        .help("What separates the columns. One blank stands for any run of white space.");
    s.include(&TsvParser::columns);
    s.example({.config = "keys level,message\ndelimiter \" \"",
               .in = "WARN  disk is full",
               .out = R"({"level":"WARN","message":"disk is full"})"});
  }

  void configure(const Setup& setup) {
    check_delimiter(delimiter, setup, "delimiter");
    columns.configure(setup);
  }

  void read(const Line& line) const {
    thread_local std::vector<Value> values;
    values.clear();
    std::string_view rest = without_newline(line.text);
    if (rest.find_first_not_of(' ') == kNone) return;
    const bool by_blanks = delimiter == " ";
    for (size_t end = 0; end != kNone;) {
      if (by_blanks) rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
      end = by_blanks ? rest.find_first_of(" \t") : rest.find(delimiter);
      if (values.size() + 1 == columns.keys.size()) end = kNone;
      values.push_back(Value::text(rest.substr(0, end)));
      if (end != kNone) rest.remove_prefix(end + delimiter.size());
    }
    columns.add_record(values, line);
  }
};

struct LtsvParser {
  std::string delimiter;
  std::optional<Regex> delimiter_pattern;
  std::string label_delimiter;
  ParseOptions common;

  static void describe(Schema<LtsvParser>& s) {
    s.summary("Reads `label:value` pairs. A piece without a label is left out.");
    s.from_fluentd();
    s.option("delimiter", &LtsvParser::delimiter).defaults_to("\\t").help("What separates the pairs.");
    s.option("delimiter_pattern", &LtsvParser::delimiter_pattern).help("Takes the place of delimiter.");
    s.option("label_delimiter", &LtsvParser::label_delimiter).defaults_to(":").help("What ends a label.");
    s.include(&LtsvParser::common);
    s.example({.config = "delimiter_pattern /\\s+/\nlabel_delimiter =",
               .in = "user=ann  path=/?a=b",
               .out = R"({"user":"ann","path":"/?a=b"})"});
  }

  void configure(const Setup& setup) {
    check_delimiter(delimiter, setup, "delimiter");
    check_delimiter(label_delimiter, setup, "label_delimiter");
    if (delimiter == " " && !delimiter_pattern) delimiter_pattern = Regex("\\s+", {});
    if (delimiter_pattern && delimiter_pattern->matches("")) {
      fail_at(setup.where("delimiter_pattern"), "delimiter_pattern must not match empty text");
    }
    common.configure(setup);
  }

  void read(const Line& line) const {
    const std::string_view text = without_newline(line.text);
    if (trim(text).empty()) return;
    Record& record = line.add_record();
    RegexSubject searched(text);
    for (size_t start = 0; start < text.size();) {
      const std::string_view found = find_delimiter(text, searched, start);
      const std::string_view pair = text.substr(start, found.data() - text.data() - start);
      if (const size_t end = pair.find(label_delimiter); end != kNone) {
        record.append(pair.substr(0, end), Value::text(pair.substr(end + label_delimiter.size())));
      }
      start += pair.size() + found.size();
      if (record.fields().size() <= kMaxPartsOfLine) continue;
      line.batch.records.pop_back();
      return line.reject(kTooManyValuesReason, "it holds more than 262,144 pairs");
    }
    merge_repeated_keys(record);
    if (!record.fields().empty()) return common.finish(line);
    line.batch.records.pop_back();
    line.reject(kUnmatchedLine, "it has no label");
  }

  /// The next delimiter that ends after `start`, or else the end of the text.
  [[nodiscard]] std::string_view find_delimiter(std::string_view text, RegexSubject& searched, size_t start) const {
    if (!delimiter_pattern) return text.substr(std::min(text.find(delimiter, start), text.size()), delimiter.size());
    thread_local RegexMatch match;
    for (size_t from = start; from < text.size(); ++from) {
      if (delimiter_pattern->search(searched, match, from) != Regex::Outcome::Match) break;
      const std::string_view found = match.group(0).value_or(text);
      if (found.data() + found.size() > text.data() + start) return found;
    }
    return text.substr(text.size());
  }
};

const RegisterParser<CsvParser> csv_registered{"csv"};
const RegisterParser<TsvParser> tsv_registered{"tsv"};
const RegisterParser<LtsvParser> ltsv_registered{"ltsv"};

}  // namespace
}  // namespace lagline
