#pragma once

#include <array>
#include <initializer_list>
#include <map>
#include <span>
#include <string_view>

#include "pipeline/ruby/runtime/nodes.h"

namespace lagline::ruby {

/// What a method is given. It must not return a Hash receiver itself, which may be a view of the changing record.
struct Call {
  const Object& self;
  std::span<const Object> arguments;
  Arena& arena;
  const Environment& environment;
  Block block;         // only for a method that is defined with one
  Object* last_match;  // null if the code never reads $1 or the like

  const Object& operator[](size_t index) const { return arguments[index]; }
  [[nodiscard]] bool has(size_t index) const { return index < arguments.size(); }
  /// The receiver, for a method of String.
  [[nodiscard]] std::string_view text() const { return self.value().as_text(); }
};

/// The keywords of a call, which arrive as a Hash after its other arguments.
class Keywords {
 public:
  /// Throws Error for one that is not among `known`, or if more than `most` other arguments are left.
  Keywords(const Call& call, size_t most, std::initializer_list<std::string_view> known);

  /// Nil if it is not given.
  Object operator[](std::string_view name) const;

  /// The call without them.
  Call rest;

 private:
  Value hash_ = Value::object({});
};

struct Arity {
  static constexpr size_t kMany = SIZE_MAX;

  constexpr Arity(size_t exactly) : fewest(exactly), most(exactly) {}
  constexpr Arity(size_t from, size_t to) : fewest(from), most(to) {}

  [[nodiscard]] bool allows(size_t count) const { return count >= fewest && count <= most; }
  void check(std::string_view method, size_t count) const {
    if (!allows(count)) refuse(method, count);
  }
  [[noreturn]] void refuse(std::string_view method, size_t count) const;

  size_t fewest;
  size_t most;
};

struct Method {
  /// Turns a string literal into its compiled form, so that the method need not do so for every record.
  using Compile = NodePtr (*)(std::string_view literal);

  std::string_view names;  // the name and its aliases, with blanks between them
  Arity arity;
  TypeSet result;
  Object (*invoke)(const Call&);
  Compile compile = nullptr;
  size_t compiled_argument = 0;
};

enum class Form { Plain, WithBlock };

/// The methods of each type, by name.
class MethodTables {
 public:
  using Table = std::map<std::string_view, Method>;

  /// A later definition replaces an earlier one.
  void define(TypeSet receivers, std::initializer_list<Method> methods, Form form = Form::Plain);
  void define_with_block(TypeSet receivers, std::initializer_list<Method> methods) {
    define(receivers, methods, Form::WithBlock);
  }
  [[nodiscard]] const Table& of(Type receiver, Form form) const {
    return tables_[static_cast<size_t>(form)][static_cast<size_t>(receiver)];
  }

 private:
  std::array<std::array<Table, kTypeCount>, 2> tables_;
};

void define_address_methods(MethodTables& tables);
void define_block_methods(MethodTables& tables);
void define_codec_methods(MethodTables& tables);
void define_collection_methods(MethodTables& tables);
void define_encoding_methods(MethodTables& tables);
void define_format_methods(MethodTables& tables);
void define_number_methods(MethodTables& tables);
void define_numeral_methods(MethodTables& tables);
void define_pattern_methods(MethodTables& tables);
void define_rounding_methods(MethodTables& tables);
void define_string_methods(MethodTables& tables);
void define_system_methods(MethodTables& tables);
void define_time_methods(MethodTables& tables);

/// What one call in the code does for each type that its receiver may have.
struct Dispatch {
  std::array<const Method*, kTypeCount> by_receiver{};
  TypeSet result;
  Method::Compile compile = nullptr;
  size_t compiled_argument = 0;
};

/// Throws Error if the call can succeed for none of `receivers`.
Dispatch bind_method(TypeSet receivers, std::string_view name, std::optional<size_t> argument_count, Form form);
bool has_method(Type receiver, std::string_view name, Form form = Form::Plain);
/// What the method `name` may hand to a block with one parameter.
TypeSet yielded_by(TypeSet receivers, std::string_view name);
[[noreturn]] void fail_undefined(std::string_view method, Type receiver);

// Shared by the methods of several types.

inline Object boolean(bool value) { return Value::boolean(value); }
inline Object integer(int64_t value) { return Value::integer(value); }
inline Object count(size_t value) { return Value::count(value); }
inline Object real(double value) { return Value::real(value); }
inline Object string(std::string_view value) { return Value::text(value); }

/// hash[key]: null where there is nothing.
Value field_of(const Value& hash, const Object& key);

struct Slice {
  size_t start;
  size_t size;
};
/// The part of a sequence of `size` that the arguments [start, length] or [range] select.
std::optional<Slice> slice_of(size_t size, const Call& call);

/// string[regexp] and string[regexp, group].
Object matched_part(const Call& call);
/// In characters.
size_t length_of(std::string_view text);
/// The byte at which this character starts, counting from the end if it is negative. Nothing if it is outside.
std::optional<size_t> offset_of(std::string_view text, int64_t position);
/// String#to_r. With `whole`, it throws Error unless that is all of the text.
Rational leading_rational(std::string_view written, bool whole);
/// What `convert` gives, or nil if it fails and the call says `exception: false`.
Object converted(const Call& call, size_t most_arguments, Object (*convert)(const Call&));
/// Kernel#Integer and Kernel#Float, which accept a text only if all of it is a number. They throw Error.
int64_t strict_integer(const Object& value, std::optional<int64_t> base = std::nullopt);
double strict_float(const Object& value);
void append_inspected(std::string& out, const Object& value);
/// Ruby's <=>, but it throws Error where that gives nil.
int must_compare(const Object& a, const Object& b);
/// Calls a method of `a` that takes one argument, such as + or ===, with the rest of `call`.
Object operate(const Object& a, std::string_view name, const Object& b, const Call& call);
/// Kernel#Array: the numbers of a Range, the pairs of a Hash, and so on.
std::span<const Value> as_array(const Object& object, Arena& arena);
Value flattened(std::span<const Value> items, int64_t levels, Arena& arena);
Value hash_of_pairs(std::span<const Value> pairs, Arena& arena);
/// String#delete.
Value without_characters(std::string_view text, std::string_view set, Arena& arena);

/// The array that `fill` appends to the std::vector that it is given. Calls must not nest.
template <class Fill>
Object build_array(Arena& arena, Fill&& fill) {
  thread_local std::vector<Value> items;
  items.clear();
  fill(items);
  StepBudget::spend(items.size());
  return Value::array(arena.copy<Value>(items));
}

}  // namespace lagline::ruby
