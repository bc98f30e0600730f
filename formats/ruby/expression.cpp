#include "formats/ruby/expression.h"

#include "formats/ruby/parser.h"

namespace lagline::ruby {
namespace {

using Kind = Token::Kind;

/// Where the placeholder that starts a template closes, or 0 if text comes first.
size_t end_of_leading_placeholder(const std::vector<Token>& tokens) {
  if (tokens[1].kind != Kind::CodeOpen) return 0;
  size_t index = 1;
  for (int depth = 1; depth > 0;) {
    const Kind kind = tokens[++index].kind;
    depth += kind == Kind::CodeOpen ? 1 : kind == Kind::CodeClose ? -1 : 0;
  }
  return index;
}

std::vector<Token> template_tokens(std::string_view text, const Location& at) {
  if (text.find("${") == std::string_view::npos) {
    return {{Kind::StringOpen}, {Kind::Text, std::string(text)}, {Kind::StringClose}, {Kind::End}};
  }
  std::vector<Token> tokens = lex_template(text, at);
  const size_t close = end_of_leading_placeholder(tokens);
  if (close == 0 || tokens[close + 1].kind != Kind::StringClose) return tokens;
  tokens[close].kind = Kind::End;
  tokens.resize(close + 1);
  tokens.erase(tokens.begin(), tokens.begin() + 2);
  return tokens;
}

}  // namespace

Expression::Expression(std::string_view code, const Location& at, const Scope& scope)
    : Expression(lex_code(code, at), at, scope) {}

Expression::Expression(std::vector<Token> tokens, const Location& at, const Scope& scope)
    : world_(scope.world), at_(at) {
  Program program = parse(std::move(tokens), scope.variables);
  if (!program.root->type().overlaps(kStorable)) fail_at(at, "this code yields nothing that can be stored or printed");
  root_ = std::move(program.root);
  local_count_ = program.local_count;
}

Value Expression::evaluate(Record& record, std::string_view tag) const {
  const std::span<Object> locals(record.arena().allocate<Object>(local_count_), local_count_);
  std::uninitialized_value_construct(locals.begin(), locals.end());
  return located_at(at_, [&] { return root_->evaluate({record, tag, world_, locals}).stored(record.arena()); });
}

Template::Template(std::string_view text, const Location& at, const Scope& scope)
    : Expression(template_tokens(text, at), at, scope) {}

}  // namespace lagline::ruby
