// Finding a method, and the methods that all values have.
#include "pipeline/ruby/methods/methods.h"

#include <algorithm>
#include <functional>

#include "formats/json.h"
#include "formats/text.h"
#include "pipeline/ruby/methods/changes.h"

namespace lagline::ruby {
namespace {

constexpr TypeSet kClasses = Type::Class | Type::TimeClass | Type::DateClass | Type::DateTimeClass | Type::IpAddrClass;

Object to_s(const Call& c) {
  if (c.self.is(Type::String)) return c.self;
  return build_string(c.arena, [&](std::string& out) { c.self.append_to_s(out); });
}

Object to_json(const Call& c) {
  return build_string(c.arena, [&](std::string& out) { append_json(out, c.self.stored(c.arena)); });
}

Object is_a(const Call& c) {
  if (!c[0].is(kClasses)) fail("class or module required");
  return boolean(c.self.is(c[0].as<Constant>().instances));
}

Object class_of(const Call& c) {
  const Type type = c.self.type();
  const std::string_view of_boolean = c.self.truthy() ? "TrueClass" : "FalseClass";
  return {Type::Class, Constant{type == Type::Nil       ? "NilClass"
                                : type == Type::Boolean ? of_boolean
                                                        : name_of(type),
                                type}};
}

Object is_same_class(const Call& c) {
  return boolean(c[0].is(kClasses) && c[0].as<Constant>().name == c.self.as<Constant>().name);
}

Object is_instance_of(const Call& c) {
  if (!c[0].is(kClasses)) fail("class or module required");
  return boolean(class_of(c).as<Constant>().name == c[0].as<Constant>().name);
}

Object inspect(const Call& c) {
  return build_string(c.arena, [&](std::string& out) { append_inspected(out, c.self); });
}

Object clamp(const Call& c) {
  Object low = c[0];
  Object high = c.has(1) ? c[1] : Object();
  if (!c.has(1)) {
    if (!low.is(Type::Range)) fail("wrong argument type {} (expected Range)", name_of(low.type()));
    const Range range = low.as<Range>();
    if (range.excludes_last && range.last != INT64_MAX) fail("cannot clamp with an exclusive range");
    low = range.first == INT64_MIN ? Object() : integer(range.first);
    high = range.last == INT64_MAX ? Object() : integer(range.last);
  }
  if (low.truthy() && high.truthy() && must_compare(low, high) > 0)
    fail("min argument must be less than or equal to max argument");
  if (low.truthy() && must_compare(c.self, low) < 0) return low;
  return high.truthy() && must_compare(c.self, high) > 0 ? high : c.self;
}

template <class Relation>
Object ordered(const Call& c) {
  const std::optional<int> order = compare(c.self, c[0]);
  if (order) return boolean(Relation()(*order, 0));
  if (c.self.is(kNumeric) && c[0].is(kNumeric)) return boolean(false);  // NaN
  fail("comparison of {} with {} failed", name_of(c.self.type()), name_of(c[0].type()));
}

Object three_way(const Call& c) {
  const std::optional<int> order = compare(c.self, c[0]);
  return order ? integer(*order) : Object();
}

void define_common_methods(MethodTables& tables) {
  tables.define(kStorable, {
                               {"nil?", 0, Type::Boolean, [](const Call& c) { return boolean(c.self.is(Type::Nil)); }},
                               {"== ===", 1, Type::Boolean, [](const Call& c) { return boolean(equal(c.self, c[0])); }},
                               {"is_a? kind_of?", 1, Type::Boolean, is_a},
                               {"instance_of?", 1, Type::Boolean, is_instance_of},
                               {"class", 0, Type::Class, class_of},
                               {"to_s", 0, Type::String, to_s},
                               {"to_json", 0, Type::String, to_json},
                           });
  tables.define(kData.without(Type::EventTime), {{"inspect", 0, Type::String, inspect}});
  kStorable.without(Type::Hash).for_each([&](Type type) {
    tables.define(type, {{"dup clone freeze itself", 0, type, [](const Call& c) { return c.self; }}});
  });
  tables.define(Type::Regexp, {{"freeze", 0, Type::Regexp, [](const Call& c) { return c.self; }}});
  tables.define(Type::Exception, {{"message", 0, Type::String, to_s}});
  tables.define(kNumeric, {{"clamp", {1, 2}, kNumeric, clamp}});
  tables.define(kNumeric | Type::Rational | Type::EventTime | Type::String | kCalendarTypes,
                {
                    {"<", 1, Type::Boolean, ordered<std::less<>>},
                    {"<=", 1, Type::Boolean, ordered<std::less_equal<>>},
                    {">", 1, Type::Boolean, ordered<std::greater<>>},
                    {">=", 1, Type::Boolean, ordered<std::greater_equal<>>},
                    {"<=>", 1, Type::Integer | Type::Nil, three_way},
                });
  tables.define(Type::Nil, {
                               {"to_i", 0, Type::Integer, [](const Call&) { return integer(0); }},
                               {"to_f", 0, Type::Float, [](const Call&) { return real(0); }},
                               {"to_a", 0, Type::Array, [](const Call&) -> Object { return Value::array({}); }},
                               {"to_h", 0, Type::Hash, [](const Call&) -> Object { return Value::object({}); }},
                           });
  tables.define(
      kClasses,
      {
          {"==", 1, Type::Boolean, is_same_class},
          {"name", 0, Type::String, [](const Call& c) { return string(c.self.as<Constant>().name); }},
          {"===", 1, Type::Boolean, [](const Call& c) { return boolean(c[0].is(c.self.as<Constant>().instances)); }},
      });
}

const MethodTables& tables() {
  static const MethodTables all = [] {
    MethodTables tables;
    for (const auto define :
         {define_common_methods, define_address_methods, define_block_methods, define_codec_methods,
          define_collection_methods, define_encoding_methods, define_format_methods, define_number_methods,
          define_numeral_methods, define_pattern_methods, define_rounding_methods, define_string_methods,
          define_system_methods, define_time_methods}) {
      define(tables);
    }
    return tables;
  }();
  return all;
}

std::string describe(TypeSet types) {
  if (types.without(Type::Nil) == TypeSet()) return "nil";
  if (kData.without(Type::Nil).without(types) == TypeSet()) return "any value that a record can hold";
  std::vector<std::string_view> names;
  types.without(Type::Nil).for_each([&](Type type) { names.push_back(name_of(type)); });
  return join(names, " or ");
}

std::string advice_for(TypeSet receivers, std::string_view name) {
  if (receivers == Type::EventTime && has_method(Type::Time, name)) {
    return fmt::format("; did you mean Time.at(time).{}?", name);
  }
  if (name == "delete" || find_mutating_method(name) != nullptr) return fmt::format("; {}", kWhatCanChange);
  std::vector<std::string_view> known;
  receivers.for_each([&](Type type) {
    for (const Form form : {Form::Plain, Form::WithBlock}) {
      for (const auto& entry : tables().of(type, form)) {
        if (is_letter(entry.first[0])) known.push_back(entry.first);
      }
    }
  });
  return is_letter(name[0]) ? suggestion(name, known) : "";
}

[[noreturn]] void refuse_call(TypeSet receivers, std::string_view name, Form form) {
  receivers.for_each([&](Type type) {
    if (!has_method(type, name, form == Form::Plain ? Form::WithBlock : Form::Plain)) return;
    fail("'{}' {}", name, form == Form::Plain ? "needs a block" : "takes no block");
  });
  fail("undefined method '{}' for {}{}", name, describe(receivers), advice_for(receivers, name));
}

}  // namespace

void Arity::refuse(std::string_view method, size_t count) const {
  const std::string range = most == fewest ? "" : most == kMany ? "+" : fmt::format("..{}", most);
  fail("wrong number of arguments for '{}' (given {}, expected {}{})", method, count, fewest, range);
}

Keywords::Keywords(const Call& call, size_t most, std::initializer_list<std::string_view> known) : rest(call) {
  if (call.has(0) && call.arguments.back().is(Type::Hash)) {
    hash_ = call.arguments.back().value();
    rest.arguments = call.arguments.first(call.arguments.size() - 1);
  }
  if (rest.has(most)) fail("wrong number of arguments (given {}, expected at most {})", rest.arguments.size(), most);
  for (const Field& field : hash_.fields()) {
    if (std::ranges::count(known, field.key) == 0)
      fail("unknown keyword: {}{}", printable(field.key), suggestion(field.key, known));
  }
}

Object Keywords::operator[](std::string_view name) const { return field_of(hash_, string(name)); }

void MethodTables::define(TypeSet receivers, std::initializer_list<Method> methods, Form form) {
  auto& by_type = tables_[static_cast<size_t>(form)];
  for (const Method& method : methods) {
    for (const std::string_view name : split(method.names, ' ')) {
      receivers.for_each([&](Type type) { by_type[static_cast<size_t>(type)].insert_or_assign(name, method); });
    }
  }
}

Dispatch bind_method(TypeSet receivers, std::string_view name, std::optional<size_t> argument_count, Form form) {
  Dispatch dispatch;
  const Method* any = nullptr;
  receivers.for_each([&](Type type) {
    const auto found = tables().of(type, form).find(name);
    if (found == tables().of(type, form).end()) return;
    any = dispatch.by_receiver[static_cast<size_t>(type)] = &found->second;
    if (argument_count && !any->arity.allows(*argument_count)) return;
    dispatch.result = dispatch.result | any->result;
    if (any->compile == nullptr) return;
    dispatch.compile = any->compile;
    dispatch.compiled_argument = any->compiled_argument;
  });
  if (any == nullptr) refuse_call(receivers, name, form);
  if (dispatch.result == TypeSet()) any->arity.refuse(name, argument_count.value_or(0));
  return dispatch;
}

bool has_method(Type receiver, std::string_view name, Form form) { return tables().of(receiver, form).contains(name); }

Object operate(const Object& a, std::string_view name, const Object& b, const Call& call) {
  if (!has_method(a.type(), name)) fail_undefined(name, a.type());
  return tables()
      .of(a.type(), Form::Plain)
      .at(name)
      .invoke({a, {&b, 1}, call.arena, call.environment, call.block, nullptr});
}

int must_compare(const Object& a, const Object& b) {
  const std::optional<int> order = compare(a, b);
  if (!order) fail("comparison of {} with {} failed", name_of(a.type()), name_of(b.type()));
  return *order;
}

void append_inspected(std::string& out, const Object& value) {
  if (value.is(Type::String)) {
    append_json(out, value.value());
  } else if (value.is(Type::Nil)) {
    out += "nil";
  } else {
    value.append_to_s(out);
  }
}

void fail_undefined(std::string_view method, Type receiver) {
  fail("undefined method '{}' for {}", method, name_of(receiver));
}

}  // namespace lagline::ruby
