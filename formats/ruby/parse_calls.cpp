// Chains of calls, with their arguments and blocks.

#include "formats/ruby/methods/call.h"
#include "formats/ruby/methods/methods.h"
#include "formats/ruby/parser.h"
#include "formats/text.h"

namespace lagline::ruby {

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
      receiver = node::call(receiver, {"[]", opener.at}, list_until("]"));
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
NodePtr Parser::call(const NodePtr& receiver, const CallSite& site, Role handed) {
  const TypeSet yielded = yielded_by(receiver->type(), site.name);
  Nodes arguments;
  BlockCode block;
  if (in_.skip("(")) {
    arguments = bracketed_arguments();
    if (at_symbol_block()) block = symbol_block(yielded);
    in_.skip_separators();
    in_.expect(")");
  } else if (in_.peek().after_blank && !in_.at(Kind::Symbol) && !at_end_of_body()) {
    arguments = list();
  }
  if (!block.body && in_.at({"{", "do"}))
    block = written_block(yielded, site.name == "tap" ? Roles{handed} : Roles{Role::Plain, handed});
  return node::call(receiver, site, std::move(arguments), block);
}

/// The last ones may be the pairs of a hash, without its braces.
Nodes Parser::bracketed_arguments() {
  Nodes all;
  Nodes keys;
  Nodes values;
  while (!in_.at({")"}) && !at_symbol_block()) {
    const Location at = in_.peek().at;
    NodePtr item = key_or_expression();
    if (keys.empty() && !in_.at({"=>", ":"})) {
      all.push_back(item);
    } else {
      keys.push_back(as_key(item, at));
      values.push_back(expression());
    }
    if (!in_.skip(",")) break;
  }
  if (!keys.empty()) all.push_back(node::hash(std::move(keys), std::move(values)));
  return all;
}

bool Parser::at_symbol_block() const { return in_.at({"&:"}) || (in_.at({":"}) && in_.at({"+", "*"}, 1)); }

/// &:name, which calls that method of its argument, or an operator as in inject(:+).
BlockCode Parser::symbol_block(TypeSet yielded) {
  in_.take();
  const bool is_operator = in_.at({"+", "*"});
  if (!is_operator && !in_.at(Kind::Name)) in_.fail_expecting("the name of a method");
  const Token& name = in_.take();
  BlockCode block{.first_slot = names_.open_block(), .parameter_count = is_operator ? 2U : 1U};
  const NodePtr receiver = names_.add_parameter("", yielded);
  block.body =
      node::call(receiver, {name.text, name.at}, is_operator ? Nodes{names_.add_parameter("", kData)} : Nodes());
  block.slot_count = names_.close_block(block.first_slot);
  return block;
}

BlockCode Parser::written_block(TypeSet yielded, const Roles& roles) {
  Nesting nesting(*this);
  nesting.deepen();
  const std::string_view closer = in_.take().text == "do" ? "end" : "}";
  BlockCode block{.first_slot = names_.open_block()};
  Nodes steps;
  if (!in_.skip("||") && in_.skip("|")) steps = block_parameters(block, yielded, roles);
  steps.push_back(closed_by(statements(), closer));
  block.body = node::sequence(std::move(steps));
  block.slot_count = names_.close_block(block.first_slot);
  return block;
}

/// Reads `a, (b, c)|`, and returns the statements that unpack the groups in brackets.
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
  for (const auto& [packed, members] : groups) {
    for (size_t i = 0; i < members.size(); ++i) {
      names_.add_parameter(members[i], kData);
      steps.push_back(node::set_local(names_.local_count() - 1, node::unpacked(packed, i)));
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
