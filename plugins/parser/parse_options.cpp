#include "plugins/parser/parse_options.h"

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {

void ParseOptions::describe(Schema<ParseOptions>& s) {
  using Self = ParseOptions;
  s.option("time_key", &Self::time_key_)
      .help("Field that holds the record's time. It is `time` unless set, except in csv and tsv. nil means none.");
  s.option("time_type", &Self::time_type_)
      .one_of({"string", "unixtime", "float", "mixed"})
      .defaults_to("string")
      .help("How the time is written. An epoch number may count s, ms, µs or ns; unixtime drops its fraction.");
  s.option("time_format", &Self::time_format_)
      .help("A strptime format, or %iso8601. Without it, any unambiguous spelling or epoch number is read.");
  s.option("time_format_fallbacks", &Self::time_format_fallbacks_)
      .help("With time_type mixed: formats, unixtime or float, tried in order after time_format.");
  s.option("keep_time_key", &Self::keep_time_key_)
      .defaults_to("false")
      .help("Leave the time field in the record. cri does unless this is set.");
  s.option("estimate_current_event", &Self::estimate_current_event_)
      .defaults_to("true")
      .help("Give the current time to a record with no time field. If false, its line counts as bad.");
  s.include(&Self::zone_);
  s.option("types", &Self::type_names_)
      .help(
          "Fields to convert, as in `code:integer,took:float`. The other types are string, bool, "
          "`array[:delimiter]` and `time[:zone][:format]`.");
  s.option("null_empty_string", &Self::null_empty_string_).defaults_to("false").help("Turn empty text into null.");
  s.option("null_value_pattern", &Self::null_value_pattern_).help("Turn text that matches this into null.");
}

void ParseOptions::configure(const Setup& setup, const TimeDefaults& defaults) {
  clock_ = &setup.clock();
  reporter_ = &setup.reporter();
  configure_time(setup, defaults);
  located_at(setup.where("types"), [&] {
    for (const auto& [key, name] : type_names_) types_.emplace_back(key, FieldType(name, zone_.zone()));
  });
}

void ParseOptions::add_type(const std::string& key, std::string_view type) {
  FieldType parsed(type, zone_.zone());
  if (std::ranges::none_of(types_, [&](const auto& each) { return each.first == key; })) {
    types_.emplace_back(key, std::move(parsed));
  }
}

void ParseOptions::configure_time(const Setup& setup, const TimeDefaults& defaults) {
  const Parameter* written_key = setup.section().find("time_key");
  if (!time_key_ && (written_key == nullptr || written_key->kind != Parameter::Kind::Nil)) time_key_ = defaults.key;
  if (!time_key_ && !estimate_current_event_) {
    fail_at(setup.where("estimate_current_event"), "estimate_current_event false needs a time_key");
  }
  if (!time_key_ && time_format_) setup.warn(setup.where("time_format"), "time_format needs a time_key to have effect");

  if (setup.section().find("keep_time_key") == nullptr) keep_time_key_ = defaults.keeps_key;

  time_reader_ = TimeReader(zone_.zone());
  if (defaults.is_iso8601_first) time_reader_.add_any_spelling();
  if (time_type_ == TimeType::Unixtime || time_type_ == TimeType::Float) {
    if (time_format_)
      setup.warn(setup.where("time_format"), "time_format needs time_type string or mixed to have effect");
    time_reader_.add(time_type_ == TimeType::Unixtime ? "unixtime" : "float");
    // fluentd would read "2024-03-05" as second 2024, which is never intended.
    time_reader_.add_any_spelling();
  } else if (time_format_) {
    located_at(setup.where("time_format"), [&] { time_reader_.add(*time_format_); });
  } else if (time_type_ == TimeType::String && !defaults.formats.empty()) {
    for (const std::string_view format : defaults.formats) time_reader_.add(format);
    time_reader_.add_any_spelling();
  }

  const Location& fallbacks_at = setup.where("time_format_fallbacks");
  if (time_type_ == TimeType::Mixed) {
    if (!time_format_ && time_format_fallbacks_.empty()) {
      fail_at(setup.where("time_type"), "time_type mixed needs time_format or time_format_fallbacks");
    }
    for (const std::string& way : time_format_fallbacks_) located_at(fallbacks_at, [&] { time_reader_.add(way); });
  } else if (!time_format_fallbacks_.empty()) {
    setup.warn(fallbacks_at, "time_format_fallbacks needs time_type mixed to have effect");
  }
}

bool ParseOptions::finish(Record& record, std::string& cause) const {
  return finish(record, !estimate_current_event_, cause);
}

void ParseOptions::finish(const Line& line) const {
  std::string cause;
  if (finish(line.batch.records.back(), !estimate_current_event_ && !line.has_time, cause)) return;
  line.batch.records.pop_back();
  line.reject(kBadTime, cause);
}

bool ParseOptions::finish(Record& record, bool needs_time, std::string& cause) const {
  const Instant now = record.time;
  if (!take_time(record, needs_time, cause)) return false;
  if (null_empty_string_ || null_value_pattern_) {
    for (Field& field : record.fields()) {
      if (stands_for_null(field.value)) field.value = {};
    }
  }
  for (const auto& [key, type] : types_) convert(record, key, type, now);
  return true;
}

void ParseOptions::convert(Record& record, std::string_view key, const FieldType& type, Instant now) const {
  const Value* value = record.find(key);
  if (value == nullptr) return;
  const Value converted = type.convert(*value, record.arena(), now);
  if (type.misreads(*value)) {
    reporter_->count_event("not_a_number", 1, [&] {
      return fmt::format("the field {} holds {}, which is not written like 1234.5, so types makes {} of it", key,
                         printable(to_json(*value), 80), to_json(converted));
    });
  }
  record.set(key, converted);
}

bool ParseOptions::take_time(Record& record, bool needs_time, std::string& cause) const {
  record.time_is_estimated = true;
  if (!time_key_) return true;
  const Value* value = record.find(*time_key_);
  if (value == nullptr) {
    if (needs_time) cause = fmt::format("there is no field {}", *time_key_);
    return !needs_time;
  }
  const Result<Instant> time = time_reader_.read(*value, record.time);
  if (!time) {
    cause = fmt::format("the field {} holds {}, which is not a time: {}", *time_key_, printable(to_json(*value), 80),
                        time.reason());
    return false;
  }
  record.set_parsed_time(*time);
  if (!keep_time_key_) record.remove(*time_key_);
  return true;
}

bool ParseOptions::stands_for_null(const Value& value) const {
  if (!value.is_text()) return false;
  return (null_empty_string_ && value.as_text().empty()) ||
         (null_value_pattern_ && null_value_pattern_->matches(value.as_text()));
}

}  // namespace lagline
