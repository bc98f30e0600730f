#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "formats/regex.h"
#include "formats/time/ruby_format.h"
#include "formats/value.h"
#include "pipeline/ruby/runtime/step_budget.h"

namespace lagline::ruby {

enum class Type : uint8_t {
  // Types that a record can hold.
  Nil,
  Boolean,
  Integer,
  Float,
  String,
  Array,
  Hash,
  EventTime,  // fluentd's: it has nanoseconds, but prints and counts as whole seconds
  // Types that become text when stored in a record.
  Time,
  Date,
  DateTime,
  MatchData,
  Rational,
  IpAddr,
  Exception,
  Class,  // a constant used mainly for is_a? and `when`
  // Types that exist only within an expression.
  Regexp,
  Range,
  TimeFormat,  // a literal format, compiled at load
  Addrinfo,
  AddressList,  // an Array of Addrinfo, held as their texts
  TimeClass,
  DateClass,
  DateTimeClass,
  Env,
  File,
  Dir,
  Json,
  Socket,
  IpAddrClass,
  SecureRandom,
  Process,
  Digest,
  Base64,
  Cgi,
  Uri,
  Kernel,  // the receiver of a call that names none
};
constexpr size_t kTypeCount = static_cast<size_t>(Type::Kernel) + 1;

/// The types that an expression may turn out to have, as far as can be told at load.
class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(Type type) : bits_(uint64_t{1} << static_cast<int>(type)) {}

  [[nodiscard]] constexpr bool contains(Type type) const { return overlaps(type); }
  [[nodiscard]] constexpr bool overlaps(TypeSet other) const { return (bits_ & other.bits_) != 0; }
  [[nodiscard]] constexpr TypeSet without(TypeSet other) const { return of_bits(bits_ & ~other.bits_); }
  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) { return of_bits(a.bits_ | b.bits_); }
  constexpr bool operator==(const TypeSet&) const = default;

  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t index = 0; index < kTypeCount; ++index) {
      if (contains(static_cast<Type>(index))) visit(static_cast<Type>(index));
    }
  }

 private:
  static constexpr TypeSet of_bits(uint64_t bits) {
    TypeSet set;
    set.bits_ = bits;
    return set;
  }

  uint64_t bits_ = 0;
};

constexpr TypeSet operator|(Type a, Type b) { return TypeSet(a) | TypeSet(b); }

constexpr TypeSet kNumeric = Type::Integer | Type::Float;
constexpr TypeSet kData =
    Type::Nil | Type::Boolean | kNumeric | Type::String | Type::Array | Type::Hash | Type::EventTime;
constexpr TypeSet kCalendarTypes = Type::Time | Type::Date | Type::DateTime;
constexpr TypeSet kStorable =
    kData | kCalendarTypes | Type::MatchData | Type::Rational | Type::IpAddr | Type::Exception | Type::Class;

/// As messages spell it: "nil", "String", "ENV".
std::string_view name_of(Type type);

struct ZonedTime {
  Moment moment;
  TimeZone zone;
};

/// A range of integers. One with no end has the largest integer for it.
struct Range {
  int64_t first;
  int64_t last;
  bool excludes_last;
};

struct MatchData {
  const Regex* regex;
  std::span<const Value> groups;  // text or null, with the whole match first
};

/// Holds the exact result of any operation on two 64-bit integers.
__extension__ using Wide = __int128;
/// Throws Error if `number` does not fit.
int64_t narrow(Wide number);

/// In lowest terms, with a positive denominator.
struct Rational {
  /// Throws Error.
  static Rational of(Wide numerator, Wide denominator);

  int64_t numerator;
  int64_t denominator;
};

/// An address, or the network of all that share its first `prefix` bits.
struct IpAddress {
  std::array<uint8_t, 16> bytes;  // IPv4 has the first four
  bool is_v4;
  uint8_t prefix;
};

/// A class or a module, such as Time or ENV.
struct Constant {
  std::string_view name;
  TypeSet instances;  // what is_a? accepts for it
};

