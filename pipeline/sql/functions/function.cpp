#include "pipeline/sql/functions/function.h"

#include <algorithm>

#include "formats/text.h"
#include "pipeline/sql/values/casts.h"

namespace lagline::sql {

Expr Call::boolean(size_t index) const {
  const Expr& argument = arguments[index];
  if (argument.type.kind != Type::Boolean && argument.type.kind != Type::Null) refuse(index, "a BOOLEAN");
  return argument;
}

Expr Call::number(size_t index) const {
  const Expr& argument = arguments[index];
  if (argument.type.kind == Type::Null) return argument.cast_to(Type::Integer);
  if (!argument.type.is_number()) refuse(index, "a number");
  return argument;
}

Expr Call::integer(size_t index) const {
  Expr argument = number(index);
  if (!argument.type.is_exact() || argument.type.scale != 0) refuse(index, "an integer");
  return argument.type.is_wide() ? argument.cast_to({Type::Decimal, kMaxDecimalDigits}) : argument;
}

Expr Call::text(size_t index) const {
  const Expr& argument = arguments[index];
  if (!can_cast(argument.type, Type::varchar())) refuse(index, "a string");
  return argument.type.is_string() ? argument : argument.cast_to(Type::varchar());
}

Expr Call::datetime(size_t index) const {
  const Expr& argument = arguments[index];
  if (argument.type.is_string() || argument.type.kind == Type::Null) return argument.cast_to(Type::Timestamp);
  if (!argument.type.is_datetime()) refuse(index, "a TIMESTAMP, DATE or TIME");
  return argument;
}

std::string_view Call::constant_text(size_t index) const {
  const std::optional<Value>& value = arguments[index].constant;
  if (!value || !value->is_text()) refuse(index, "a constant string");
  return value->as_text();
}

int64_t Call::constant_integer(size_t index, int64_t least, int64_t most) const {
  const std::optional<Value>& value = arguments[index].constant;
  if (!value || !arguments[index].type.is_integer() || value->is_null() || value->as_integer() < least ||
      value->as_integer() > most) {
    fail_at(arguments[index].at, "argument {} of {} must be a constant integer from {} to {}", index + 1, name, least,
            most);
  }
  return value->as_integer();
}

double Call::constant_real(size_t index) const {
  const std::optional<Value> value = real(index).constant;
  if (!value || value->is_null()) refuse(index, "a constant number");
  return value->as_real();
}

int64_t Call::constant_millis(size_t index) const {
  constexpr int64_t kCentury = 36525 * kMillisPerDay;
  const std::optional<Value>& value = arguments[index].constant;
  if (!value || !arguments[index].type.is_millis() || value->is_null() || value->as_integer() < 0 ||
      value->as_integer() > kCentury) {
    fail_at(arguments[index].at,
            "{} needs a constant interval of days to seconds here, such as INTERVAL '10' SECOND, "
            "from zero to 100 years",
            name);
  }
  return value->as_integer();
}

Unit Call::unit(size_t index) const {
  const auto* const found = std::ranges::find(kUnitNames, constant_text(index));
  if (found == kUnitNames.end()) refuse(index, "a unit from YEAR to SECOND");
  return static_cast<Unit>(found - kUnitNames.begin());
}

void Call::refuse(size_t index, std::string_view wanted) const {
  fail_at(arguments[index].at, "{} needs {} here, not {}", name, wanted, arguments[index].type.to_string());
}

void Call::check_count(size_t fewest, size_t most) const {
  if (size() >= fewest && size() <= most) return;
  const std::string count = fewest == most       ? std::to_string(fewest)
                            : most == kAnyNumber ? fmt::format("{} or more", fewest)
                                                 : fmt::format("{} to {}", fewest, most);
  fail("{} takes {} argument{}, not {}", name, count, most == 1 ? "" : "s", size());
}

const std::vector<Function>& scalar_functions() {
  static const std::vector<Function> all = [] {
    std::vector<Function> functions;
    for (const auto table : {arithmetic_functions(), logic_functions(), math_functions(), text_functions(),
                             pattern_functions(), time_functions(), log_parser_functions()}) {
      functions.insert(functions.end(), table.begin(), table.end());
    }
    return functions;
  }();
  return all;
}

const Function* find_function(std::string_view name) {
  const auto found = std::ranges::find(scalar_functions(), name, &Function::name);
  return found == scalar_functions().end() ? nullptr : &*found;
}

const RegexMatch* search(const Regex& regex, std::string_view subject, size_t from) {
  thread_local RegexMatch match;
  const Regex::Outcome outcome = regex.search(subject, match, from);
  if (outcome == Regex::Outcome::TooCostly)
    fail_row(kArgumentError, "the pattern backtracks too much on '{}'", printable(subject));
  return outcome == Regex::Outcome::Match ? &match : nullptr;
}

std::string escape_regex(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (!is_word_char(c) && static_cast<unsigned char>(c) < 0x80) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace lagline::sql
