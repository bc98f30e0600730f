#include "pipeline/schema/option_types.h"

#include "formats/json.h"
#include "formats/text.h"

namespace lagline {
namespace {

Value json_of(const Parameter& parameter, Arena& arena) {
  const Result<Value> value = JsonReader().read(parameter.value, arena);
  if (!value) fail("{}", value.reason());
  return *value;
}

std::string without_digit_separators(std::string_view number) {
  std::string digits(trim(number));
  std::erase(digits, '_');
  return digits;
}

}  // namespace

std::string OptionType<std::string>::parse(const Parameter& parameter) { return parameter.value; }
Parameter OptionType<Parameter>::parse(const Parameter& parameter) { return parameter; }
ByteSize OptionType<ByteSize>::parse(const Parameter& parameter) { return parse_size(parameter.value); }
Duration OptionType<Duration>::parse(const Parameter& parameter) { return parse_duration(parameter.value); }
FieldPath OptionType<FieldPath>::parse(const Parameter& parameter) { return FieldPath(parameter.value); }
Regex OptionType<Regex>::parse(const Parameter& parameter) { return Regex::from_config(parameter.value); }
TimeZone OptionType<TimeZone>::parse(const Parameter& parameter) { return TimeZone::parse(parameter.value); }
Strftime OptionType<Strftime>::parse(const Parameter& parameter) { return Strftime(parameter.value); }
Strptime OptionType<Strptime>::parse(const Parameter& parameter) { return Strptime(parameter.value); }

bool OptionType<bool>::parse(const Parameter& parameter) {
  const std::string& text = parameter.value;
  // A key alone on its line is true, also when a comment follows and is taken for its value.
  if (text == "true" || text == "yes" || text.empty() || text.starts_with('#')) return true;
  if (text == "false" || text == "no") return false;
  fail("\"{}\" is neither true nor false", printable(text));
}

int64_t OptionType<int64_t>::parse(const Parameter& parameter) {
  const auto number = parse_integer(without_digit_separators(parameter.value));
  if (!number) fail("\"{}\" is not a whole number", printable(parameter.value));
  return *number;
}

double OptionType<double>::parse(const Parameter& parameter) {
  const auto number = parse_real(without_digit_separators(parameter.value));
  if (!number) fail("\"{}\" is not a number", printable(parameter.value));
  return *number;
}

std::vector<std::string> OptionType<std::vector<std::string>>::parse(const Parameter& parameter) {
  std::vector<std::string> items;
  if (parameter.value.starts_with('[')) {
    Arena arena;
    const Value array = json_of(parameter, arena);
    for (const Value& item : array.items()) items.push_back(to_text(item));
    return items;
  }
  for (const std::string_view item : split(parameter.value, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

std::vector<FieldPath> OptionType<std::vector<FieldPath>>::parse(const Parameter& parameter) {
  std::vector<FieldPath> paths;
  for (const std::string& item : OptionType<std::vector<std::string>>::parse(parameter)) paths.emplace_back(item);
  return paths;
}

StringPairs OptionType<StringPairs>::parse(const Parameter& parameter) {
  StringPairs pairs;
  if (parameter.value.starts_with('{')) {
    Arena arena;
    const Value object = json_of(parameter, arena);
    for (const Field& field : object.fields()) pairs.emplace_back(field.key, to_text(field.value));
    return pairs;
  }
  for (const std::string_view item : split(parameter.value, ',')) {
    if (trim(item).empty()) continue;
    const size_t colon = item.find(':');
    if (colon == std::string_view::npos)
      fail("write each item as key:value");  // it may be a secret, so it is not shown
    pairs.emplace_back(trim(item.substr(0, colon)), trim(item.substr(colon + 1)));
  }
  return pairs;
}

}  // namespace lagline
