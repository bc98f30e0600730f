#pragma once

// The dialect's functions and aggregates, applied to terms. Everything here throws Error.

#include "pipeline/sql/adhoc/term.h"
#include "pipeline/sql/functions/aggregate.h"
#include "pipeline/sql/syntax/ast.h"

namespace lagline::sql {

/// A function or an operator.
Term apply_to_terms(const std::string& name, const std::vector<Term>& arguments, Instant today);

/// = <> < <= > or >=
Term compare_terms(const std::string& sign, const Term& a, const Term& b);

struct TermAggregate {
  Aggregate aggregate;
  Term result;
};

/// `column` is where a group's row will have the accumulator's result.
TermAggregate aggregate_terms(const ast::Expression& call, const std::vector<Term>& arguments, size_t column);

}  // namespace lagline::sql
