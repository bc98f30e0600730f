#include "pipeline/latency/stamp.h"

#include "formats/text.h"
#include "formats/time/any_time.h"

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

void Stamp::configure(const Setup& setup) {
  if (!std::ranges::all_of(name, [](char c) { return is_word_char(c) || c == '-' || c == '.'; })) {
    fail("a stamp's name may hold letters, digits, _, - and ., unlike \"{}\"", printable(name));
  }
  if (pattern && time_format) fail("<stamp {}> takes pattern or time_format, not both", name);
  if (!key && (pattern || time_format || timezone)) {
    fail("<stamp {}> has no key, so it is the event time, which takes no pattern, time_format or timezone", name);
  }
  if (pattern) java_ = located_at(setup.where("pattern"), [&] { return JavaPattern(*pattern, setup.clock().now()); });
  if (time_format) ruby_ = located_at(setup.where("time_format"), [&] { return Strptime(*time_format); });
}

Result<Instant> Stamp::read(const Value* value, Instant now) const {
  if (value == nullptr || value->is_null()) return Failure{"the field is missing"};
  const TimeContext context{timezone.value_or(TimeZone::local()), now};
  const auto parse = [&](std::string_view text) {
    return java_ ? java_->parse(text, context) : ruby_->parse(text, context);
  };
  const bool has_form = (java_ || ruby_) && value->kind() != Value::Kind::Time;
  const Result<Moment> time = !has_form          ? read_any_time(*value, context)
                              : value->is_text() ? parse(value->as_text())
                                                 : parse(to_text(*value));
  return time ? time->instant() : time.failure();
}

}  // namespace lagline
