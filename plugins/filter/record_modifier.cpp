#include <array>

#include "formats/encoding.h"
#include "formats/ruby/expression.h"
#include "formats/ruby/substitution.h"
#include "pipeline/os/machine.h"
#include "pipeline/plugin/filter.h"

namespace lagline {
namespace {

struct Replace {
  std::string key;
  Regex expression;
  std::string replacement;

  static void describe(Schema<Replace>& s) {
    s.option("key", &Replace::key).required().help("Top-level field to change.");
    s.option("expression", &Replace::expression).required().help("What to look for.");
    s.option("replace", &Replace::replacement).required().help(R"(What to put there; \1 and \k<name> are groups.)");
  }

  void configure(const Setup& setup) const {
    located_at(setup.where("replace"), [&] { ruby::check_replacement(expression, replacement); });
  }

  void apply(Record& record) const {
    const Value* value = record.find(key);
    if (value == nullptr || value->is_null()) return;
    if (!value->is_text()) fail("the field {} is not text, so <replace> cannot change it", key);
    record.set(key, ruby::substitute(value->as_text(), ruby::Object(&expression), Value::text(replacement),
                                     ruby::Occurrences::All, record.arena()));
  }
};

class RecordModifier {
 public:
  static void describe(Schema<RecordModifier>& s) {
    s.summary("Changes fields: first <record>, then the key lists, <replace> and the encoding.");
    s.from_fluentd();
    s.section("record", &RecordModifier::record_sections_)
        .help("Lines of `key value` to set, top to bottom. A value may hold Ruby in `${...}`.");
    s.option("remove_keys", &RecordModifier::remove_keys_).help("Fields to remove, such as user, $.http.cookie.");
    s.option("whitelist_keys", &RecordModifier::whitelist_)
        .help("The only top-level fields to keep, in this order, besides those that <record> sets.");
    s.section("replace", &RecordModifier::replacements_).help("Replaces every match in one field.");
    s.option("char_encoding", &RecordModifier::char_encoding_)
        .help("With from:to, converts all text values and replaces invalid bytes. One name alone changes no bytes.");
    s.refuse("prepare_value", "it needs a whole Ruby; write the value out in each ${...} that uses it");
    s.example({.config = "remove_keys password\n<record>\n  user ${record['user'].downcase}\n</record>",
               .in = R"({"user":"Ada","password":"x"})",
               .out = R"({"user":"ada"})"});
  }

  void configure(const Setup& setup) {
    if (remove_keys_ && whitelist_) {
      fail_at(setup.where("whitelist_keys"), "remove_keys and whitelist_keys cannot be used together");
    }
    for (const Section& section : record_sections_) {
      for (const Parameter& line : section.parameters) compile(line, setup);
    }
    if (char_encoding_) located_at(setup.where("char_encoding"), [&] { choose_encodings(*char_encoding_, setup); });
  }

  Verdict filter(Record& record, std::string_view tag) const {
    // Values never change in place, so the top-level fields are all that it takes to undo a record's changes.
    thread_local std::vector<Field> original;
    original.assign(record.fields().begin(), record.fields().end());
    try {
      modify(record, tag);
      return Verdict::keep();
    } catch (const Error& error) {
      record = Record(record.arena(), record.time, Value::object(original));
      return Verdict::reject(error.what());
    }
  }

 private:
  struct Assignment {
    std::string key;
    ruby::Template value;
  };

  void compile(const Parameter& line, const Setup& setup) {
    const std::array variables{ruby::kRecord, ruby::kTag, ruby::kTagParts, ruby::kEventTime};
    if (whitelist_) whitelist_->push_back(line.key);
    try {
      if (line.kind == Parameter::Kind::Default) fail_at(line.value_at, "a line of <record> has no default to use");
      const std::string text = line.kind == Parameter::Kind::Nil ? "${nil}" : line.value;
      assignments_.push_back({line.key, {text, line.value_at, {variables, {&this_machine(), &setup.clock()}}}});
    } catch (const Error& error) {
      setup.add_error(error);
    }
  }

  void choose_encodings(std::string_view option, const Setup& setup) {
    if (const size_t colon = option.find(':'); colon != std::string_view::npos) {
      transcoder_.emplace(option.substr(0, colon), option.substr(colon + 1));
    } else if (Transcoder(option, "UTF-8").changes_encoding()) {
      // One name only labels the bytes, and here all text is taken for UTF-8 already.
      setup.warn(setup.where("char_encoding"),
                 fmt::format("char_encoding {0} alone has no effect; write {0}:utf-8 to convert from it", option));
    }
  }

  void modify(Record& record, std::string_view tag) const {
    for (const Assignment& assignment : assignments_)
      record.set(assignment.key, assignment.value.evaluate(record, tag));
    if (remove_keys_) {
      for (const FieldPath& path : *remove_keys_) path.remove(record);
    }
    if (whitelist_) keep_whitelisted(record, *whitelist_);
    for (const Replace& replacement : replacements_) replacement.apply(record);
    if (transcoder_) {
      for (Field& field : record.fields()) field.value = transcoder_->convert(field.value, record.arena());
    }
  }

  static void keep_whitelisted(Record& record, const std::vector<std::string>& keys) {
    Record kept(record.arena(), record.time);
    for (const std::string& key : keys) {
      if (const Value* value = record.find(key)) kept.set(key, *value);
    }
    record = kept;
  }

  std::vector<Section> record_sections_;
  std::optional<std::vector<FieldPath>> remove_keys_;
  std::optional<std::vector<std::string>> whitelist_;
  std::vector<Replace> replacements_;
  std::optional<std::string> char_encoding_;

  std::vector<Assignment> assignments_;
  std::optional<Transcoder> transcoder_;
};

const RegisterFilter<RecordModifier> registered{"record_modifier"};

}  // namespace
}  // namespace lagline
