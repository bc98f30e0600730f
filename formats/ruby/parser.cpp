#include "formats/ruby/parser.h"

#include <array>
#include <charconv>

#include "formats/ruby/names.h"
#include "formats/ruby/token_stream.h"

namespace lagline::ruby {
namespace {

using Kind = Token::Kind;

/// How tightly a binary operator holds its operands, or 0 if the token is none.
int precedence_of(const Token& token) {
  constexpr auto kLevels = std::to_array<std::array<std::string_view, 6>>(
      {{"||"}, {"&&"}, {"==", "!=", "===", "=~", "!~", "<=>"}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "/", "%"}});
  for (size_t level = 0; level < kLevels.size() && token.kind == Kind::Symbol; ++level) {
    if (std::ranges::count(kLevels[level], token.text) != 0) return static_cast<int>(level) + 1;
  }
  return 0;
}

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

NodePtr nil() { return node::literal({}); }

NodePtr negation(NodePtr operand) {
  return node::conditional(std::move(operand), node::literal(Value::boolean(false)),
                           node::literal(Value::boolean(true)));
}

NodePtr operation(NodePtr left, std::string_view name, const Location& at, NodePtr right) {
  if (name == "||" || name == "or") return node::either(std::move(left), std::move(right));
  if (name == "&&" || name == "and") return node::both(std::move(left), std::move(right));
  if (name == "!=") return negation(operation(std::move(left), "==", at, std::move(right)));
  if (name == "!~") return negation(operation(std::move(left), "=~", at, std::move(right)));
  return node::call(std::move(left), {std::string(name), at}, {std::move(right)});
}

/// Recursive descent, with one function for each level of Ruby's precedence, from the loosest to the tightest.
class Parser {
 public:
  Parser(std::vector<Token> tokens, std::span<const Variable> variables) : in_(std::move(tokens)), names_(variables) {}

  Program program() {
    NodePtr root = statements();
    if (!in_.at(Kind::End)) in_.fail_expecting("an operator or the end of the code");
    return {std::move(root), names_.local_count()};
  }

 private:
  /// Counts the levels that one function adds to the tree, by recursing or by looping, until it returns.
  class Nesting {
   public:
    explicit Nesting(Parser& parser) : parser_(parser), outer_(parser.depth_) {}
    ~Nesting() { parser_.depth_ = outer_; }
    void deepen() {
      if (++parser_.depth_ > kMaxDepth) fail_at(parser_.in_.peek().at, "the expression is nested too deeply");
    }

   private:
    Parser& parser_;
    int outer_;
  };

  NodePtr nested(NodePtr (Parser::*rule)()) {
    Nesting nesting(*this);
    nesting.deepen();
    return (this->*rule)();
  }

  [[nodiscard]] bool at_end_of_body() const {
    return in_.at(Kind::End) || in_.at(Kind::CodeClose) || in_.at({")", "end", "else", "elsif", "when", "rescue"});
  }

  NodePtr statements() {
    Nodes all;
    for (in_.skip_separators(); !at_end_of_body(); in_.skip_separators()) {
      all.push_back(statement());
      if (!in_.at({";"})) break;
    }
    return node::sequence(std::move(all));
  }

  NodePtr statement() {
    NodePtr body = condition();
    for (Nesting nesting(*this); in_.at({"if", "unless", "rescue"}); nesting.deepen()) {
      const std::string_view modifier = in_.take().text;
      const NodePtr operand = condition();
      body = modifier == "rescue" ? node::rescue(body, operand)
                                  : node::conditional(modifier == "if" ? operand : negation(operand), body, nil());
    }
    return body;
  }

  NodePtr condition() {
    NodePtr left = worded_not();
    for (Nesting nesting(*this); in_.at({"and", "or"}); nesting.deepen()) {
      const Token& word = in_.take();
      left = operation(left, word.text, word.at, worded_not());
    }
    return left;
  }

  NodePtr worded_not() { return in_.skip("not") ? negation(nested(&Parser::worded_not)) : expression(); }

  NodePtr expression() { return nested(&Parser::ternary); }

  NodePtr ternary() {
    NodePtr test = range();
    if (!in_.skip("?")) return test;
    const NodePtr then = expression();
    in_.expect(":");
    return node::conditional(test, then, expression());
  }

