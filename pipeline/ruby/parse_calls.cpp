// Chains of calls, with their arguments and blocks.

#include "formats/text.h"
#include "pipeline/ruby/methods/call.h"
#include "pipeline/ruby/methods/methods.h"
#include "pipeline/ruby/parser.h"

namespace lagline::ruby {
namespace {

/// A symbol is read as the string of its name, so it may stand only where the two cannot be confused.
bool takes_symbol(TypeSet receiver, std::string_view method, const Nodes& earlier) {
  if (method == "[]" || method == "slice") {
    return earlier.empty() ? receiver.without(Type::Nil) == Type::MatchData : earlier[0]->type() == Type::Regexp;
  }
  return method == "at" || method == "downcase" || method == "upcase" || method == "capitalize";
}

bool folds(std::string_view method) { return method == "inject" || method == "reduce"; }

}  // namespace

/// The literal, variable or the like that starts a chain of calls, and the chain.
NodePtr Parser::chain() {
  const size_t literal_size = size_of_collection_literal();
  const bool is_tapped = literal_size > 0 && in_.at({"."}, literal_size) && in_.peek(literal_size + 1).text == "tap";
  NodePtr start = primary();
  if (is_tapped && in_.skip(".")) {
    const Token& tap = in_.take();
    start = call(start, {tap.text, tap.at}, Role::Own);
  }
  return calls_on(start);
}

/// How many tokens the [...] or {...} that is `ahead` has, or 0 if there is none.
size_t Parser::size_of_collection_literal(size_t ahead) const {
  size_t end = ahead;
  for (int depth = 0; depth > 0 ? !in_.at(Kind::End, end) : end == ahead && in_.at({"[", "{"}, end); ++end) {
    depth += in_.at({"[", "{"}, end) ? 1 : in_.at({"]", "}"}, end) ? -1 : 0;
  }
  return end - ahead;
}

/// Whether a whole value lies `ahead` that is a new array or hash, which nothing else can refer to yet.
bool Parser::at_new_collection(size_t ahead) const {
  const size_t size = size_of_collection_literal(ahead);
  return size > 0 && !in_.at({".", "&.", "["}, ahead + size);
}

NodePtr Parser::calls_on(NodePtr receiver) {
  for (Nesting nesting(*this); in_.at({"[", ".", "&."}); nesting.deepen()) {
    const Token& opener = in_.take();
    if (opener.text == "[") {
      CallSite site{"[]", opener.at};
      const Nodes keys = index_arguments(receiver->type(), site);
      receiver = bound_call(receiver, site, keys, {});
      continue;
    }
    if (!in_.at(Kind::Name)) in_.fail_expecting("the name of a method");
    const Token& name = in_.take();
    const bool fills_new = name.text == "each_with_object" && in_.at({"("}) && at_new_collection(1);
    receiver = call(receiver, {name.text, name.at, opener.text == "&."}, fills_new ? Role::Own : Role::Plain);
  }
  if (at_assignment() || in_.at({"<<"})) fail_at(in_.peek().at, "{}", kWhatCanChange);
  return receiver;
}

/// Reads the arguments and the block of a call. `handed` says what tap or each_with_object hands to its block.
NodePtr Parser::call(const NodePtr& receiver, CallSite site, Role handed) {
  const TypeSet yielded = yielded_by(receiver->type(), site.name);
  Nodes arguments;
  BlockCode block;
  if (in_.skip("(")) {
    arguments = argument_list(receiver->type(), site);
    if (at_symbol_block(site)) block = symbol_block(yielded, site);
    in_.skip_separators();
    in_.expect(")");
  } else if (in_.peek().after_blank && !in_.at(Kind::Symbol) && !at_end_of_body()) {
    arguments = argument_list(receiver->type(), site);
  }
  if (!block.body && in_.at({"{", "do"}))
    block = written_block(yielded, site.name == "tap" ? Roles{handed} : Roles{Role::Plain, handed});
  return bound_call(receiver, site, std::move(arguments), block);
}

NodePtr Parser::bound_call(const NodePtr& receiver, const CallSite& site, Nodes arguments, const BlockCode& block) {
  try {
    return node::call(receiver, site, std::move(arguments), block);
  } catch (const Error& error) {
    if (!names_.runs_once()) throw;
    const NodePtr refusal = node::unsupported(error);
    return site.skips_nil ? node::both(receiver, refusal) : node::sequence({receiver, refusal});
  }
}

/// Reads what follows a [.
Nodes Parser::index_arguments(TypeSet receiver, CallSite& site) {
  Nodes keys = argument_list(receiver, site);
  in_.skip_separators();
  in_.expect("]");
  return keys;
}

/// The last ones may be the pairs of a hash, without its braces. That is also how keywords reach a method.
Nodes Parser::argument_list(TypeSet receiver, CallSite& site) {
  Nodes all;
  Nodes keys;
  Nodes values;
  while (!in_.at({")", "]"}) && !at_symbol_block(site)) {
    const Location at = in_.peek().at;
    if (in_.skip("*")) site.splats.push_back(all.size());
    NodePtr item = takes_symbol(receiver, site.name, all) && at_symbol() ? symbol() : key_or_expression();
    if (keys.empty() && !in_.at({"=>"}) && (!in_.at({":"}) || in_.peek().after_blank)) {
      all.push_back(item);
    } else {
      keys.push_back(as_key(item, at));
      values.push_back(at_symbol() ? symbol() : expression());
    }
    if (!in_.skip(",")) break;
  }
  if (!keys.empty()) all.push_back(node::hash(std::move(keys), std::move(values)));
  return all;
}

bool Parser::at_symbol() const { return in_.at({":"}) && in_.at(Kind::Name, 1); }

NodePtr Parser::symbol() {
  in_.take();
  return node::string(in_.take().text);
}

bool Parser::at_symbol_block(const CallSite& site) const {
  return in_.at({"&:"}) || (folds(site.name) && in_.at({":"}));
}

/// &:name, which calls that method of its first argument, or the :+ of inject(:+).
BlockCode Parser::symbol_block(TypeSet yielded, const CallSite& site) {
  in_.take();
  if (!in_.at({"+", "-", "*"}) && !in_.at(Kind::Name)) in_.fail_expecting("the name of a method");
  const bool takes_two = folds(site.name) || !in_.at(Kind::Name);
  const Token& name = in_.take();
  BlockCode block{.first_slot = names_.open_block(), .parameter_count = takes_two ? 2U : 1U};
  const NodePtr receiver = names_.add_parameter("", yielded);
  block.body = node::call(receiver, {name.text, name.at}, takes_two ? Nodes{names_.add_parameter("", kData)} : Nodes());
  block.slot_count = names_.close_block(block.first_slot);
  return block;
}

/// Adds _1 and _2, if the next tokens use them outside any inner braces.
void Parser::numbered_parameters(BlockCode& block, TypeSet yielded, size_t token_count) {
  int depth = 0;
  for (size_t ahead = 0; ahead < token_count; ++ahead) {
    depth += in_.at({"{"}, ahead) ? 1 : in_.at({"}"}, ahead) ? -1 : 0;
    const std::string_view name = depth == 0 && in_.at(Kind::Name, ahead) ? std::string_view(in_.peek(ahead).text) : "";
    block.parameter_count = std::max<size_t>(block.parameter_count, name == "_1" ? 1 : name == "_2" ? 2 : 0);
  }
  for (size_t number = 1; number <= block.parameter_count; ++number) {
    names_.add_parameter(fmt::format("_{}", number), block.parameter_count == 1 ? yielded : yielded | kStorable);
  }
}

BlockCode Parser::written_block(TypeSet yielded, const Roles& roles) {
  Nesting nesting(*this);
  nesting.deepen();
  const size_t token_count = size_of_collection_literal();
  const std::string_view closer = in_.take().text == "do" ? "end" : "}";
  BlockCode block{.first_slot = names_.open_block()};
  Nodes steps;
  if (in_.skip("|")) {
    steps = block_parameters(block, yielded, roles);
  } else if (!in_.skip("||") && token_count > 0) {
    numbered_parameters(block, yielded, token_count - 1);
  }
  steps.push_back(closed_by(statements(), closer));
  block.body = node::sequence(std::move(steps));
  block.slot_count = names_.close_block(block.first_slot);
  return block;
}

/// Reads `a, (b, c)|`, and returns the statements that destructure the groups in brackets.
Nodes Parser::block_parameters(BlockCode& block, TypeSet yielded, const Roles& roles) {
  std::vector<std::pair<NodePtr, std::vector<std::string>>> groups;
  do {
    const TypeSet type = block.parameter_count++ == 0 && in_.at({"|"}, 1) ? yielded : yielded | kStorable;
    if (in_.skip("(")) {
      groups.emplace_back(names_.add_parameter("", type), std::vector{parameter_name()});
      while (in_.skip(",")) groups.back().second.push_back(parameter_name());
      in_.expect(")");
      continue;
    }
    const std::string name = parameter_name();
    const Role role = in_.at({"|"}) && block.parameter_count == roles.size() ? roles.back() : Role::Plain;
    names_.add_parameter(name, type, role);
    block.changes_last_parameter = role == Role::Own;
  } while (in_.skip(","));
  in_.expect("|");

  Nodes steps;
  for (const auto& [source, members] : groups) {
    for (size_t i = 0; i < members.size(); ++i) {
      names_.add_parameter(members[i], kData);
      steps.push_back(node::set_local(names_.local_count() - 1, node::destructured(source, i)));
    }
  }
  return steps;
}

std::string Parser::parameter_name() {
  if (!in_.at(Kind::Name) || !is_word_char(in_.peek().text[0])) in_.fail_expecting("the name of a parameter");
  return in_.take().text;
}

Nodes Parser::list() {
  Nodes items{expression()};
  while (in_.skip(",") && !in_.at({")", "]"})) items.push_back(expression());
  return items;
}

Nodes Parser::list_until(std::string_view closer) {
  Nodes items = in_.at({closer}) ? Nodes() : list();
  in_.skip_separators();
  in_.expect(closer);
  return items;
}

}  // namespace lagline::ruby
