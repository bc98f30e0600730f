#include "formats/ruby/names.h"

#include <algorithm>
#include <array>

#include "formats/ruby/methods/methods.h"
#include "formats/text.h"

namespace lagline::ruby {
namespace {

struct Constant {
  std::string_view name;
  Type type;
  TypeSet instances;
};

constexpr auto kConstants = std::to_array<Constant>({
    {"Time", Type::TimeClass, Type::Time},
    {"Date", Type::DateClass, Type::Date | Type::DateTime},
    {"DateTime", Type::DateTimeClass, Type::DateTime},
    {"ENV", Type::Env},
    {"File", Type::File},
    {"JSON", Type::Json},
    {"Socket", Type::Socket},
    {"String", Type::Class, Type::String},
    {"Integer", Type::Class, Type::Integer},
    {"Float", Type::Class, Type::Float},
    {"Numeric", Type::Class, kNumeric},
    {"Array", Type::Class, Type::Array},
    {"Hash", Type::Class, Type::Hash},
    {"NilClass", Type::Class, Type::Nil},
});

bool is_constant(const Token& name) { return ascii_lower(name.text[0]) != name.text[0]; }

NodePtr read_constant(const Token& name) {
  std::vector<std::string_view> known;
  for (const Constant& constant : kConstants) {
    if (constant.name == name.text) return node::literal({constant.type, constant.instances});
    known.push_back(constant.name);
  }
  fail_at(name.at, "unknown constant {}{}", name.text, suggestion(name.text, known));
}

}  // namespace

bool Names::is_record(const Token& name) const { return name.text == kRecord.name && find_variable(name.text); }

bool Names::is_function(const Token& name) const {
  return slot_of(name.text) == locals_.size() && has_method(Type::Kernel, name.text);
}

NodePtr Names::read(const Token& name) const {
  if (is_constant(name)) return read_constant(name);
  if (const Variable* variable = find_variable(name.text)) return node::variable(*variable);
  if (const size_t slot = slot_of(name.text); slot < locals_.size()) return node::local(slot, locals_[slot].type);

  std::vector<std::string_view> known;
  for (const Variable& variable : variables_) known.push_back(variable.name);
  for (const Local& local : locals_) {
    if (!local.name.empty()) known.push_back(local.name);
  }
  fail_at(name.at, "undefined variable or method '{}'{}", name.text, suggestion(name.text, known));
}

void Names::declare(const Token& name) {
  if (is_constant(name) || find_variable(name.text)) fail_at(name.at, "{} cannot be assigned to", name.text);
  if (slot_of(name.text) == locals_.size()) locals_.push_back({name.text, Type::Nil});
}

NodePtr Names::assign(const Token& name, NodePtr value) {
  const size_t slot = slot_of(name.text);
  locals_[slot].type = locals_[slot].type | value->type();
  return node::set_local(slot, std::move(value));
}

NodePtr Names::remember(NodePtr value, Nodes& prologue) {
  if (value->literal() != nullptr) return value;
  const size_t slot = locals_.size();
  locals_.push_back({"", value->type()});
  prologue.push_back(node::set_local(slot, std::move(value)));
  return node::local(slot, locals_[slot].type);
}

const Variable* Names::find_variable(std::string_view name) const {
  const auto found = std::ranges::find(variables_, name, &Variable::name);
  return found == variables_.end() ? nullptr : &*found;
}

size_t Names::slot_of(std::string_view name) const {
  return std::ranges::find(locals_, name, &Local::name) - locals_.begin();
}

}  // namespace lagline::ruby
