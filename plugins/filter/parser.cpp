#include <algorithm>

#include "formats/encoding.h"
#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/plugin/filter.h"
#include "plugins/parser/line_parser.h"
#include "plugins/shared/repeated_keys.h"

namespace lagline {
namespace {

constexpr std::string_view kMissingKey = "missing_key";

std::string_view with_question_marks(std::string_view text, Arena& arena) {
  if (is_valid_utf8(text)) return text;
  char* copy = arena.allocate<char>(text.size());
  std::ranges::copy(text, copy);
  for (size_t at = 0, length = 0; at < text.size(); at += std::max<size_t>(length, 1)) {
    length = utf8_sequence_length(text.substr(at));
    if (length == 0) copy[at] = '?';
  }
  return {copy, text.size()};
}

std::string_view concatenate(std::string_view first, std::string_view second, Arena& arena) {
  char* both = arena.allocate<char>(first.size() + second.size());
  std::ranges::copy(second, std::ranges::copy(first, both).out);
  return {both, first.size() + second.size()};
}

class ParserFilter final : public Filter {
 public:
  static void describe(Schema<ParserFilter>& s) {
    using Self = ParserFilter;
    s.summary("Parses the text in one field. A record keeps its time unless the text has one.");
    s.from_fluentd();
    s.option("key_name", &Self::key_).required().help("Field to parse, such as log or $.http.body.");
    s.option("reserve_data", &Self::reserve_data_)
        .defaults_to("false")
        .help("Add the parsed fields to the record, and pass on a record that does not parse.");
    s.option("reserve_time", &Self::reserve_time_).defaults_to("false").help("Keep the time even if the text has one.");
    s.option("remove_key_name_field", &Self::remove_key_)
        .defaults_to("false")
        .help("With reserve_data, remove the field once it has been parsed.");
    s.option("inject_key_prefix", &Self::prefix_).help("Put this before the name of each parsed field.");
    s.option("hash_value_field", &Self::nest_under_).help("Put the parsed fields into an object of this name.");
    s.option("replace_invalid_sequence", &Self::replace_invalid_)
        .defaults_to("false")
        .help("Parse the text with `?` for each byte that is not UTF-8.");
    s.option("emit_invalid_record_to_error", &Self::reports_invalid_)
        .defaults_to("true")
        .help("Log a record that does not parse, and send it to @ERROR. It is counted either way.");
    s.section("parse", &Self::parser_).required().help("How the text becomes fields.");
    s.example({.config = "key_name log\nreserve_data true\nremove_key_name_field true\n<parse>\n  @type json\n</parse>",
               .in = R"({"pod":"cart-1","log":"{\"code\":500}\n"})",
               .out = R"({"pod":"cart-1","code":500})"});
  }

  void apply(Batch& batch, Batch& rejected, Reporter& reporter) const override {
    std::vector<Record> originals = std::exchange(batch.records, {});
    const Parsed parsed = parse(originals, batch);
    batch.records.reserve(originals.size());

    auto fault = parsed.faults.begin();
    size_t text = 0;
    size_t first = 0;
    for (Record& original : originals) {
      const bool has_text = text < parsed.owners.size() && parsed.owners[text] == &original;
      const size_t end = has_text ? parsed.ends[text] : first;
      const std::span<const Record> results = std::span(parsed.records).subspan(first, end - first);
      if (has_text && fault != parsed.faults.end() && fault->text == text) {
        report(original, *fault++, results.empty() && !reserve_data_, rejected, reporter);
      } else if (results.empty()) {
        report(original, fault_without_cause(original), !reserve_data_, rejected, reporter);
      }
      merge(original, results, batch);
      // A text that holds several records counts as that many input records.
      if (results.size() > 1) reporter.count_in(results.size() - 1);
      first = end;
      text += has_text ? 1 : 0;
    }
  }

 private:
  struct Fault {
    size_t text;
    std::string_view reason;
    std::string cause;
  };

  /// The results of parsing the texts of one batch.
  struct Parsed {
    std::vector<const Record*> owners;  // of each text
    std::vector<size_t> ends;           // of each text's records
    std::vector<Record> records;
    std::vector<Fault> faults;  // each text's first
  };

  /// Leaves `batch` without records, as it was, but with their bytes.
  Parsed parse(const std::vector<Record>& originals, Batch& batch) const {
    Parsed parsed;
    std::vector<std::string_view> texts;
    std::vector<Instant> times;
    for (const Record& original : originals) {
      const Value* value = key_.find(original);
      if (value == nullptr || !value->is_text()) continue;
      parsed.owners.push_back(&original);
      texts.push_back(replace_invalid_ ? with_question_marks(value->as_text(), batch.arena()) : value->as_text());
      times.push_back(original.time);
    }
    parsed.ends.resize(texts.size());
    batch.records.reserve(texts.size());
    parser_->parse_fields({texts, times, parsed.ends}, batch, [&](const Parser::BadLine& bad) {
      if (!parsed.faults.empty() && parsed.faults.back().text == bad.index) return;
      parsed.faults.push_back({bad.index, bad.reason, std::string(reports_invalid_ ? bad.cause : "")});
    });
    parsed.records = std::exchange(batch.records, {});
    return parsed;
  }

  [[nodiscard]] Fault fault_without_cause(const Record& original) const {
    const Value* value = key_.find(original);
    if (value == nullptr || value->is_null()) return {0, kMissingKey, "it is missing"};
    return {0, kUnmatchedLine, value->is_text() ? "it is empty" : "it is not text"};
  }

  void report(const Record& original, const Fault& fault, bool is_dropped, Batch& rejected, Reporter& reporter) const {
    Reporter::Explanation explain;
    if (reports_invalid_) {
      rejected.add_copy(original);
      explain = [&] {
        return fmt::format("cannot parse the field {}: {}; tag {}, record {}", key_.text(), fault.cause,
                           printable(rejected.tag), printable(to_json(original.object())));
      };
    }
    is_dropped ? reporter.count_dropped(fault.reason, 1, explain) : reporter.count_event(fault.reason, 1, explain);
  }

  void merge(Record& original, std::span<const Record> results, Batch& batch) const {
    if (results.empty() && reserve_data_) {
      if (nest_under_ && original.find(*nest_under_) == nullptr) original.append(*nest_under_, Value::object({}));
      batch.records.push_back(original);
    }
    if (!results.empty() && reserve_data_ && remove_key_) key_.remove(original);
    for (Record result : results) {
      if (prefix_) {
        for (Field& field : result.fields()) field.key = concatenate(*prefix_, field.key, batch.arena());
      }
      const bool has_own_time = !reserve_time_ && !result.time_is_estimated;
      if (reserve_time_) result.time = original.time;
      result.take_context_of(original);
      if (has_own_time) result.time_is_estimated = false;
      if (!reserve_data_ && !nest_under_) {
        batch.records.push_back(result);
        continue;
      }
      Record& merged = reserve_data_ ? batch.add(result.time, original.object()) : batch.add(result.time);
      merged.take_context_of(result);
      if (nest_under_) {
        merged.set(*nest_under_, result.object());
      } else {
        for (const Field& field : result.fields()) merged.append(field.key, field.value);
        merge_repeated_keys(merged);
      }
    }
  }

  FieldPath key_;
  bool reserve_data_ = false;
  bool reserve_time_ = false;
  bool remove_key_ = false;
  std::optional<std::string> prefix_;
  std::optional<std::string> nest_under_;
  bool replace_invalid_ = false;
  bool reports_invalid_ = true;
  std::unique_ptr<Parser> parser_;
};

const Register<ParserFilter> registered{"parser"};

}  // namespace
}  // namespace lagline
