#include "pipeline/ruby/runtime/object.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <compare>
#include <tuple>
#include <utility>

#include "formats/numeral.h"
#include "formats/text.h"
#include "formats/time/iso8601.h"

namespace lagline::ruby {
namespace {

constexpr TypeSet kCountable = kNumeric | Type::EventTime | Type::Rational;

void append_time(std::string& out, Type type, const ZonedTime& time) {
  static const Strftime date("%F");
  static const Strftime in_utc("%F %T UTC");
  static const Strftime with_offset("%F %T %z");
  if (type == Type::DateTime) return append_iso8601(out, time.moment, time.zone, 0);
  (type == Type::Date ? date : time.zone.is_utc() ? in_utc : with_offset).append(out, time.moment, time.zone);
}

void append_address(std::string& out, const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  out += inet_ntop(address.is_v4 ? AF_INET : AF_INET6, address.bytes.data(), text.data(), text.size());
}

/// A copy whose numbers print as Ruby's Floats do, and not with the digits that they came with.
Value with_floats(const Value& value, Arena& arena) {
  if (value.is_array()) {
    const std::span<Value> items(arena.allocate<Value>(value.items().size()), value.items().size());
    std::ranges::transform(value.items(), items.begin(), [&](const Value& item) { return with_floats(item, arena); });
    return Value::array(items);
  }
  if (!value.is_object()) return approximated(value);
  const std::span<Field> fields(arena.allocate<Field>(value.fields().size()), value.fields().size());
  std::ranges::transform(value.fields(), fields.begin(), [&](const Field& field) {
    return Field{field.key, with_floats(field.value, arena)};
  });
  return Value::object(fields);
}

std::partial_ordering order(const Object& a, const Object& b);

std::partial_ordering order_arrays(std::span<const Value> a, std::span<const Value> b) {
  const auto [x, y] = std::ranges::mismatch(a, b, equal);
  return x == a.end() || y == b.end() ? a.size() <=> b.size() : order(*x, *y);
}

std::partial_ordering order(const Object& a, const Object& b) {
  if (a.is(kCountable) && b.is(kCountable)) {
    if (a.is(Type::Float) || b.is(Type::Float)) return a.to_float() <=> b.to_float();
    const Rational x = a.to_rational();
    const Rational y = b.to_rational();
    return Wide{x.numerator} * y.denominator <=> Wide{y.numerator} * x.denominator;
  }
  if (a.type() != b.type()) return std::partial_ordering::unordered;
  if (a.is(Type::String)) return a.to_str() <=> b.to_str();
  if (a.is(Type::IpAddr) && a.as<IpAddress>().is_v4 == b.as<IpAddress>().is_v4) {
    return a.as<IpAddress>().bytes <=> b.as<IpAddress>().bytes;
  }
  if (a.is(Type::Array)) return order_arrays(a.to_ary(), b.to_ary());
  if (!a.is(kCalendarTypes)) return std::partial_ordering::unordered;
  const Moment x = a.as<ZonedTime>().moment;
  const Moment y = b.as<ZonedTime>().moment;
  return std::tie(x.seconds, x.nanos) <=> std::tie(y.seconds, y.nanos);
}

bool equal_hashes(const Value& a, const Value& b) {
  return a.fields().size() == b.fields().size() && std::ranges::all_of(a.fields(), [&](const Field& field) {
           StepBudget::spend(b.fields().size());
           const Value* other = b.find(field.key);
           return other != nullptr && equal(field.value, *other);
         });
}

}  // namespace

std::string_view name_of(Type type) {
  constexpr std::array<std::string_view, kTypeCount> kNames{
      "nil",        "true or false", "Integer",        "Float",    "String",    "Array",    "Hash",
      "EventTime",  "Time",          "Date",           "DateTime", "MatchData", "Rational", "IPAddr",
      "Exception",  "Class",         "Regexp",         "Range",    "String",    "Addrinfo", "a list of Addrinfo",
      "class Time", "class Date",    "class DateTime", "ENV",      "File",      "Dir",      "JSON",
      "Socket",     "class IPAddr",  "SecureRandom",   "Process",  "Digest",    "Base64",   "CGI",
      "URI",        "main"};
  return kNames[static_cast<size_t>(type)];
}

void Object::fail_to_convert(std::string_view target) const {
  fail("no implicit conversion of {} into {}", name_of(type_), target);
}

std::string_view Object::to_str() const {
  if (!is(Type::String)) fail_to_convert("String");
  return value().as_text();
}

int64_t Object::to_int() const {
  if (is(Type::Integer)) return value().as_integer();
  if (is(Type::EventTime)) return Moment::of(value().as_time()).seconds;
  if (is(Type::Rational)) return as<Rational>().numerator / as<Rational>().denominator;
  if (!is(Type::Float)) fail_to_convert("Integer");
  return truncate_to_integer(to_float());
}

double Object::to_float() const {
  if (is(Type::Integer | Type::EventTime)) return static_cast<double>(to_int());
  if (is(Type::Rational)) {
    return static_cast<double>(as<Rational>().numerator) / static_cast<double>(as<Rational>().denominator);
  }
  if (!is(Type::Float)) fail_to_convert("Float");
  if (value().is_real()) return value().as_real();
  const std::optional<double> number = parse_real(value().as_text());
  if (!number) fail("{} is out of range for a Float", printable(value().as_text()));
  return *number;
}

Rational Object::to_rational() const { return is(Type::Rational) ? as<Rational>() : Rational{to_int(), 1}; }

std::span<const Value> Object::to_ary() const {
  if (!is(Type::Array)) fail_to_convert("Array");
  return value().items();
}

std::span<const Field> Object::to_hash() const {
  if (!is(Type::Hash)) fail_to_convert("Hash");
  return value().fields();
}

Value Object::stored(Arena& arena) const {
  if (is(Type::Array | Type::Hash)) check_container(value());
  return is(kData) ? value() : build_string(arena, [&](std::string& out) { append_to_s(out); });
}

void Object::append_to_s(std::string& out) const {
  if (is(Type::Array | Type::Hash)) {
    Arena arena;
    return append_text(out, with_floats(value(), arena));
  }
  if (is(kData | Type::Exception)) return append_text(out, approximated(value()));
  if (is(kCalendarTypes)) return append_time(out, type_, as<ZonedTime>());
  switch (type_) {
    case Type::MatchData: out += as<MatchData>().groups[0].as_text(); break;
    case Type::Rational: out += fmt::format("{}/{}", as<Rational>().numerator, as<Rational>().denominator); break;
    case Type::IpAddr: append_address(out, as<IpAddress>()); break;
    case Type::Class: out += as<Constant>().name; break;
    default: fail_to_convert("String");
  }
}

bool equal(const Object& a, const Object& b) {
  if (a.type() != b.type() || !a.is(kData)) return compare(a, b) == 0;
  switch (a.value().kind()) {
    case Value::Kind::Array: return std::ranges::equal(a.to_ary(), b.to_ary(), equal);
    case Value::Kind::Object: return equal_hashes(a.value(), b.value());
    case Value::Kind::Numeral: return a.value() == b.value() || approximated(a.value()) == approximated(b.value());
    case Value::Kind::Real:
    case Value::Kind::Time: return compare(a, b) == 0;
    default: return a.value() == b.value();
  }
}

std::optional<int> compare(const Object& a, const Object& b) {
  const std::partial_ordering result = order(a, b);
  if (result == std::partial_ordering::unordered) return std::nullopt;
  return std::is_lt(result) ? -1 : std::is_gt(result) ? 1 : 0;
}

int64_t narrow(Wide number) {
  if (number < INT64_MIN || number > INT64_MAX) fail("the result does not fit a 64-bit Integer");
  return static_cast<int64_t>(number);
}

Rational Rational::of(Wide numerator, Wide denominator) {
  if (denominator == 0) fail("divided by 0");
  Wide divisor = numerator;
  for (Wide rest = denominator; rest != 0;) divisor = std::exchange(rest, divisor % rest);
  if ((divisor < 0) != (denominator < 0)) divisor = -divisor;
  return {narrow(numerator / divisor), narrow(denominator / divisor)};
}

int64_t truncate_to_integer(double number) {
  if (number >= -0x1p63 && number < 0x1p63) return static_cast<int64_t>(number);
  fail("{} does not fit a 64-bit Integer", to_text(Value::real(number)));
}

std::string& thread_scratch() {
  thread_local std::string scratch;
  return scratch;
}

}  // namespace lagline::ruby
