// if, unless, case and begin.

#include "formats/ruby/parser.h"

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

}  // namespace lagline::ruby
