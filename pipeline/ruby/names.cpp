#include "pipeline/ruby/names.h"

#include <algorithm>
#include <array>

#include "formats/text.h"
#include "pipeline/ruby/methods/call.h"
#include "pipeline/ruby/methods/methods.h"

namespace lagline::ruby {
namespace {

constexpr size_t kMaxLocals = 1000;

constexpr auto kConstants = std::to_array<std::pair<Type, Constant>>({
    {Type::TimeClass, {"Time", Type::Time}},
    {Type::DateClass, {"Date", Type::Date | Type::DateTime}},
    {Type::DateTimeClass, {"DateTime", Type::DateTime}},
    {Type::IpAddrClass, {"IPAddr", Type::IpAddr}},
    {Type::Env, {"ENV"}},
    {Type::File, {"File"}},
    {Type::Dir, {"Dir"}},
    {Type::Json, {"JSON"}},
    {Type::Socket, {"Socket"}},
    {Type::SecureRandom, {"SecureRandom"}},
    {Type::Process, {"Process"}},
    {Type::Base64, {"Base64"}},
    {Type::Cgi, {"CGI"}},
    {Type::Uri, {"URI"}},
    {Type::Digest, {"Digest::MD5"}},
    {Type::Digest, {"Digest::SHA1"}},
    {Type::Digest, {"Digest::SHA256"}},
    {Type::Digest, {"Digest::SHA512"}},
    {Type::Class, {"String", Type::String}},
    {Type::Class, {"Integer", Type::Integer}},
    {Type::Class, {"Float", Type::Float}},
    {Type::Class, {"Numeric", kNumeric | Type::Rational}},
    {Type::Class, {"Array", Type::Array}},
    {Type::Class, {"Hash", Type::Hash}},
    {Type::Class, {"NilClass", Type::Nil}},
});

constexpr auto kEncodings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Encoding::UTF_8", "UTF-8"},
    {"Encoding::US_ASCII", "US-ASCII"},
    {"Encoding::ASCII", "US-ASCII"},
    {"Encoding::ASCII_8BIT", "BINARY"},
    {"Encoding::BINARY", "BINARY"},
    {"Encoding::ISO_8859_1", "ISO-8859-1"},
});

bool is_constant(const Token& name) { return ascii_lower(name.text[0]) != name.text[0]; }

}  // namespace

bool Names::is_record(const Token& name) const {
  if (const auto slot = slot_of(name.text)) return locals_[*slot].role == Role::Record;
  return name.text == kRecord.name && find_variable(name.text);
}

std::optional<size_t> Names::own_slot(const Token& name) const {
  const std::optional<size_t> slot = slot_of(name.text);
  return slot && locals_[*slot].role == Role::Own ? slot : std::nullopt;
}

bool Names::is_function(const Token& name, bool before_bracket) const {
  if (before_bracket)
    return has_method(Type::Kernel, name.text) || (is_letter(name.text[0]) && !is_variable(name.text));
  return !is_constant(name) && !slot_of(name.text) && has_method(Type::Kernel, name.text);
}

NodePtr Names::read(const Token& name) {
  if (is_constant(name)) return read_constant(name);
  if (is_record(name)) return node::variable(kRecord);
  if (const auto slot = slot_of(name.text)) return node::local(*slot, locals_[*slot].type);
  if (const Variable* variable = find_variable(name.text)) return node::variable(*variable);
  if (name.text[0] == '$') return read_global(name);
  if (name.text[0] == '@') return read_prepared(name);
  if (scope_.fields_are_variables) {
    return make_node(kStorable, [key = name.text](const Context& context) -> Object {
      if (const Value* value = context.record.find(key)) return *value;
      fail("undefined variable or field '{}'", key);
    });
  }

  std::vector<std::string_view> known;
  for (const Variable& variable : scope_.variables) known.push_back(variable.name);
  for (const Local& local : locals_) {
    if (!local.name.empty()) known.push_back(local.name);
  }
  const Error error(name.at,
                    fmt::format("undefined variable or method '{}'{}", name.text, suggestion(name.text, known)));
  if (!runs_once()) throw Error(error);
  return make_node(kStorable, [error](const Context& /*context*/) -> Object { throw Error(error); });
}

