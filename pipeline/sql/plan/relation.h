#pragma once

#include "pipeline/sql/operators/operators.h"

namespace lagline::sql {

constexpr std::string_view kRowtime = "ROWTIME";

/// A name that a query can use, and how its value comes from a row.
struct ScopeColumn {
  std::string name;
  Expr value;
  std::string qualifier;
  bool in_star = true;
  bool needs_qualifier = false;
  bool is_row_time = false;
  bool sets_rowtime = false;  // it was selected AS ROWTIME
  /// For a discovered column, whose name the user never wrote: it matches in any letter case, and by its
  /// field's name too.
  std::optional<std::string> discovered_from;
  std::string window;  // of its side of a join, as in JOIN b OVER t

  [[nodiscard]] bool answers_to(std::string_view written) const;
};

/// The values that a row would have at a given ROWTIME, as far as ROWTIME decides them; the rest are NULL. It is how
/// a window finds its end from its key alone, however that key is spelt and through any subqueries.
using ValuesAtTime = std::function<std::vector<Value>(int64_t time, Context&)>;

/// The rows that come out of part of a plan.
struct Relation {
  Operator* source = nullptr;
  size_t width = 0;
  std::vector<ScopeColumn> columns;
  ValuesAtTime compute_values_at;

  /// The qualifier that `written` stands for: itself, or that of the one source whose window has this name.
  [[nodiscard]] const std::string& qualifier_for(const std::string& written) const;

  /// A table has no ROWTIME. It is computed at load, by running these.
  bool is_table = false;
  std::vector<std::pair<Operator*, std::shared_ptr<const TableRows>>> scans;

  /// Of a join of two windows: how long at most both rows of a pair stay in them. Its last column says until when.
  std::optional<int64_t> pair_lifetime;

  /// Rows of `columns`, in order, with nothing known about whether their values rise or fall.
  static Relation of(Operator& source, std::span<const Column> columns);

  /// Only for flat rows.
  [[nodiscard]] RowTypes types() const;
  /// Call it when the rows' times have changed. It clears what is known about which columns are monotonic.
  void forget_timing();
  [[nodiscard]] std::vector<Value> values_at(int64_t time, Context& context) const;
};

/// The boundary that the given columns of `rows` set, or nothing if none of them is monotonic and `rows` is a stream.
struct FoundBoundary {
  Boundary boundary;
  std::vector<size_t> columns;  // those that are the same throughout a period
  int64_t stamp_offset = 0;     // from a result's ROWTIME to a time within its period
};
std::optional<FoundBoundary> find_boundary(const Relation& rows, std::span<const size_t> columns);

/// Throws the Error that explains the monotonic rule. `needs` is as in "GROUP BY needs a key".
[[noreturn]] void explain_monotonic_rule(const Location& at, std::string_view needs, std::string_view or_else = {});

}  // namespace lagline::sql
