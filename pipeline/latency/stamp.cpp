#include "pipeline/latency/stamp.h"

#include "formats/json.h"
#include "formats/text.h"
#include "formats/time/any_time.h"
#include "formats/time/repeated_hour.h"

namespace lagline {

void Stamp::describe(Schema<Stamp>& s) {
  s.argument("name", &Stamp::name).required().help("The place's name, which the hops are named after.");
  s.option("key", &Stamp::key).help("Field that holds the stamp. Without it, the stamp is the record's event time.");
  s.option("pattern", &Stamp::pattern)
      .help(
          "The stamp's form, as for Java's SimpleDateFormat. With neither this nor time_format, ISO 8601 and its "
          "everyday variants are read, and epoch numbers in s, ms, µs or ns.");
  s.option("time_format", &Stamp::time_format).help("The stamp's form, as for strptime.");
  s.option("timezone", &Stamp::timezone).help("Zone of stamps that name none. The default is the process's.");
}

std::vector<Stamp> Stamp::from_trails() {
  std::vector<Stamp> stamps;
  for (const auto& [name, origin] : {std::pair("event", Origin::LocalEvent), std::pair("read", Origin::FirstRead),
                                     std::pair("received", Origin::LastRead)}) {
    stamps.emplace_back().name = name;
    stamps.back().origin = origin;
  }
  return stamps;
}

void Stamp::configure(const Setup& setup) {
  located_at(setup.where(pattern ? "pattern" : "time_format"), [&] { compile(setup.clock().now()); });
}

void Stamp::compile(Instant now) {
  if (name.empty() || !std::ranges::all_of(name, [](char c) { return is_word_char(c) || c == '-' || c == '.'; })) {
    fail("a stamp's name may hold letters, digits, _, - and ., unlike \"{}\"", printable(name));
  }
  if (pattern && time_format) fail("stamp {} takes pattern or time_format, not both", name);
  if (!key && (pattern || time_format || timezone)) {
    fail("stamp {} has no key, so it is the event time, which takes no pattern, time_format or timezone", name);
  }
  if (pattern) java_ = JavaPattern(*pattern, now);
  if (time_format) ruby_ = Strptime(*time_format);
}

namespace {

std::string other_fields(std::string_view missing, const Value& record) {
  constexpr size_t kLongestList = 200;
  if (!record.is_object() || record.fields().empty()) return "";
  if (const Value* outer = record.find(missing.substr(0, missing.find('.'))); outer != nullptr && outer->is_object()) {
    return fmt::format("; did you mean $.{}?", missing);
  }
  std::vector<std::string_view> keys;
  for (const Field& field : record.fields()) keys.push_back(field.key);
  if (const auto meant = nearest_word(missing, keys)) return fmt::format("; did you mean {}?", printable(*meant));
  return "; the record has " + printable(join(keys, ", "), kLongestList);
}

}  // namespace

Result<StampTime> Stamp::read(const Value& record, Instant event_time, const Trail* trail, Instant now,
                              SameSecondCache* memo) const {
  if (is_event_time()) {
    const bool is_shifted = origin == Origin::LocalEvent && trail != nullptr;
    return StampTime{
        is_shifted ? epoch_millis(nearest_instant(trail->local_millis(event_time))) : epoch_millis(event_time),
        epoch_nanos(event_time) % kNanosPerSecond == 0};
  }
  if (!key && trail == nullptr) return StampTime{epoch_millis(now)};
  if (!key) return StampTime{epoch_millis(origin == Origin::FirstRead ? trail->first_read() : trail->last_read())};
  const Value* value = key->find(record);
  if (value == nullptr || value->is_null()) return Failure{"the field is missing"};
  const auto parse_value = [&] { return parse(*value, now); };
  const Result<Moment> time =
      memo != nullptr && value->is_text() ? memo->read(value->as_text(), parse_value) : parse_value();
  const Result<Instant> instant = time ? time->instant() : time.failure();
  if (!instant) return instant.failure();
  return StampTime{time->millis(), time->nanos == 0 && !spells_fraction(*value)};
}

Result<Moment> Stamp::parse(const Value& value, Instant now) const {
  const bool has_form = (java_ || ruby_) && value.kind() != Value::Kind::Time;
  return parse_as_of(now, timezone.value_or(TimeZone::local()), [&](const TimeContext& context) {
    const auto by_form = [&](std::string_view text) {
      return java_ ? java_->parse(text, context) : ruby_->parse(text, context);
    };
    return !has_form         ? read_any_time(value, context)
           : value.is_text() ? by_form(value.as_text())
                             : by_form(to_text(value));
  });
}

/// Tells a stamp that says ".000" from one that was rounded to the second.
bool Stamp::spells_fraction(const Value& value) const {
  if (value.kind() == Value::Kind::Time) return false;
  if (pattern) return pattern->find('S') != std::string::npos;
  if (time_format) return time_format->find_first_of("LNQ") != std::string::npos;
  // After a time of day's seconds, after epoch seconds, or as the end of an epoch number in a finer unit.
  static const Regex fraction(R"((?::\d\d|\d{6})[.,]\d|\A(?!20\d{12}\z)\d{12,}\z)", {});
  return value.is_text() ? fraction.matches(value.as_text()) : fraction.matches(to_text(value));
}

std::string Stamp::describe_fault(const Value& record, std::string_view reason) const {
  if (const Value* value = key->find(record)) {
    return fmt::format("no stamp {} in {} = {}: {}", name, key->text(), printable(to_json(*value)), reason);
  }
  return fmt::format("no stamp {} in {}: {}{}", name, key->text(), reason, other_fields(key->text(), record));
}

}  // namespace lagline
