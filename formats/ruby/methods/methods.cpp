// Finding a method, and the methods that all values have.
#include "formats/ruby/methods/methods.h"

#include <functional>

#include "formats/json.h"
#include "formats/text.h"

namespace lagline::ruby {
namespace {

constexpr TypeSet kClasses = Type::Class | Type::TimeClass | Type::DateClass | Type::DateTimeClass;

Object to_s(const Call& c) {
  if (c.self.is(Type::String)) return c.self;
  return build_string(c.arena, [&](std::string& out) { c.self.append_to_s(out); });
}

Object to_json(const Call& c) {
  return build_string(c.arena, [&](std::string& out) { append_json(out, c.self.stored(c.arena)); });
}

Object is_a(const Call& c) {
  if (!c[0].is(kClasses)) fail("class or module required");
  return boolean(c.self.is(c[0].as<TypeSet>()));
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
                               {"to_s", 0, Type::String, to_s},
                               {"to_json", 0, Type::String, to_json},
                           });
  tables.define(kNumeric | Type::EventTime | Type::String | kCalendarTypes,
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
  tables.define(kClasses,
                {
                    {"===", 1, Type::Boolean, [](const Call& c) { return boolean(c[0].is(c.self.as<TypeSet>())); }},
                });
}

const MethodTables& tables() {
  static const MethodTables all = [] {
    MethodTables tables;
    for (const auto define :
         {define_common_methods, define_collection_methods, define_number_methods, define_pattern_methods,
          define_string_methods, define_system_methods, define_time_methods}) {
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
  if (receivers.contains(Type::Hash) && name == "delete") return "; only record and record[...] can be deleted from";
  std::vector<std::string_view> known;
  receivers.for_each([&](Type type) {
    for (const auto& entry : tables().of(type)) {
      if (is_letter(entry.first[0])) known.push_back(entry.first);
    }
  });
  return is_letter(name[0]) ? suggestion(name, known) : "";
}

}  // namespace

void Arity::refuse(std::string_view method, size_t count) const {
  const std::string range = most == fewest ? "" : most == kMany ? "+" : fmt::format("..{}", most);
  fail("wrong number of arguments for '{}' (given {}, expected {}{})", method, count, fewest, range);
}

void MethodTables::define(TypeSet receivers, std::initializer_list<Method> methods) {
  for (const Method& method : methods) {
    for (const std::string_view name : split(method.names, ' ')) {
      receivers.for_each([&](Type type) { tables_[static_cast<size_t>(type)].insert_or_assign(name, method); });
    }
  }
}

Dispatch bind_method(TypeSet receivers, std::string_view name, size_t argument_count) {
  Dispatch dispatch;
  const Method* any = nullptr;
  receivers.for_each([&](Type type) {
    const auto found = tables().of(type).find(name);
    if (found == tables().of(type).end()) return;
    any = dispatch.by_receiver[static_cast<size_t>(type)] = &found->second;
    if (!any->arity.allows(argument_count)) return;
    dispatch.result = dispatch.result | any->result;
    dispatch.compile_last = any->compile_last;
  });
  if (any == nullptr) fail("undefined method '{}' for {}{}", name, describe(receivers), advice_for(receivers, name));
  if (dispatch.result == TypeSet()) any->arity.refuse(name, argument_count);
  return dispatch;
}

bool has_method(Type receiver, std::string_view name) { return tables().of(receiver).contains(name); }

void fail_undefined(std::string_view method, Type receiver) {
  fail("undefined method '{}' for {}", method, name_of(receiver));
}

}  // namespace lagline::ruby