/// A Ruby value. Like a Value it owns nothing and never changes.
class Object {
 public:
  Object() = default;
  Object(const Value& value) : type_(type_of(value)), payload_(value) {}
  Object(Type type, const ZonedTime& time) : type_(type), payload_(time) {}
  Object(const Range& range) : type_(Type::Range), payload_(range) {}
  Object(const MatchData& match) : type_(Type::MatchData), payload_(match) {}
  explicit Object(const Regex* regex) : type_(Type::Regexp), payload_(regex) {}
  explicit Object(const Strftime* format) : type_(Type::TimeFormat), payload_(format) {}
  explicit Object(const Strptime* format) : type_(Type::TimeFormat), payload_(format) {}
  Object(const Rational& number) : type_(Type::Rational), payload_(number) {}
  Object(const IpAddress& address) : type_(Type::IpAddr), payload_(address) {}
  Object(Type type, const Constant& constant) : type_(type), payload_(constant) {}
  /// For a type that a Value can stand for, as its message does for an Exception.
  Object(Type type, const Value& value) : type_(type), payload_(value) {}

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] bool is(TypeSet types) const { return types.contains(type_); }
  [[nodiscard]] bool truthy() const { return !is(Type::Nil) && (!is(Type::Boolean) || value().as_bool()); }

  // These require the matching type.
  template <class Payload>
  [[nodiscard]] const Payload& as() const {
    return std::get<Payload>(payload_);
  }
  [[nodiscard]] const Value& value() const { return as<Value>(); }

  // Ruby's implicit conversions, which throw Error for any other type.
  [[nodiscard]] std::string_view to_str() const;
  [[nodiscard]] int64_t to_int() const;
  [[nodiscard]] double to_float() const;
  [[nodiscard]] Rational to_rational() const;
  [[nodiscard]] std::span<const Value> to_ary() const;
  [[nodiscard]] std::span<const Field> to_hash() const;

  /// The form in which a record, an array or a hash holds this. Throws Error if it is too large or too deep.
  [[nodiscard]] Value stored(Arena& arena) const;
  void append_to_s(std::string& out) const;

 private:
  static Type type_of(const Value& value);
  [[noreturn]] void fail_to_convert(std::string_view target) const;

  Type type_ = Type::Nil;
  std::variant<Value, ZonedTime, Range, MatchData, const Regex*, const Strftime*, const Strptime*, Rational, IpAddress,
               Constant>
      payload_;
};

inline Type Object::type_of(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Null: return Type::Nil;
    case Value::Kind::Bool: return Type::Boolean;
    case Value::Kind::Integer: return Type::Integer;
    case Value::Kind::Real:
    case Value::Kind::Numeral: return Type::Float;
    case Value::Kind::Time: return Type::EventTime;
    case Value::Kind::Text: return Type::String;
    case Value::Kind::Array: return Type::Array;
    case Value::Kind::Object: break;
  }
  return Type::Hash;
}

/// Ruby's ==: 1 equals 1.0, and the order of a hash's keys does not matter.
bool equal(const Object& a, const Object& b);
/// Ruby's <=>, with nothing for its nil.
std::optional<int> compare(const Object& a, const Object& b);
/// array[index]: null where there is nothing.
inline Value item_of(std::span<const Value> items, int64_t index) {
  if (index < 0) index += std::ssize(items);
  return index >= 0 && index < std::ssize(items) ? items[index] : Value();
}

/// Drops the fraction. Throws Error if the rest does not fit.
int64_t truncate_to_integer(double number);

std::string& thread_scratch();

/// The string that `write` appends to the std::string that it is given. Calls may nest.
template <class Write>
Value build_string(Arena& arena, Write&& write) {
  struct ScratchGuard {
    std::string& text;
    size_t start = text.size();
    ~ScratchGuard() { text.resize(start); }
  } scratch{thread_scratch()};
  write(scratch.text);
  check_string_size(scratch.text.size() - scratch.start);
  StepBudget::spend(scratch.text.size() - scratch.start);
  return Value::text(arena.copy(std::string_view(scratch.text).substr(scratch.start)));
}

}  // namespace lagline::ruby