  NodePtr range() {
    NodePtr first = binary(1);
    if (!in_.at({"..", "..."})) return first;
    const Token& dots = in_.take();
    const NodePtr last = in_.at({"]", ")", "then"}) ? nil() : binary(1);
    if (!first->type().contains(Type::Integer) || !last->type().overlaps(Type::Integer | Type::Nil)) {
      fail_at(dots.at, "only ranges of integers are supported");
    }
    return node::range(first, last, dots.text == "...");
  }

  NodePtr binary(int loosest) {
    NodePtr left = unary();
    for (Nesting nesting(*this); precedence_of(in_.peek()) >= loosest; nesting.deepen()) {
      const Token& symbol = in_.take();
      left = operation(left, symbol.text, symbol.at, binary(precedence_of(symbol) + 1));
    }
    return left;
  }

  /// -7.abs is 7, as the sign belongs to the literal, but -2 ** 2 is -4.
  [[nodiscard]] bool at_negative_literal() const {
    return in_.at({"-"}) && in_.at(Kind::Number, 1) && !in_.peek(1).after_blank && !in_.at({"**"}, 2);
  }

  NodePtr unary() {
    if (in_.skip("!")) return negation(nested(&Parser::unary));
    if (in_.at({"-"}) && !at_negative_literal()) {
      const Token& minus = in_.take();
      return node::call(nested(&Parser::unary), {"-@", minus.at}, {});
    }
    NodePtr base = calls_on(primary());
    if (!in_.at({"**"})) return base;
    const Token& power = in_.take();
    return operation(base, power.text, power.at, nested(&Parser::unary));
  }

  NodePtr calls_on(NodePtr receiver) {
    for (Nesting nesting(*this); in_.at({"[", ".", "&."}); nesting.deepen()) {
      const Token& opener = in_.take();
      if (opener.text == "[") {
        receiver = node::call(receiver, {"[]", opener.at}, list_until("]"));
        continue;
      }
      if (!in_.at(Kind::Name)) in_.fail_expecting("the name of a method");
      const Token& name = in_.take();
      receiver = node::call(receiver, {name.text, name.at, opener.text == "&."}, arguments());
    }
    if (at_assignment()) fail_at(in_.peek().at, "only a local variable or record[...] can be assigned to");
    return receiver;
  }

  Nodes arguments() {
    Nodes all;
    if (in_.skip("(")) {
      all = list_until(")");
    } else if (in_.peek().after_blank && !in_.at(Kind::Symbol) && !at_end_of_body()) {
      all = list();
    }
    if (in_.at({"{", "do"})) fail_at(in_.peek().at, "blocks are not supported");
    return all;
  }

  Nodes list() {
    Nodes items{expression()};
    while (in_.skip(",") && !in_.at({")", "]"})) items.push_back(expression());
    return items;
  }

  Nodes list_until(std::string_view closer) {
    Nodes items = in_.at({closer}) ? Nodes() : list();
    in_.skip_separators();
    in_.expect(closer);
    return items;
  }

  NodePtr primary() {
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
    if (in_.at({":"})) fail_at(in_.peek().at, "symbols are not supported; the keys of a record are strings");
    if (in_.at({"&"})) fail_at(in_.peek().at, "blocks are not supported");
    in_.fail_expecting("a value");
  }

  NodePtr closed_by(NodePtr inside, std::string_view closer) {
    in_.expect(closer);
    return inside;
  }

  NodePtr string_literal() {
    Nodes parts;
    while (!in_.skip(Kind::StringClose)) {
      const Token& part = in_.take();
      parts.push_back(part.kind == Kind::Text ? node::string(part.text) : statements());
      if (part.kind == Kind::CodeOpen && !in_.skip(Kind::CodeClose)) in_.fail_expecting("an operator or '}'");
    }
    return node::interpolation(std::move(parts));
  }

  NodePtr hash_literal() {
    Nodes keys;
    Nodes values;
    while (!in_.at({"}"})) {
      keys.push_back(hash_key());
      values.push_back(expression());
      in_.skip_separators();
      if (!in_.skip(",")) break;
    }
    return closed_by(node::hash(std::move(keys), std::move(values)), "}");
  }

  /// Reads `key =>`, `key:` or `"key":`, all of which give a string.
  NodePtr hash_key() {
    const Location at = in_.peek().at;
    NodePtr key = in_.at(Kind::Name) && in_.at({":"}, 1) ? node::string(in_.take().text) : expression();
    if (!key->type().contains(Type::String)) fail_at(at, "the keys of a hash must be strings");
    if (!in_.skip(":")) in_.expect("=>");
    return key;
  }

