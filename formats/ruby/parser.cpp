#include "formats/ruby/parser.h"

#include <array>
#include <charconv>

#include "formats/ruby/methods/call.h"
#include "formats/ruby/methods/methods.h"
#include "formats/ruby/place.h"
#include "formats/ruby/token_stream.h"

namespace lagline::ruby {
namespace {

using Kind = Token::Kind;
using Role = Names::Role;
using Roles = std::vector<Role>;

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

/// The only symbols are the units that Time.at takes.
NodePtr symbol_literal(std::string_view name, const Location& at) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, int64_t>>(
      {{"millisecond", 1'000'000}, {"usec", 1000}, {"microsecond", 1000}, {"nsec", 1}, {"nanosecond", 1}});
  for (const auto& [unit, nanos] : kUnits) {
    if (unit == name) return node::literal({Type::TimeUnit, Value::integer(nanos)});
  }
  fail_at(at, "symbols are not supported; the keys of a record are strings");
}

NodePtr nil() { return node::literal({}); }

bool is_exception_class(std::string_view name) { return name.ends_with("Error") || name == "Exception"; }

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
  Parser(std::vector<Token> tokens, const Scope& scope, Purpose purpose)
      : in_(std::move(tokens)), names_(scope, purpose) {}

  Program program() {
    NodePtr root = statements();
    if (!in_.at(Kind::End)) in_.fail_expecting("an operator or the end of the code");
    return {std::move(root), names_.local_count(), names_.reads_last_match(), names_.instance_slots()};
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
    return in_.at(Kind::End) || in_.at(Kind::CodeClose) || in_.at({")", "}", "end", "else", "elsif", "when", "rescue"});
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
    NodePtr body = at_unpacking() ? unpacking() : condition();
    for (Nesting nesting(*this); in_.at({"if", "unless", "rescue"}); nesting.deepen()) {
      const std::string_view modifier = in_.take().text;
      const NodePtr operand = condition();
      body = modifier == "rescue" ? node::rescue(body, operand)
                                  : node::conditional(modifier == "if" ? operand : negation(operand), body, nil());
    }
    return body;
  }

  [[nodiscard]] bool at_unpacking() const {
    size_t ahead = 0;
    while (in_.at(Kind::Name, ahead) && in_.at({","}, ahead + 1)) ahead += 2;
    return ahead > 0 && in_.at(Kind::Name, ahead) && in_.at({"="}, ahead + 1);
  }

  /// a, b = value
  NodePtr unpacking() {
    std::vector<Token> targets{in_.take()};
    while (in_.skip(",")) targets.push_back(in_.take());
    for (const Token& target : targets) names_.declare(target);
    in_.expect("=");
    const Nodes values = list();
    Nodes steps;
    const NodePtr packed = names_.remember(values.size() == 1 ? values[0] : node::array(values), steps);
    for (size_t i = 0; i < targets.size(); ++i) steps.push_back(names_.assign(targets[i], node::unpacked(packed, i)));
    steps.push_back(packed);
    return node::sequence(std::move(steps));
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
    NodePtr base = chain();
    if (!in_.at({"**"})) return base;
    const Token& power = in_.take();
    return operation(base, power.text, power.at, nested(&Parser::unary));
  }

  /// The literal, variable or the like that starts a chain of calls, and the chain.
  NodePtr chain() {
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
  [[nodiscard]] size_t size_of_collection_literal(size_t ahead = 0) const {
    size_t end = ahead;
    for (int depth = 0; depth > 0 ? !in_.at(Kind::End, end) : end == ahead && in_.at({"[", "{"}, end); ++end) {
      depth += in_.at({"[", "{"}, end) ? 1 : in_.at({"]", "}"}, end) ? -1 : 0;
    }
    return end - ahead;
  }

  /// Whether a whole value lies `ahead` that is a new array or hash, which nothing else can refer to yet.
  [[nodiscard]] bool at_new_collection(size_t ahead) const {
    const size_t size = size_of_collection_literal(ahead);
    return size > 0 && !in_.at({".", "&.", "["}, ahead + size);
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
      const bool fills_new = name.text == "each_with_object" && in_.at({"("}) && at_new_collection(1);
      receiver = call(receiver, {name.text, name.at, opener.text == "&."}, fills_new ? Role::Own : Role::Plain);
    }
    if (at_assignment() || in_.at({"<<"})) fail_at(in_.peek().at, "{}", kWhatCanChange);
    return receiver;
  }

