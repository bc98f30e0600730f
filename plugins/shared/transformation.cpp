#include "plugins/shared/transformation.h"

#include "formats/text.h"
#include "formats/time/any_time.h"
#include "plugins/shared/modification.h"

namespace lagline {

void Transformation::describe(Schema<Transformation>& s) {
  using Self = Transformation;
  s.section("record", &Self::record_sections_)
      .help("Lines of `key value` to set. Both may hold `${...}`, also within a value that is JSON.");
  s.option("renew_record", &Self::renew_record_).defaults_to("false").help("Start from an empty record.");
  s.option("keep_keys", &Self::keep_keys_).help("Top-level fields that renew_record keeps.");
  s.option("renew_time_key", &Self::renew_time_key_).help("A field of the result that becomes the event time.");
  s.option("remove_keys", &Self::remove_keys_).help("Fields to remove at the end, such as user, $.http.cookie.");
}

void Transformation::configure(const Setup& setup, FieldTemplate::Style style) {
  if (!keep_keys_.empty() && !renew_record_) fail_at(setup.where("keep_keys"), "keep_keys needs renew_record true");
  for (const Section& section : record_sections_) {
    for (const Parameter& line : section.parameters) {
      try {
        fields_.emplace_back(line, style, setup);
      } catch (const Error& error) {
        setup.add_error(error);
      }
    }
  }
}

Record Transformation::apply(Record& original, std::string_view tag, ruby::BatchCache& memo) const {
  Record result = renew_record_ ? with_only(original, keep_keys_) : original.shallow_copy(original.arena());
  // Its text in the record has no fraction of a second.
  std::optional<ruby::Object> built_time;
  for (const FieldTemplate& field : fields_) {
    const FieldTemplate::Built built = field.build(original, tag, result, memo);
    result.set(built.key, built.value.stored(result.arena()));
    if (built.key == renew_time_key_) built_time = built.value;
  }
  if (const Value* value = renew_time_key_ ? result.find(*renew_time_key_) : nullptr;
      value != nullptr && !value->is_null()) {
    const Result<Moment> moment = moment_of(built_time.value_or(*value), result);
    const Result<Instant> time = moment ? moment->instant() : moment.failure();
    if (!time) fail("renew_time_key: {} is no time: {}", printable(to_text(*value), 60), time.reason());
    result.set_parsed_time(*time);
  }
  for (const FieldPath& path : remove_keys_) path.remove(result);
  return result;
}

/// A number is seconds since 1970, read as the decimal that it prints as.
Result<Moment> Transformation::moment_of(const ruby::Object& object, const Record& record) const {
  if (object.is(ruby::kCalendarTypes)) return object.as<ruby::ZonedTime>().moment;
  if (object.is(ruby::Type::EventTime)) return Moment::of(object.value().as_time());
  thread_local std::string text;
  text.clear();
  (object.is(ruby::Type::Rational) ? Value::real(object.to_float()) : object).append_to_s(text);
  if (parse_real(text)) return parse_epoch(text, kNanosPerSecond);
  return parse_spelt_time(text, {zone_, record.time});
}

}  // namespace lagline