NodePtr Names::read_constant(const Token& name) const {
  for (const auto& [constant, encoding] : kEncodings) {
    if (constant == name.text) return node::string(std::string(encoding));
  }
  std::vector<std::string_view> known;
  for (const auto& [type, constant] : kConstants) {
    if (constant.name == name.text) return node::literal({type, constant});
    known.push_back(constant.name);
  }
  const Error error(name.at, fmt::format("unknown constant {}{}", name.text, suggestion(name.text, known)));
  if (!runs_once()) throw Error(error);
  return node::unsupported(error);
}

NodePtr Names::read_global(const Token& name) {
  reads_last_match_ = true;
  if (name.text == "$~") return node::last_match();
  const int64_t group = parse_integer(std::string_view(name.text).substr(1)).value_or(0);
  if (group == 0) fail_at(name.at, "of the global variables only $~, $1, $2 and so on are supported");
  return node::call(node::last_match(), {"[]", name.at, true}, {node::literal(Value::integer(group))});
}

NodePtr Names::read_prepared(const Token& name) const {
  if (const auto found = scope_.prepared.find(name.text); found != scope_.prepared.end()) return found->second;
  std::vector<std::string_view> known;
  for (const auto& each : scope_.prepared) known.push_back(each.first);
  fail_at(name.at, "no prepare_value sets {}{}", name.text, known.empty() ? "" : suggestion(name.text, known));
}

void Names::declare(const Token& name, Role role) {
  if (name.text[0] == '@' && (purpose_ != CodeKind::Prepare || open_blocks_ > 0)) {
    fail_at(name.at, "only prepare_value can assign to {}, outside any block; records share no state", name.text);
  }
  const std::optional<size_t> slot = slot_of(name.text);
  const bool is_fixed = slot ? locals_[*slot].is_parameter && locals_[*slot].role != Role::Plain
                             : is_constant(name) || name.text[0] == '$' || find_variable(name.text);
  if (is_fixed) fail_at(name.at, "{} cannot be assigned to", name.text);
  if (!slot) {
    if (locals_.size() >= kMaxLocals) fail_at(name.at, "the code has more than {} variables", kMaxLocals);
    locals_.push_back({name.text, Type::Nil, role});
  } else if (role == Role::Plain) {
    locals_[*slot].role = role;
  }
}

NodePtr Names::assign_capture(const Token& name, NodePtr value) {
  if (!slot_of(name.text) && find_variable(name.text)) add_parameter(name.text, Type::Nil);
  declare(name);
  return assign(name, std::move(value));
}

NodePtr Names::assign(const Token& name, NodePtr value) {
  const size_t slot = slot_of(name.text).value();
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

size_t Names::open_block() {
  // A later iteration sees what an earlier one assigned, and those assignments are not parsed yet.
  for (Local& local : locals_) local.type = local.type | kStorable;
  ++open_blocks_;
  return locals_.size();
}

NodePtr Names::add_parameter(const std::string& name, TypeSet type, Role role) {
  locals_.push_back({name, type, role, true});
  return node::local(locals_.size() - 1, type);
}

size_t Names::close_block(size_t first_slot) {
  for (size_t slot = first_slot; slot < locals_.size(); ++slot) locals_[slot].name.clear();
  --open_blocks_;
  return locals_.size() - first_slot;
}

std::map<std::string, size_t> Names::instance_slots() const {
  std::map<std::string, size_t> slots;
  for (size_t slot = 0; slot < locals_.size(); ++slot) {
    if (locals_[slot].name.starts_with('@')) slots[locals_[slot].name] = slot;
  }
  return slots;
}

const Variable* Names::find_variable(std::string_view name) const {
  const auto found = std::ranges::find(scope_.variables, name, &Variable::name);
  return found == scope_.variables.end() ? nullptr : &*found;
}

std::optional<size_t> Names::slot_of(std::string_view name) const {
  for (size_t slot = locals_.size(); slot-- > 0;) {
    if (locals_[slot].name == name) return slot;
  }
  return std::nullopt;
}

}  // namespace lagline::ruby
