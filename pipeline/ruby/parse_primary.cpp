// Primary expressions, including literals: what a chain of calls can start with.

#include <algorithm>
#include <charconv>

#include "formats/text.h"
#include "pipeline/ruby/parser.h"

namespace lagline::ruby {
namespace {

NodePtr number_literal(const Token& token, std::string_view sign) {
  std::string text = ascii_lower(token.text);
  std::erase(text, '_');
  const bool hex = text.starts_with("0x");
  if (!hex && text.find_first_of(".e") != std::string::npos) {
    if (const auto real = parse_real(std::string(sign) + text)) return node::literal(Value::real(*real));
  } else {
    const int base = hex ? 16 : text.starts_with('0') ? 8 : 10;
    text.replace(0, hex ? 2 : 0, sign);
    int64_t integer = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), integer, base);
    if (error == std::errc{} && *end == '\0') return node::literal(Value::integer(integer));
  }
  fail_at(token.at, "{} is not a number, or does not fit 64 bits", token.text);
}

NodePtr words_literal(const Token& token) {
  Nodes words;
  for (std::string_view rest = trim(token.text); !rest.empty();) {
    const size_t size = std::ranges::find_if(rest, is_space) - rest.begin();
    words.push_back(node::string(std::string(rest.substr(0, size))));
    rest = trim(rest.substr(size));
  }
  return node::array(std::move(words));
}

}  // namespace

NodePtr Parser::primary() {
  if (at_negative_literal() && in_.skip("-")) return number_literal(in_.take(), "-");
  if (in_.at(Kind::Number)) return number_literal(in_.take(), "");
  if (in_.at(Kind::Words)) return words_literal(in_.take());
  if (in_.at(Kind::Name)) return named(in_.take());
  if (in_.skip(Kind::StringOpen)) return string_literal();
  if (in_.at(Kind::Regexp)) {
    const Token& regexp = in_.take();
    return located_at(regexp.at, [&] { return node::regexp(Regex::from_config(regexp.text)); });
  }
  if (in_.skip("nil")) return nil();
  if (in_.at({"true", "false"})) return node::literal(Value::boolean(in_.take().text == "true"));
  if (in_.skip("[")) return node::array(list_until("]"));
  if (in_.skip("{")) return hash_literal();
  if (in_.skip("(")) return closed_by(statements(), ")");
  if (in_.skip("if")) return closed_by(branches(condition()), "end");
  if (in_.skip("unless")) return closed_by(branches(negation(condition())), "end");
  if (in_.skip("case")) return closed_by(case_body(), "end");
  if (in_.skip("begin")) return closed_by(begin_body(), "end");
  if (at_symbol()) fail_at(in_.peek().at, "symbols are not supported; the keys of a record are strings");
  in_.fail_expecting("a value");
}

NodePtr Parser::string_literal() {
  Nodes parts;
  while (!in_.skip(Kind::StringClose)) {
    const Token& part = in_.take();
    parts.push_back(part.kind == Kind::Text ? node::string(part.text) : statements());
    if (part.kind == Kind::CodeOpen && !in_.skip(Kind::CodeClose)) in_.fail_expecting("an operator or '}'");
  }
  return node::interpolation(std::move(parts));
}

NodePtr Parser::hash_literal() {
  Nodes keys;
  Nodes values;
  while (!in_.at({"}"})) {
    const Location at = in_.peek().at;
    keys.push_back(as_key(key_or_expression(), at));
    values.push_back(expression());
    in_.skip_separators();
    if (!in_.skip(",")) break;
  }
  return closed_by(node::hash(std::move(keys), std::move(values)), "}");
}

NodePtr Parser::key_or_expression() {
  return in_.at(Kind::Name) && in_.at({":"}, 1) ? node::string(in_.take().text) : expression();
}

/// Reads the rest of `key =>`, `key:` or `"key":`, all of which give a string.
NodePtr Parser::as_key(NodePtr key, const Location& at) {
  if (!key->type().contains(Type::String)) fail_at(at, "the keys of a hash must be strings");
  if (!in_.skip(":")) in_.expect("=>");
  return key;
}

}  // namespace lagline::ruby
