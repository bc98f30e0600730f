#include "pipeline/ruby/parser.h"

#include <algorithm>
#include <array>

#include "formats/text.h"
#include "pipeline/ruby/methods/call.h"

namespace lagline::ruby {

Program Parser::program() {
  NodePtr root = statements();
  if (!in_.at(Kind::End)) in_.fail_expecting("an operator or the end of the code");
  return {std::move(root), names_.local_count(), names_.reads_last_match(), names_.instance_slots()};
}

NodePtr Parser::nested(NodePtr (Parser::*rule)()) {
  Nesting nesting(*this);
  nesting.deepen();
  return (this->*rule)();
}

bool Parser::at_end_of_body() const {
  return in_.at(Kind::End) || in_.at(Kind::CodeClose) || in_.at({")", "}", "end", "else", "elsif", "when", "rescue"});
}

NodePtr Parser::statements() {
  Nodes all;
  for (in_.skip_separators(); !at_end_of_body(); in_.skip_separators()) {
    all.push_back(statement());
    if (!in_.at({";"})) break;
  }
  return node::sequence(std::move(all));
}

NodePtr Parser::statement() {
  NodePtr body = at_destructuring() ? destructuring() : condition();
  for (Nesting nesting(*this); in_.at({"if", "unless", "rescue"}); nesting.deepen()) {
    const std::string_view modifier = in_.take().text;
    const NodePtr operand = condition();
    body = modifier == "rescue" ? node::rescue(body, operand)
                                : node::conditional(modifier == "if" ? operand : negation(operand), body, nil());
  }
  return body;
}

NodePtr Parser::condition() {
  NodePtr left = worded_not();
  for (Nesting nesting(*this); in_.at({"and", "or"}); nesting.deepen()) {
    const Token& word = in_.take();
    left = operation(left, word.text, word.at, worded_not());
  }
  return left;
}

NodePtr Parser::worded_not() { return in_.skip("not") ? negation(nested(&Parser::worded_not)) : expression(); }

NodePtr Parser::expression() { return nested(&Parser::ternary); }

NodePtr Parser::ternary() {
  NodePtr test = range();
  if (!in_.skip("?")) return test;
  const NodePtr then = expression();
  in_.expect(":");
  return node::conditional(test, then, expression());
}

NodePtr Parser::range() {
  NodePtr first = in_.at({"..", "..."}) ? nil() : binary(1);
  if (!in_.at({"..", "..."})) return first;
  const Token& dots = in_.take();
  const NodePtr last = in_.at({"]", ")", "then"}) ? nil() : binary(1);
  if (!first->type().overlaps(Type::Integer | Type::Nil) || !last->type().overlaps(Type::Integer | Type::Nil)) {
    fail_at(dots.at, "only ranges of integers are supported");
  }
  return node::range(first, last, dots.text == "...");
}

NodePtr Parser::binary(int loosest) {
  const bool starts_with_regexp = in_.at(Kind::Regexp) && in_.at({"=~"}, 1);
  NodePtr left = unary();
  for (Nesting nesting(*this); precedence_of(in_.peek()) >= loosest; nesting.deepen()) {
    const Token& symbol = in_.take();
    const NodePtr both = operation(left, symbol.text, symbol.at, binary(precedence_of(symbol) + 1));
    const Object* regexp = starts_with_regexp ? left->literal() : nullptr;
    left = regexp != nullptr ? with_captures(*regexp->as<const Regex*>(), both, symbol.at) : both;
  }
  return left;
}

/// /(?<id>...)/ =~ text sets a local for each group whose name could be that of one.
NodePtr Parser::with_captures(const Regex& regex, NodePtr matching, const Location& at) {
  if (regex.named_groups().empty()) return matching;
  Nodes steps;
  const NodePtr position = names_.remember(std::move(matching), steps);
  for (const Regex::NamedGroup& group : regex.named_groups()) {
    if (!std::ranges::all_of(group.name, is_word_char) || ascii_lower(group.name[0]) != group.name[0]) continue;
    const NodePtr text = node::call(names_.read({Kind::Name, "$~", at}), {"[]", at, true}, {node::string(group.name)});
    steps.push_back(names_.assign_capture({Kind::Name, group.name, at}, text));
  }
  steps.push_back(position);
  return node::sequence(std::move(steps));
}

/// -7.abs is 7, as the sign belongs to the literal, but -2 ** 2 is -4.
bool Parser::at_negative_literal() const {
  return in_.at({"-"}) && in_.at(Kind::Number, 1) && !in_.peek(1).after_blank && !in_.at({"**"}, 2);
}

NodePtr Parser::unary() {
  if (in_.skip("!")) return negation(nested(&Parser::unary));
  if (in_.at({"-"}) && !at_negative_literal()) {
    const Token& minus = in_.take();
    return node::call(nested(&Parser::unary), {"-@", minus.at}, {});
  }
  NodePtr base = chain();
  if (!in_.at({"**"})) return base;
  const Token& power = in_.take();
  return operation(base, power.text, power.at, nested(&Parser::unary));
}

NodePtr Parser::closed_by(NodePtr inside, std::string_view closer) {
  in_.expect(closer);
  return inside;
}

NodePtr Parser::nil() { return node::literal({}); }

NodePtr Parser::negation(NodePtr operand) {
  return node::conditional(std::move(operand), node::literal(Value::boolean(false)),
                           node::literal(Value::boolean(true)));
}

/// How tightly a binary operator holds its operands, or 0 if the token is none.
int Parser::precedence_of(const Token& token) {
  constexpr auto kLevels = std::to_array<std::array<std::string_view, 6>>(
      {{"||"}, {"&&"}, {"==", "!=", "===", "=~", "!~", "<=>"}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "%"}});
  for (size_t level = 0; level < kLevels.size() && token.kind == Kind::Symbol; ++level) {
    if (std::ranges::count(kLevels[level], token.text) != 0) return static_cast<int>(level) + 1;
  }
  return 0;
}

NodePtr Parser::operation(NodePtr left, std::string_view name, const Location& at, NodePtr right) {
  if (name == "||" || name == "or") return node::either(std::move(left), std::move(right));
  if (name == "&&" || name == "and") return node::both(std::move(left), std::move(right));
  if (name == "!=") return negation(operation(std::move(left), "==", at, std::move(right)));
  if (name == "!~") return negation(operation(std::move(left), "=~", at, std::move(right)));
  return node::call(std::move(left), {std::string(name), at}, {std::move(right)});
}

}  // namespace lagline::ruby