  NodePtr then_body() {
    if (!in_.at({"then", ";"})) in_.fail_expecting("'then' or ';'");
    in_.skip_separators();
    in_.skip("then");
    return statements();
  }

  NodePtr else_body() { return in_.skip("else") ? statements() : nil(); }

  NodePtr branches(const NodePtr& test) {
    Nesting nesting(*this);
    nesting.deepen();
    const NodePtr then = then_body();
    return node::conditional(test, then, in_.skip("elsif") ? branches(condition()) : else_body());
  }

  NodePtr case_body() {
    Nodes steps;
    const NodePtr subject = names_.remember(condition(), steps);
    in_.skip_separators();
    if (!in_.at({"when"})) in_.fail_expecting("'when'");
    steps.push_back(whens(subject));
    return node::sequence(std::move(steps));
  }

  NodePtr whens(const NodePtr& subject) {
    const Location at = in_.peek().at;
    if (!in_.skip("when")) return else_body();
    Nesting nesting(*this);
    NodePtr test;
    for (const NodePtr& pattern : list()) {
      nesting.deepen();
      const NodePtr matches = operation(pattern, "===", at, subject);
      test = test ? node::either(test, matches) : matches;
    }
    const NodePtr then = then_body();
    return node::conditional(test, then, whens(subject));
  }

  NodePtr begin_body() {
    NodePtr body = statements();
    return in_.skip("rescue") ? node::rescue(body, statements()) : body;
  }

  NodePtr named(const Token& name) {
    if (names_.is_record(name) && in_.at({"[", ".", "&."})) return record_path();
    if (at_assignment()) {
      names_.declare(name);
      return assignment(names_.read(name), [&](NodePtr value) { return names_.assign(name, std::move(value)); });
    }
    if (!names_.is_function(name)) return names_.read(name);
    return node::call(node::literal({Type::Kernel, TypeSet()}), {name.text, name.at}, arguments());
  }

  /// Reads the [a][b]... after `record` as a whole, because what follows may change the record at that path.
  NodePtr record_path() {
    Nodes path;
    std::vector<Location> brackets;
    const auto read_path = [&] {
      NodePtr found = node::record_view();
      for (size_t i = 0; i < path.size(); ++i) found = operation(found, "[]", brackets[i], path[i]);
      return found;
    };
    for (Nesting nesting(*this); in_.at({"["}); nesting.deepen()) {
      const Location at = in_.take().at;
      Nodes keys = list_until("]");
      if (keys.size() != 1) return node::call(read_path(), {"[]", at}, std::move(keys));
      path.push_back(keys[0]);
      brackets.push_back(at);
    }
    if (in_.at({"."}) && in_.peek(1).text == "delete" && in_.skip(".")) return deletion(std::move(path));
    if (!at_assignment()) return read_path();

    const Location at = in_.peek().at;
    Nodes steps;
    for (NodePtr& key : path) key = names_.remember(key, steps);
    steps.push_back(
        assignment(read_path(), [&](NodePtr value) { return node::set_field(path, std::move(value), at); }));
    return node::sequence(std::move(steps));
  }

  NodePtr deletion(Nodes path) {
    const Location at = in_.take().at;
    const Nodes keys = arguments();
    if (keys.size() != 1) fail_at(at, "wrong number of arguments for 'delete' (given {}, expected 1)", keys.size());
    path.push_back(keys[0]);
    return node::delete_field(std::move(path), at);
  }

  [[nodiscard]] bool at_assignment() const { return in_.at({"=", "||=", "&&=", "+=", "-=", "*=", "/=", "%="}); }

  /// Reads an assignment operator and its value, for a place that `current` reads and `store` makes a writer of.
  template <class Store>
  NodePtr assignment(const NodePtr& current, Store store) {
    const Token& symbol = in_.take();
    const std::string name = symbol.text.substr(0, symbol.text.size() - 1);
    NodePtr value = expression();
    if (in_.skip("rescue")) value = node::rescue(value, expression());
    if (name.empty()) return store(value);
    if (name == "||" || name == "&&") return operation(current, name, symbol.at, store(value));
    return store(operation(current, name, symbol.at, value));
  }

  TokenStream in_;
  Names names_;
  int depth_ = 0;
};

}  // namespace

Program parse(std::vector<Token> tokens, std::span<const Variable> variables) {
  return Parser(std::move(tokens), variables).program();
}

}  // namespace lagline::ruby
