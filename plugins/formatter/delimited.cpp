// The formats that write a record as a row of cells: csv, tsv and ltsv.

#include "formats/text.h"
#include "pipeline/plugin/formatter.h"
#include "plugins/formatter/formula_guard.h"
#include "plugins/formatter/line_ending.h"

namespace lagline {
namespace {

constexpr std::string_view kTabSeparated = "text/tab-separated-values";

/// Valid until the next call with the same `scratch`.
std::string_view text_of(const Value* value, std::string& scratch) {
  if (value != nullptr && value->is_text()) return value->as_text();
  scratch.clear();
  if (value != nullptr) append_text(scratch, *value);
  return scratch;
}

void resolve_delimiter(std::string& delimiter, const Setup& setup) {
  if (delimiter == "TAB" || delimiter == "\\t") delimiter.assign(1, '\t');
  if (delimiter.empty()) fail_at(setup.where("delimiter"), "delimiter: it cannot be empty");
}

struct Replacement {
  std::string from;  // not empty
  std::string to;
};

void append_replacing(std::string& out, std::string_view text, std::span<const Replacement> replacements) {
  const auto occurs = [&](const Replacement& each) { return text.find(each.from) != std::string_view::npos; };
  if (std::ranges::none_of(replacements, occurs)) return void(out += text);
  while (!text.empty()) {
    const auto found =
        std::ranges::find_if(replacements, [&](const auto& each) { return text.starts_with(each.from); });
    out += found != replacements.end() ? std::string_view(found->to) : text.substr(0, 1);
    text.remove_prefix(found != replacements.end() ? found->from.size() : 1);
  }
}

struct CsvFormat final : Formatter {
  std::vector<FieldPath> fields;
  std::string delimiter;
  bool force_quotes = true;
  FormulaGuard guard;
  LineEnding ending;

  static void describe(Schema<CsvFormat>& s) {
    s.summary("Chosen fields as a row of CSV, with no header.");
    s.from_fluentd();
    s.option("fields", &CsvFormat::fields).required().help("The fields to write. A missing one is empty.");
    s.option("delimiter", &CsvFormat::delimiter).defaults_to(",").help("What stands between them. TAB is a tab.");
    s.option("force_quotes", &CsvFormat::force_quotes).defaults_to("true").help("Quote even those that need none.");
    s.include(&CsvFormat::guard);
    s.include(&CsvFormat::ending);
    s.example({.config = "@type csv\nfields a,$.b.c,d",
               .in = R"({"a":"say \"hi\"","b":{"c":2}})",
               .out = "\"say \"\"hi\"\"\",\"2\",\"\"\n"});
  }

  void configure(const Setup& setup) {
    resolve_delimiter(delimiter, setup);
    if (fields.empty()) fail_at(setup.where("fields"), "fields: it cannot be empty");
  }

  void format(const Batch& batch, std::string& out) const override {
    const Replacement doubled_quote{"\"", "\"\""};
    std::string scratch;
    for (const Record& record : batch.records) {
      for (const FieldPath& field : fields) {
        if (&field != fields.data()) out += delimiter;
        const Value* value = field.find(record);
        const std::string_view text = text_of(value, scratch);
        const bool is_quoted = force_quotes || (value != nullptr && !value->is_null() && needs_quotes(text));
        if (is_quoted) out += '"';
        out += guard.prefix_for(text);
        append_replacing(out, text, {&doubled_quote, 1});
        if (is_quoted) out += '"';
      }
      out += ending.text();
    }
  }

  [[nodiscard]] std::string_view media_type() const override { return "text/csv"; }

 private:
  [[nodiscard]] bool needs_quotes(std::string_view text) const {
    return text.empty() || text.find_first_of("\"\r\n") != std::string_view::npos ||
           text.find(delimiter) != std::string_view::npos;
  }
};

struct TsvFormat final : Formatter {
  std::vector<std::string> keys;
  std::string delimiter;
  FormulaGuard guard;
  LineEnding ending;

