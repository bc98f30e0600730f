#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "pipeline/ruby/runtime/variables.h"

namespace lagline::ruby {

struct Token;

class Expression;

/// Caches, for one batch, the results of code that reads no record and uses no random number. So all records of a
/// batch, which takes less than a millisecond, get the same Time.now.
class BatchCache {
 private:
  friend class Expression;
  struct Entry {
    const Expression* code;
    Object result;
    std::optional<Value> stored;
  };
  std::vector<Entry> entries_;
};

/// Code in the subset of Ruby that docs/ruby.md describes, compiled. Any thread may evaluate it.
class Expression {
 public:
  /// Throws Error, at its place counted from `at`, for whatever the subset lacks.
  Expression(std::string_view code, const Location& at, const Scope& scope);

  /// Throws Error where Ruby would raise, and may have changed `record` by then.
  ///
  /// The result, and whatever the code put in the record, may view the record's arena, the host and this expression.
  ///
  /// In Ruby a shallow copy shares the record's values. So `shallow_copy`, which must have the record's arena, gets the
  /// changes that are made within a field's value, and not those that set or delete a top-level field.
  Value evaluate(Record& record, std::string_view tag, Record* shallow_copy = nullptr,
                 BatchCache* memo = nullptr) const;
  /// The same, before a Time or the like has turned into text.
  Object run(Record& record, std::string_view tag, Record* shallow_copy, BatchCache* memo = nullptr) const;

 private:
  friend class Template;
  Expression(std::vector<Token> tokens, const Location& at, const Scope& scope);

  BatchCache::Entry& recall(Record& record, std::string_view tag, BatchCache& memo) const;
  Value store(const Object& result, Arena& arena) const;

  bool varies_ = true;
  std::shared_ptr<const Node> root_;
  size_t local_count_ = 0;
  bool reads_last_match_ = false;
  Environment environment_;
  Location at_;
};

/// A config value that may hold ${...}.
class Template : public Expression {
 public:
  enum class Syntax {
    Text,        // a double-quoted string of Ruby
    Typed,       // the same, but a ${...} that is the whole value keeps its type
    TypedOrRaw,  // as Typed, but without any ${ it is plain text
  };

  Template(std::string_view text, const Location& at, const Scope& scope, Syntax reading = Syntax::TypedOrRaw);
};

/// Runs `code`, which has no record, and returns the @variables that it set. Throws Error.
InstanceVariables prepare(std::string_view code, const Location& at, const Environment& environment);

}  // namespace lagline::ruby