  /// Reads the arguments and the block of a call. `handed` says what tap or each_with_object hands to its block.
  NodePtr call(const NodePtr& receiver, const CallSite& site, Role handed = Role::Plain) {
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
  Nodes bracketed_arguments() {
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

  [[nodiscard]] bool at_symbol_block() const { return in_.at({"&:"}) || (in_.at({":"}) && in_.at({"+", "*"}, 1)); }

  /// &:name, which calls that method of its argument, or an operator as in inject(:+).
  BlockCode symbol_block(TypeSet yielded) {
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

  BlockCode written_block(TypeSet yielded, const Roles& roles) {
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
  Nodes block_parameters(BlockCode& block, TypeSet yielded, const Roles& roles) {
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

  std::string parameter_name() {
    if (!in_.at(Kind::Name) || !is_word_char(in_.peek().text[0])) in_.fail_expecting("the name of a parameter");
    return in_.take().text;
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
    if (in_.at({":"})) {
      const Location at = in_.take().at;
      return symbol_literal(in_.take().text, at);
    }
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
      const Location at = in_.peek().at;
      keys.push_back(as_key(key_or_expression(), at));
      values.push_back(expression());
      in_.skip_separators();
      if (!in_.skip(",")) break;
    }
    return closed_by(node::hash(std::move(keys), std::move(values)), "}");
  }

  NodePtr key_or_expression() {
    return in_.at(Kind::Name) && in_.at({":"}, 1) ? node::string(in_.take().text) : expression();
  }

  /// Reads the rest of `key =>`, `key:` or `"key":`, all of which give a string.
  NodePtr as_key(NodePtr key, const Location& at) {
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
    const NodePtr subject = in_.at({"when"}) ? nullptr : names_.remember(condition(), steps);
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
      const NodePtr matches = subject ? operation(pattern, "===", at, subject) : pattern;
      test = test ? node::either(test, matches) : matches;
    }
    const NodePtr then = then_body();
    return node::conditional(test, then, whens(subject));
  }

  NodePtr begin_body() {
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

  NodePtr named(const Token& name) {
    if (in_.at({"[", ".", "&.", "<<"})) {
      if (names_.is_record(name)) return use_of(Place());
      if (const auto slot = names_.own_slot(name)) return use_of(Place(*slot, names_.read(name)));
    }
    if (at_assignment()) {
      const Role role = in_.at({"=", "||="}) && at_new_collection(1) ? Role::Own : Role::Plain;
      names_.declare(name, role);
      return assignment(names_.read(name), [&](NodePtr value) { return names_.assign(name, std::move(value)); });
    }
    if (!names_.is_function(name, in_.at({"("}))) return names_.read(name);
    return call(node::literal({Type::Kernel, Constant{}}), {name.text, name.at});
  }

  /// Reads the [a][b]... after a variable that can be changed, and then whatever changes it at that path.
  NodePtr use_of(Place place) {
    for (Nesting nesting(*this); in_.at({"["}); nesting.deepen()) {
      const Location at = in_.take().at;
      Nodes keys = list_until("]");
      if (keys.size() != 1) return node::call(place.read(), {"[]", at}, std::move(keys));
      place.descend(keys[0], at);
    }
    const std::string_view method =
        in_.at({".", "&."}) && in_.at(Kind::Name, 1) ? std::string_view(in_.peek(1).text) : "";
    if (place.is_whole_record() && (method == "tap" || method == "each" || method == "each_pair")) {
      const CallSite site = call_site();
      const NodePtr visit = call(place.read(), site, method == "tap" ? Role::Record : Role::Plain);
      return node::sequence({visit, node::variable(kRecord)});
    }
    if (!at_assignment() && !in_.at({"<<"}) && method != "delete" && find_change(method) == nullptr)
      return place.read();

    Nodes steps;
    place.remember_keys(names_, steps);
    steps.push_back(change_of(place));
    return node::sequence(std::move(steps));
  }

  CallSite call_site() {
    const bool skips_nil = in_.take().text == "&.";
    const Token& name = in_.take();
    return {name.text, name.at, skips_nil};
  }

  NodePtr change_of(const Place& place) {
    const Location at = in_.peek().at;
    if (at_assignment())
      return assignment(place.read(), [&](NodePtr value) { return place.assign(std::move(value), at); });
    if (in_.skip("<<")) {
      const NodePtr longer = operation(place.read(), kWithItems, at, binary(precedence_of({Kind::Symbol, "+"})));
      return place.change(longer, *find_change("push"), at);
    }
    const CallSite site = call_site();
    NodePtr changed;
    if (const Change* change = find_change(site.name)) {
      changed = place.change(call(place.read(), {std::string(change->copying), site.at}), *change, site.at);
    } else {
      const Nodes keys = in_.skip("(") ? list_until(")") : list();
      if (keys.size() != 1)
        fail_at(site.at, "wrong number of arguments for 'delete' (given {}, expected 1)", keys.size());
      changed = place.erase(keys[0], site.at);
    }
    return site.skips_nil ? node::conditional(node::call(place.read(), {"nil?", site.at}, {}), nil(), changed)
                          : changed;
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

Program parse(std::vector<Token> tokens, const Scope& scope, Purpose purpose) {
  return Parser(std::move(tokens), scope, purpose).program();
}

}  // namespace lagline::ruby
