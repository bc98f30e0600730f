#include "formats/text.h"
#include "formats/time/any_time.h"
#include "pipeline/plugin/filter.h"
#include "plugins/filter/record_transformer/blueprint.h"
#include "plugins/shared/modification.h"

namespace lagline {
namespace {

class RecordTransformer {
 public:
  using PerBatch = ruby::BatchMemo;

  static void describe(Schema<RecordTransformer>& s) {
    using Self = RecordTransformer;
    s.summary("Sets fields from placeholders or Ruby, each of which sees the record as it came.");
    s.from_fluentd();
    s.section("record", &Self::record_sections_)
        .help("Lines of `key value` to set. Both may hold `${...}`, also within a value that is JSON.");
    s.option("enable_ruby", &Self::enable_ruby_)
        .defaults_to("false")
        .help(R"(Read `${...}` as Ruby. Without it there are tag, hostname, time, tag_parts[N], tag_prefix[N], )"
              R"(tag_suffix[N] and record["key"].)");
    s.option("auto_typecast", &Self::auto_typecast_)
        .defaults_to("true")
        .help("A value that is one `${...}` keeps the type of its result.");
    s.option("renew_record", &Self::renew_record_).defaults_to("false").help("Start from an empty record.");
    s.option("keep_keys", &Self::keep_keys_).help("Top-level fields that renew_record keeps.");
    s.option("renew_time_key", &Self::renew_time_key_).help("A field of the result that becomes the event time.");
    s.option("remove_keys", &Self::remove_keys_).help("Fields to remove at the end, such as user, $.http.cookie.");
    s.example(
        {.config =
             "remove_keys user\n<record>\n  who {\"name\": \"${record[\\\"user\\\"]}\", \"in\": \"${tag}\"}\n</record>",
         .in = R"({"user":"Ada"})",
         .out = R"({"who":{"name":"Ada","in":"app"}})"});
  }

  void configure(const Setup& setup) {
    if (!keep_keys_.empty() && !renew_record_) fail_at(setup.where("keep_keys"), "keep_keys needs renew_record true");
    for (const Section& section : record_sections_) {
      for (const Parameter& line : section.parameters) {
        try {
          fields_.emplace_back(line, Blueprint::Style{enable_ruby_, auto_typecast_}, setup);
        } catch (const Error& error) {
          setup.add_error(error);
        }
      }
    }
  }

  Verdict filter(Record& record, std::string_view tag, PerBatch& memo) const {
    const auto failure = change_or_undo(record, [&] { record = transformed(record, tag, memo); });
    return failure ? Verdict::reject(*failure) : Verdict::keep();
  }

 private:
  Record transformed(Record& original, std::string_view tag, PerBatch& memo) const {
    Record result =
        renew_record_ ? with_only(original, keep_keys_) : Record(original.arena(), original.time, original.object());
    // Its text in the record has no fraction of a second.
    std::optional<ruby::Object> built_time;
    for (const Blueprint& field : fields_) {
      const Blueprint::Built built = field.build(original, tag, result, memo);
      result.set(built.key, built.value.stored(result.arena()));
      if (built.key == renew_time_key_) built_time = built.value;
    }
    if (const Value* value = renew_time_key_ ? result.find(*renew_time_key_) : nullptr;
        value != nullptr && !value->is_null()) {
      const Result<Moment> moment = moment_of(built_time.value_or(*value), result);
      const Result<Instant> time = moment ? moment->instant() : moment.failure();
      if (!time) fail("renew_time_key: {} is no time: {}", printable(to_text(*value), 60), time.reason());
      result.time = *time;
    }
    for (const FieldPath& path : remove_keys_) path.remove(result);
    return result;
  }

  /// A number is seconds since 1970, read as the decimal that it prints as.
  [[nodiscard]] Result<Moment> moment_of(const ruby::Object& object, const Record& record) const {
    if (object.is(ruby::kCalendarTypes)) return object.as<ruby::ZonedTime>().moment;
    if (object.is(ruby::Type::EventTime)) return Moment::of(object.value().as_time());
    thread_local std::string text;
    text.clear();
    (object.is(ruby::Type::Rational) ? Value::real(object.to_float()) : object).append_to_s(text);
    if (parse_real(text)) return parse_epoch(text, kNanosPerSecond);
    return parse_spelt_time(text, {zone_, record.time});
  }

  std::vector<Section> record_sections_;
  bool enable_ruby_ = false;
  bool auto_typecast_ = true;
  bool renew_record_ = false;
  std::vector<std::string> keep_keys_;
  std::optional<std::string> renew_time_key_;
  std::vector<FieldPath> remove_keys_;

  std::vector<Blueprint> fields_;
  TimeZone zone_ = TimeZone::local();
};

const RegisterFilter<RecordTransformer> registered{"record_transformer"};

}  // namespace
}  // namespace lagline
