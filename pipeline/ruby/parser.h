#pragma once

#include "pipeline/ruby/methods/call.h"
#include "pipeline/ruby/names.h"
#include "pipeline/ruby/place.h"
#include "pipeline/ruby/token_stream.h"

namespace lagline::ruby {

struct Program {
  NodePtr root;
  size_t local_count = 0;
  bool reads_last_match = false;
  std::map<std::string, size_t> instance_slots;  // the locals that are @variables
};

/// Builds the tree for some tokens, settling every name and method on the way. It is a recursive descent, with one
/// function for each level of Ruby's precedence, from the loosest to the tightest.
class Parser {
 public:
  Parser(std::vector<Token> tokens, const Scope& scope, CodeKind purpose)
      : in_(std::move(tokens)), names_(scope, purpose) {}

  /// Throws Error.
  Program program();

 private:
  using Kind = Token::Kind;
  using Role = Names::Role;
  using Roles = std::vector<Role>;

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

  // parser.cpp: statements and operators.
  NodePtr nested(NodePtr (Parser::*rule)());
  [[nodiscard]] bool at_end_of_body() const;
  NodePtr statements();
  NodePtr statement();
  NodePtr condition();
  NodePtr worded_not();
  NodePtr expression();
  NodePtr ternary();
  NodePtr range();
  NodePtr binary(int loosest);
  NodePtr with_captures(const Regex& regex, NodePtr matching, const Location& at);
  [[nodiscard]] bool at_negative_literal() const;
  NodePtr unary();
  NodePtr closed_by(NodePtr inside, std::string_view closer);
  static NodePtr nil();
  static NodePtr negation(NodePtr operand);
  static int precedence_of(const Token& token);
  static NodePtr operation(NodePtr left, std::string_view name, const Location& at, NodePtr right);

  // parse_calls.cpp
  NodePtr chain();
  [[nodiscard]] size_t size_of_collection_literal(size_t ahead = 0) const;
  [[nodiscard]] bool at_new_collection(size_t ahead) const;
  NodePtr calls_on(NodePtr receiver);
  NodePtr call(const NodePtr& receiver, CallSite site, Role handed = Role::Plain);
  NodePtr bound_call(const NodePtr& receiver, const CallSite& site, Nodes arguments, const BlockCode& block);
  Nodes index_arguments(TypeSet receiver, CallSite& site);
  Nodes argument_list(TypeSet receiver, CallSite& site);
  [[nodiscard]] bool at_symbol() const;
  NodePtr symbol();
  [[nodiscard]] bool at_symbol_block(const CallSite& site) const;
  BlockCode symbol_block(TypeSet yielded, const CallSite& site);
  void numbered_parameters(BlockCode& block, TypeSet yielded, size_t token_count);
  BlockCode written_block(TypeSet yielded, const Roles& roles);
  Nodes block_parameters(BlockCode& block, TypeSet yielded, const Roles& roles);
  std::string parameter_name();
  Nodes list();
  Nodes list_until(std::string_view closer);

  // parse_primary.cpp
  NodePtr primary();
  NodePtr string_literal();
  NodePtr hash_literal();
  NodePtr key_or_expression();
  NodePtr as_key(NodePtr key, const Location& at);

  // parse_branches.cpp
  NodePtr then_body();
  NodePtr else_body();
  NodePtr branches(const NodePtr& test);
  NodePtr case_body();
  NodePtr whens(const NodePtr& subject);
  NodePtr begin_body();
  NodePtr raise_call(const Token& raise);

  // parse_changes.cpp
  [[nodiscard]] bool at_assignment() const;
  template <class Store>
  NodePtr assignment(const NodePtr& current, Store store);
  [[nodiscard]] bool at_destructuring() const;
  NodePtr destructuring();
  NodePtr named(const Token& name);
  NodePtr use_of(Place place);
  CallSite call_site();
  NodePtr change_of(const Place& place);

  TokenStream in_;
  Names names_;
  int depth_ = 0;
};

}  // namespace lagline::ruby
