#pragma once

// Every kind of operator that a plan can have.

#include <memory>

#include "pipeline/sql/functions/aggregate.h"
#include "pipeline/sql/operators/operator.h"

namespace lagline::sql {

using OperatorPtr = std::unique_ptr<Operator>;
/// The types of an input's values. An operator that keeps rows checks restored rows against them.
using RowTypes = std::vector<Type>;

// Row by row: row_operators.cpp

/// Calls `observe`, if set, with each row, and passes the row on.
OperatorPtr make_tap(std::function<void(const Row&)> observe = {});
OperatorPtr make_filter(Expr condition);
OperatorPtr make_projection(std::vector<Expr> columns);
/// Gives each row the time in `column`, which may not go back. `map_bound`, if any, gives the least value that the
/// column can have from a bound on; without it, only rows move time on.
OperatorPtr make_retiming(size_t column, std::function<int64_t(int64_t)> map_bound);

// Restoring order: ordering.cpp

/// Merges its inputs by ROWTIME.
OperatorPtr make_merge(size_t inputs, const RowTypes& types);
/// Sorts rows by the time in `column`, which becomes theirs. A row waits until the largest time seen is `slack` past
/// it or, with `by_bounds`, until the input's bound is.
OperatorPtr make_reordering(RowTypes types, size_t column, int64_t slack, bool by_bounds);

// A period at a time: periods.cpp

/// Defines when the period of a tumbling window, a DISTINCT or an ORDER BY ends. If neither member is set, it ends only
/// with the input.
struct Boundary {
  struct End {
    int64_t closes_at;  // the first time outside the period
    int64_t stamp;      // the ROWTIME of its results
  };

  /// The end of the period that holds a time.
  std::function<End(int64_t)> end_of;
  /// Or: the columns whose change starts a new period.
  std::vector<size_t> watched;
};

struct SortKey {
  size_t column;
  bool descending = false;
  bool nulls_first = true;
};

struct Sorting {
  std::vector<SortKey> keys;
  size_t limit = SIZE_MAX;
  bool append_rank = false;
  bool reverse_output = false;
};

OperatorPtr make_distinct(Boundary boundary, std::vector<size_t> compared);
OperatorPtr make_sort(RowTypes types, Boundary boundary, Sorting sorting);

// Windows: grouping.cpp and sliding.cpp

/// Input rows are the keys and then one argument for each aggregate; output rows the keys and then the results.
struct Grouping {
  RowTypes keys;
  std::vector<Aggregate> aggregates;
};

OperatorPtr make_tumbling_window(Boundary boundary, Grouping grouping);
OperatorPtr make_stagger_window(int64_t range, Grouping grouping);

/// How far back a row's window reaches. If neither member is set, it reaches to the first row.
struct WindowFrame {
  std::optional<int64_t> millis;
  std::optional<uint64_t> rows;

  bool operator==(const WindowFrame&) const = default;
};

struct SlidingWindow {
  WindowFrame extent;
  std::vector<size_t> key_columns;
  std::vector<size_t> argument_columns;
  std::vector<Aggregate> aggregates;
};

/// Appends each aggregate's result to each row.
OperatorPtr make_sliding_window(SlidingWindow window);

// Joins: joins.cpp. A joined row is the left's values, the left's time, the right's values and the right's time.

struct JoinSide {
  RowTypes types;
  WindowFrame extent{0};
  bool outer = false;      // its rows are emitted even without a partner
  std::vector<Expr> keys;  // rows pair only if these equal the other side's
};

struct Join {
  std::array<JoinSide, 2> sides;
  Expr condition;
};

using TableRows = std::vector<HeldRow>;

OperatorPtr make_stream_join(const Join& join);
/// Its one input is the side that is not `table_side`.
OperatorPtr make_table_join(Join join, size_t table_side, std::shared_ptr<const TableRows> table);

// Anomalies: random_cut_forest.cpp and hotspots.cpp

struct Dimension {
  std::string name;
  Expr value;  // a DOUBLE
};

struct ForestOptions {
  enum Explanation { None, Attribution, WithDirection };

  size_t trees = 100;
  size_t sample_size = 256;
  int64_t decay = 100'000;
  size_t shingle = 1;
  Explanation explanation = None;
};

/// Appends each row's anomaly score and, if asked, its explanation.
OperatorPtr make_random_cut_forest(std::vector<Dimension> dimensions, ForestOptions options);
/// Appends the dense regions among the last `window` rows, as JSON.
OperatorPtr make_hotspots(std::vector<Dimension> dimensions, size_t window, double radius, size_t fewest_points);

/// A row's coordinates. Throws RowError if one is NULL.
std::vector<double> point_of(const Row& row, std::span<const Dimension> dimensions, Context& context);

}  // namespace lagline::sql
