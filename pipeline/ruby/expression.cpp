#include "pipeline/ruby/expression.h"

#include <algorithm>
#include <array>

#include "pipeline/ruby/parser.h"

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

std::vector<Token> template_tokens(std::string_view text, const Location& at, Template::Syntax reading) {
  if (reading == Template::Syntax::TypedOrRaw && text.find("${") == std::string_view::npos) {
    return {{Kind::StringOpen}, {Kind::Text, std::string(text)}, {Kind::StringClose}, {Kind::End}};
  }
  std::vector<Token> tokens = lex_template(text, at);
  const size_t close = end_of_leading_placeholder(tokens);
  if (reading == Template::Syntax::Text || close == 0 || tokens[close + 1].kind != Kind::StringClose) return tokens;
  tokens[close].kind = Kind::End;
  tokens.resize(close + 1);
  tokens.erase(tokens.begin(), tokens.begin() + 2);
  return tokens;
}

/// Whether two records of one batch may get different results. When unsure, it returns true.
bool may_vary(const std::vector<Token>& tokens) {
  constexpr std::array<std::string_view, 9> kSteady{"tag",  "tag_parts", "tag_prefix", "tag_suffix", "hostname",
                                                    "Time", "Socket",    "ENV",        "Process"};
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool is_method = i > 0 && tokens[i - 1].kind == Kind::Symbol && tokens[i - 1].text.ends_with('.') &&
                           !tokens[i - 1].text.ends_with("..");
    if (tokens[i].kind != Kind::Name || is_method || tokens[i].text.starts_with('@')) continue;
    if (std::ranges::find(kSteady, tokens[i].text) == kSteady.end()) return true;
  }
  return false;
}

std::span<Object> new_locals(size_t count, Arena& arena) {
  const std::span<Object> locals(arena.allocate<Object>(count), count);
  std::uninitialized_value_construct(locals.begin(), locals.end());
  return locals;
}

}  // namespace

Expression::Expression(std::string_view code, const Location& at, const Scope& scope)
    : Expression(lex_code(code, at), at, scope) {}

Expression::Expression(std::vector<Token> tokens, const Location& at, const Scope& scope)
    : varies_(may_vary(tokens)), environment_(scope.environment), at_(at) {
  Program program = Parser(std::move(tokens), scope, CodeKind::Evaluate).program();
  if (!program.root->type().overlaps(kStorable)) fail_at(at, "this code yields nothing that can be stored or printed");
  root_ = std::move(program.root);
  local_count_ = program.local_count;
  reads_last_match_ = program.reads_last_match;
}

BatchCache::Entry& Expression::recall(Record& record, std::string_view tag, BatchCache& memo) const {
  const auto known = std::ranges::find(memo.entries_, this, &BatchCache::Entry::code);
  if (known != memo.entries_.end()) return *known;
  return memo.entries_.emplace_back(BatchCache::Entry{this, run(record, tag, nullptr)});
}

Value Expression::evaluate(Record& record, std::string_view tag, Record* shallow_copy, BatchCache* memo) const {
  if (memo != nullptr && !varies_) {
    BatchCache::Entry& entry = recall(record, tag, *memo);
    if (!entry.stored) entry.stored = store(entry.result, record.arena());
    return *entry.stored;
  }
  return store(run(record, tag, shallow_copy), record.arena());
}

Value Expression::store(const Object& result, Arena& arena) const {
  return located_at(at_, [&] {
    const StepBudget steps(environment_.most_steps);
    return result.stored(arena);
  });
}

Object Expression::run(Record& record, std::string_view tag, Record* shallow_copy, BatchCache* memo) const {
  if (memo != nullptr && !varies_) return recall(record, tag, *memo).result;
  const StepBudget steps(environment_.most_steps);
  Object last_match;
  const Context context{record,
                        tag,
                        environment_,
                        new_locals(local_count_, record.arena()),
                        reads_last_match_ ? &last_match : nullptr,
                        shallow_copy};
  return located_at(at_, [&] { return root_->evaluate(context); });
}

Template::Template(std::string_view text, const Location& at, const Scope& scope, Syntax reading)
    : Expression(template_tokens(text, at, reading), at, scope) {}

InstanceVariables prepare(std::string_view code, const Location& at, const Environment& environment) {
  struct PreparedCode {
    Program program;
    Arena arena;
  };
  const auto prepared_code = std::make_shared<PreparedCode>();
  const Scope scope{.environment = environment};
  prepared_code->program = Parser(lex_code(code, at), scope, CodeKind::Prepare).program();
  const StepBudget steps(environment.most_steps);
  Record no_record(prepared_code->arena, {});
  Object last_match;
  const std::span<Object> locals = new_locals(prepared_code->program.local_count, prepared_code->arena);
  located_at(at, [&] {
    prepared_code->program.root->evaluate({no_record, "", environment, locals, &last_match, nullptr});
  });

  InstanceVariables variables;
  for (const auto& [name, slot] : prepared_code->program.instance_slots)
    variables[name] = node::literal(locals[slot], prepared_code);
  return variables;
}

}  // namespace lagline::ruby
