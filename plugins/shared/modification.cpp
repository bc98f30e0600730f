#include "plugins/shared/modification.h"

#include <array>

#include "pipeline/ruby/runtime/substitution.h"
#include "pipeline/ruby/this_machine.h"

namespace lagline {

void Modification::Replace::describe(Schema<Replace>& s) {
  s.option("key", &Replace::key).required().help("Top-level field to change.");
  s.option("expression", &Replace::expression).required().help("What to look for.");
  s.option("replace", &Replace::replacement).required().help(R"(What to put there; \1 and \k<name> are groups.)");
}

void Modification::Replace::configure(const Setup& setup) const {
  located_at(setup.where("replace"), [&] { ruby::check_replacement(expression, replacement); });
}

void Modification::Replace::apply(Record& record) const {
  const Value* value = record.find(key);
  if (value == nullptr || value->is_null()) return;
  if (!value->is_text()) fail("the field {} is not text, so <replace> cannot change it", key);
  record.set(key, ruby::substitute(value->as_text(), ruby::Object(&expression), Value::text(replacement),
                                   ruby::Occurrences::All, record.arena()));
}

void Modification::describe(Schema<Modification>& s) {
  s.option("prepare_value", &Modification::prepare_value_)
      .help("Ruby to run once, at load. The @variables that it sets can be read in `${...}`.");
  s.section("record", &Modification::record_sections_)
      .help("Lines of `key value` to set, top to bottom. A value may hold Ruby in `${...}`.");
  s.option("remove_keys", &Modification::remove_keys_).help("Fields to remove, such as user, $.http.cookie.");
  s.option("whitelist_keys", &Modification::whitelist_)
      .help("The only top-level fields to keep, in this order, besides those that <record> sets.");
  s.section("replace", &Modification::replacements_).help("Replaces every match in one field.");
  s.option("char_encoding", &Modification::char_encoding_)
      .help("With from:to, converts all text values and replaces invalid bytes. One name alone changes no bytes.");
}

void Modification::configure(const Setup& setup) {
  if (remove_keys_ && whitelist_) {
    fail_at(setup.where("whitelist_keys"), "remove_keys and whitelist_keys cannot be used together");
  }
  if (prepare_value_) {
    prepared_ = ruby::prepare(prepare_value_->value, prepare_value_->value_at, {&this_machine(), &setup.clock()});
  }
  for (const Section& section : record_sections_) {
    for (const Parameter& line : section.parameters) {
      if (whitelist_) whitelist_->push_back(line.key);
      try {
        assignments_.push_back({line.key, compile(line, setup)});
      } catch (const Error& error) {
        setup.add_error(error);
      }
    }
  }
  if (char_encoding_) located_at(setup.where("char_encoding"), [&] { choose_encodings(*char_encoding_, setup); });
}

ruby::Template Modification::compile(const Parameter& line, const Setup& setup) const {
  const std::array variables{ruby::kRecord, ruby::kTag, ruby::kTagParts, ruby::kEventTime};
  if (line.kind == Parameter::Kind::Default) fail_at(line.value_at, "a line of <record> has no default to use");
  const std::string text = line.kind == Parameter::Kind::Nil ? "${nil}" : line.value;
  return {text, line.value_at, {variables, {&this_machine(), &setup.clock()}, prepared_}};
}

void Modification::choose_encodings(std::string_view option, const Setup& setup) {
  if (const size_t colon = option.find(':'); colon != std::string_view::npos) {
    transcoder_.emplace(option.substr(0, colon), option.substr(colon + 1));
  } else if (Transcoder(option, "UTF-8").changes_encoding()) {
    // One name only labels the bytes, and here all text is taken for UTF-8 already.
    setup.warn(setup.where("char_encoding"),
               fmt::format("char_encoding {0} alone has no effect; write {0}:utf-8 to convert from it", option));
  }
}

void Modification::apply(Record& record, std::string_view tag, ruby::BatchCache& memo) const {
  for (const auto& [key, value] : assignments_) record.set(key, value.evaluate(record, tag, nullptr, &memo));
  if (remove_keys_) {
    for (const FieldPath& path : *remove_keys_) path.remove(record);
  }
  if (whitelist_) record = with_only(record, *whitelist_);
  for (const Replace& replacement : replacements_) replacement.apply(record);
  if (transcoder_) {
    for (Field& field : record.fields()) field.value = transcoder_->convert(field.value, record.arena());
  }
}

Record with_only(const Record& record, std::span<const std::string> keys) {
  Record kept(record.arena(), record.time);
  kept.take_context_of(record);
  for (const std::string& key : keys) {
    if (const Value* value = record.find(key)) kept.set(key, *value);
  }
  return kept;
}

}  // namespace lagline