  static void describe(Schema<TsvFormat>& s) {
    s.summary("Chosen fields with tabs between them. A tab or line break in a value is then written as an escape.");
    s.from_fluentd();
    s.option("keys", &TsvFormat::keys).required().help("The fields to write. A missing one is empty.");
    s.option("delimiter", &TsvFormat::delimiter).defaults_to("TAB").help("What stands between them.");
    s.include(&TsvFormat::guard);
    s.include(&TsvFormat::ending);
    s.example({.config = "@type tsv\nkeys b,a\ndelimiter ;", .in = R"({"a":1,"b":"x"})", .out = "x;1\n"});
  }

  void configure(const Setup& setup) {
    resolve_delimiter(delimiter, setup);
    if (delimiter == "\t") escapes_ = {{"\t", "\\t"}, {"\n", "\\n"}, {"\r", "\\r"}};
  }

  void format(const Batch& batch, std::string& out) const override {
    std::string scratch;
    for (const Record& record : batch.records) {
      for (const std::string& key : keys) {
        if (&key != keys.data()) out += delimiter;
        append_cell(out, text_of(record.find(key), scratch));
      }
      out += ending.text();
    }
  }

  [[nodiscard]] std::string_view media_type() const override { return kTabSeparated; }

 private:
  void append_cell(std::string& out, std::string_view text) const {
    // Only tabs have escapes. With another delimiter a value can hold one, and so start a further cell.
    for (size_t end = 0; escapes_.empty(); text.remove_prefix(end)) {
      const size_t at_delimiter = text.find(delimiter);
      end = std::min(at_delimiter, text.find_first_of("\r\n"));
      if (end == std::string_view::npos) break;
      out += guard.prefix_for(text.substr(0, end));
      end += end == at_delimiter ? delimiter.size() : 1;
      out += text.substr(0, end);
    }
    out += guard.prefix_for(text);
    append_replacing(out, text, escapes_);
  }

  std::vector<Replacement> escapes_;
};

struct LtsvFormat final : Formatter {
  std::string delimiter;
  std::string label_delimiter;
  std::string replacement;
  LineEnding ending;

  static void describe(Schema<LtsvFormat>& s) {
    s.summary("Every field as label:value, with tabs between them.");
    s.from_fluentd();
    s.option("delimiter", &LtsvFormat::delimiter).defaults_to("TAB").help("What stands between fields.");
    s.option("label_delimiter", &LtsvFormat::label_delimiter).defaults_to(":").help("What follows a label.");
    s.option("replacement", &LtsvFormat::replacement)
        .defaults_to(" ")
        .help("What is written for a delimiter or a line break within a field.");
    s.include(&LtsvFormat::ending);
    s.example({.config = "@type ltsv\ndelimiter ;", .in = R"({"a":1,"b":"x;y"})", .out = "a:1;b:x y\n"});
  }

  void configure(const Setup& setup) {
    resolve_delimiter(delimiter, setup);
    in_labels_ = in_values_ = {{delimiter, replacement}, {"\n", replacement}, {"\r", replacement}};
    if (!label_delimiter.empty()) in_labels_.push_back({label_delimiter, replacement});
  }

  void format(const Batch& batch, std::string& out) const override {
    std::string scratch;
    for (const Record& record : batch.records) {
      for (const Field& field : record.fields()) {
        if (&field != record.fields().data()) out += delimiter;
        append_replacing(out, field.key, in_labels_);
        out += label_delimiter;
        append_replacing(out, text_of(&field.value, scratch), in_values_);
      }
      out += ending.text();
    }
  }

  [[nodiscard]] std::string_view media_type() const override { return kTabSeparated; }

 private:
  std::vector<Replacement> in_labels_;
  std::vector<Replacement> in_values_;
};

const Register<CsvFormat> csv_registered{"csv"};
const Register<TsvFormat> tsv_registered{"tsv"};
const Register<LtsvFormat> ltsv_registered{"ltsv"};

}  // namespace
}  // namespace lagline
