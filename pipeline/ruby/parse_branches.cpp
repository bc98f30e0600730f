// if, unless, case, begin and raise.

#include "pipeline/ruby/parser.h"

namespace lagline::ruby {
namespace {

bool is_exception_class(std::string_view name) { return name.ends_with("Error") || name == "Exception"; }

}  // namespace

NodePtr Parser::then_body() {
  if (!in_.at({"then", ";"})) in_.fail_expecting("'then' or ';'");
  in_.skip_separators();
  in_.skip("then");
  return statements();
}

NodePtr Parser::else_body() { return in_.skip("else") ? statements() : nil(); }

NodePtr Parser::branches(const NodePtr& test) {
  Nesting nesting(*this);
  nesting.deepen();
  const NodePtr then = then_body();
  return node::conditional(test, then, in_.skip("elsif") ? branches(condition()) : else_body());
}

NodePtr Parser::case_body() {
  Nodes steps;
  const NodePtr subject = in_.at({"when"}) ? nullptr : names_.remember(condition(), steps);
  in_.skip_separators();
  if (!in_.at({"when"})) in_.fail_expecting("'when'");
  steps.push_back(whens(subject));
  return node::sequence(std::move(steps));
}

NodePtr Parser::whens(const NodePtr& subject) {
  const Location at = in_.peek().at;
  if (!in_.skip("when")) return else_body();
  Nesting nesting(*this);
  NodePtr test;
  for (const NodePtr& pattern : list()) {
    nesting.deepen();
    const NodePtr matches = subject ? operation(pattern, "===", at, subject) : pattern;
    test = test ? node::either(test, matches) : matches;
  }
  const NodePtr then = then_body();
  return node::conditional(test, then, whens(subject));
}

NodePtr Parser::begin_body() {
  NodePtr body = statements();
  if (!in_.at({"rescue"})) return body;
  const int line = in_.take().at.line;
  while (in_.at(Kind::Name) && in_.peek().at.line == line && is_exception_class(in_.peek().text)) {
    in_.take();
    in_.skip(",");
  }
  std::optional<size_t> error_slot;
  if (in_.skip("=>")) {
    error_slot = names_.local_count();
    names_.add_parameter(parameter_name(), Type::Exception);
  }
  in_.skip("then");
  return node::rescue(body, statements(), error_slot);
}

/// Errors have no classes here, so a class only stands in for a missing message.
NodePtr Parser::raise_call(const Token& raise) {
  const NodePtr kernel = node::literal({Type::Kernel, Constant{}});
  const bool bracketed = in_.at({"("});
  const Token& first = in_.peek(bracketed ? 1 : 0);
  const std::string_view name = std::string_view(first.text).substr(first.text.rfind(':') + 1);
  // fluentd's use_nil and use_default raise these.
  const std::string variable = name == "SetNil" ? "use_nil" : name == "SetDefault" ? "use_default" : "";
  const bool ends_value = !variable.empty() && names_.is_variable(variable);
  if (first.kind != Kind::Name || !(ends_value || is_exception_class(name)))
    return call(kernel, {raise.text, raise.at});

  in_.skip("(");
  in_.take();
  Nodes message;
  if (in_.skip(",")) {
    message = {expression()};
  } else if (in_.at({"."}) && in_.peek(1).text == "new") {
    call_site();
    if (in_.skip("(")) message = list_until(")");
  }
  if (bracketed) in_.expect(")");
  if (ends_value) return names_.read({Kind::Name, variable, first.at});
  return node::call(kernel, {raise.text, raise.at}, message.empty() ? Nodes{node::string(first.text)} : message);
}

}  // namespace lagline::ruby
