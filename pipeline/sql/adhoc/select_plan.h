#pragma once

#include "pipeline/sql/adhoc/input_fields.h"
#include "pipeline/sql/functions/aggregate.h"

namespace lagline::sql {

/// An ad hoc query, bound. The filter, the keys and the aggregates' arguments are computed from the rows of `fields`.
/// The rest is computed from those too or, if it is grouped, from rows of a group's keys and its aggregates' results.
struct SelectPlan {
  struct Item {
    std::string name;
    std::optional<Term> value;  // none for *
  };
  struct SortKey {
    Term value;
    bool descending;
    bool nulls_first;
  };

  /// Without `has_rowtime`, ROWTIME is a field like any other. Throws Error.
  SelectPlan(const ast::Query& query, bool has_rowtime, Instant today);

  [[nodiscard]] bool selects_whole_records() const;

  InputFields fields;
  std::optional<Expr> where;
  bool is_grouped = false;
  std::vector<Term> keys;
  std::vector<Aggregate> aggregates;
  std::optional<Expr> having;
  std::vector<Item> items;
  bool distinct = false;
  std::vector<SortKey> order;
  uint64_t limit = UINT64_MAX;
};

}  // namespace lagline::sql
