// Functions that read, print and take apart times.
#include "formats/text.h"
#include "formats/time/java_pattern.h"
#include "formats/time/same_second_cache.h"
#include "pipeline/sql/functions/function.h"
#include "pipeline/sql/functions/months.h"
#include "pipeline/sql/values/casts.h"
#include "pipeline/sql/values/exact.h"

namespace lagline::sql {
namespace {

CompiledArgument<JavaPattern> pattern_of(const Call& call) {
  if (!call[0].type.is_string() && call[0].type.kind != Type::Null) call.refuse(0, "its pattern, which comes first,");
  return {call.text(0), [today = call.today](std::string_view text) { return JavaPattern(text, today); }};
}

/// DATE for CHAR_TO_DATE and CURRENT_DATE, and so on.
Type type_named_in(std::string_view name) {
  return name.ends_with("DATE") ? Type::Date : name.ends_with("TIME") ? Type::Time : Type::Timestamp;
}

Expr to_text(const Call& call) {
  const auto compute = [pattern = pattern_of(call)](const Value& written, const Value& time, Arena& arena) {
    std::string text;
    pattern(written).append(text, Moment::from_millis(time.as_integer()), TimeZone::utc());
    return Value::text(arena.copy(text));
  };
  return strict(Type::varchar(), compute, call.text(0), call.datetime(1));
}

Expr from_text(const Call& call) {
  const auto compute = [pattern = pattern_of(call), memo = call[0].constant
                                                               ? std::make_shared<SameSecondCache>()
                                                               : nullptr](const Value& written, const Value& text) {
    const auto parse = [&] { return pattern(written).parse(text.as_text(), {TimeZone::utc()}); };
    const Result<Moment> time = memo ? memo->read(text.as_text(), parse) : parse();
    if (time) return fit(time->millis(), Type::Timestamp);
    fail_row(kCoercionError, "cannot read '{}' as '{}': {}", printable(text.as_text()), printable(written.as_text()),
             time.reason());
  };
  // A discovered column may be a time already. It is printed and read again, so it keeps just the pattern's fields.
  const Expr text = call[1].type.is_datetime() ? to_text(call) : call.text(1);
  const Expr timestamp = strict(Type::Timestamp, compute, call.text(0), text);
  return timestamp.cast_to(type_named_in(call.name));
}

Expr epoch_millis_of(const Call& call, size_t index) {
  Expr millis = call[index].type.is_integer() ? call[index] : call.datetime(index);
  millis.type = Type::BigInt;
  return millis;
}

Expr unix_timestamp(const Call& call) { return epoch_millis_of({call.name, {call.datetime(0)}}, 0); }

Expr difference(const Call& call) {
  return find_function("-")->bind({"-", {epoch_millis_of(call, 0), epoch_millis_of(call, 1)}});
}

Expr to_timestamp(const Call& call) {
  const Expr millis = (call[0].type.is_string() ? call[0] : call.number(0)).cast_to(Type::BigInt);
  const auto compute = [](const Value& value) { return fit(value.as_integer(), Type::Timestamp); };
  return strict(Type::Timestamp, compute, millis).with_timing(millis.timing);
}

int64_t field_of_time(int64_t millis, Unit unit) {
  const CivilTime at = civil_of(millis);
  return std::array<int64_t, 6>{
      at.year, at.month, at.day, at.hour, at.minute, floor_mod(millis, 60'000)}[static_cast<size_t>(unit)];
}

int64_t field_of_interval(int64_t amount, Unit unit) {
  if (unit != Unit::Year && unit != Unit::Day) amount %= length_of(static_cast<Unit>(static_cast<int>(unit) - 1));
  return unit == Unit::Second ? amount : amount / length_of(unit);
}

Expr extract(const Call& call) {
  const Unit unit = call.unit(0);
  const bool of_interval = call[1].type.kind == Type::Interval;
  if (of_interval && call[1].type.is_months() != counts_months(unit)) {
    fail("{} has no {}", call[1].type.to_string(), call.constant_text(0));
  }
  const auto compute = [unit, of_interval](const Value& value) {
    return Value::integer((of_interval ? field_of_interval : field_of_time)(value.as_integer(), unit));
  };
  Type type = unit == Unit::Second ? Type(Type::Decimal, 5, 3) : Type::BigInt;
  type.is_part_of_a_time = unit == Unit::Second;
  return strict(type, compute, of_interval ? call[1] : call.datetime(1));
}

Expr start_time(const Call& call) {
  const auto read = [](const Row&, Context& context) { return Value::integer(context.started); };
  return Expr(Type::Timestamp, Timing{Timing::Constant}, read).cast_to(type_named_in(call.name));
}

Expr row_timestamp(const Call& /*call*/) {
  return {Type::Timestamp, Timing::rowtime(), [](const Row&, Context& context) { return Value::integer(context.now); }};
}

constexpr Function kTimeFunctions[] = {
    {"CHAR_TO_TIMESTAMP", 2, 2, from_text},
    {"CHAR_TO_DATE", 2, 2, from_text},
    {"CHAR_TO_TIME", 2, 2, from_text},
    {"TIMESTAMP_TO_CHAR", 2, 2, to_text},
    {"DATE_TO_CHAR", 2, 2, to_text},
    {"TIME_TO_CHAR", 2, 2, to_text},
    {"UNIX_TIMESTAMP", 1, 1, unix_timestamp},
    {"TO_TIMESTAMP", 1, 1, to_timestamp},
    {"TSDIFF", 2, 2, difference},
    {"EXTRACT", 2, 2, extract},
    {"CURRENT_TIMESTAMP", 0, 0, start_time},
    {"CURRENT_TIME", 0, 0, start_time},
    {"CURRENT_DATE", 0, 0, start_time},
    {"LOCALTIMESTAMP", 0, 0, start_time},
    {"LOCALTIME", 0, 0, start_time},
    {"CURRENT_ROW_TIMESTAMP", 0, 0, row_timestamp},
};

}  // namespace

std::span<const Function> time_functions() { return kTimeFunctions; }

}  // namespace lagline::sql
