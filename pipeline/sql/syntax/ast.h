#pragma once

// SQL as it was written. Nothing here has been resolved or checked.

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pipeline/sql/syntax/schemas.h"
#include "pipeline/sql/values/types.h"

namespace lagline::sql::ast {

struct Query;
struct Window;

struct Expression {
  enum Kind {
    Literal,  // `text` read as `type`
    Name,     // `parts`, which were separated by dots
    Call,     // a function or an operator named `text`; special forms such as CASE and LIKE are calls too
    Cast,     // its one argument, to `type`
    Keyword,  // an argument that is a bare word, such as the unit of FLOOR(t TO MINUTE)
    Star,     // * or `parts`.*
    Subquery,
    Column,  // the scope's `column`: what a * stands for
  };

  Kind kind = Literal;
  Location at;
  std::string text;
  Type type;
  std::vector<std::string> parts;
  Location second_part_at;
  std::vector<Expression> arguments;
  std::shared_ptr<const Query> query;
  size_t column = 0;
  int height = 1;

  // Of aggregates and analytic functions.
  bool distinct = false;
  bool ignore_nulls = false;
  bool from_last = false;
  std::shared_ptr<const Window> over;

  // Of a name in an ad hoc query, whose `text` is its parts in their own letter case, with dots between them.
  bool is_quoted = false;
};

struct Window {
  enum Frame { Unbounded, Range, Rows };

  Location at;
  std::string name;  // of a WINDOW clause's entry that this refers to or refines
  std::vector<Expression> partition_by;
  std::optional<Frame> frame;
  std::optional<Expression> extent;  // none for CURRENT ROW and UNBOUNDED
  bool following = false;
};

struct Source {
  enum Kind { Named, Subquery, Function, Join };
  enum JoinKind { Inner, Left, Right, Full };

  Kind kind = Named;
  Location at;
  std::string name;
  std::shared_ptr<const Query> query;  // a subquery, or a function's cursor
  std::vector<Expression> arguments;
  std::optional<Window> over;
  std::string alias;
  std::vector<std::string> column_aliases;

  std::vector<Source> sides;
  JoinKind join = Inner;
  bool natural = false;
  std::vector<std::string> using_columns;
  std::optional<Expression> on;
};

struct SelectItem {
  Expression expression;
  std::string alias;
  std::string written;  // the expression, in an ad hoc query
};

struct OrderKey {
  Expression expression;
  bool descending = false;
  std::optional<bool> nulls_first;
};

struct Query {
  enum Kind { Select, Values, UnionAll, Union, Intersect, Except };

  Kind kind = Select;
  Location at;
  std::vector<Query> operands;
  std::vector<std::vector<Expression>> rows;

  bool distinct = false;
  std::vector<SelectItem> items;  // none for every column, which is how a set operation gets its ORDER BY
  std::optional<Source> from;
  std::optional<Expression> where;
  std::vector<Expression> group_by;   // also the keys of a stagger window
  std::optional<Expression> stagger;  // its range
  std::optional<Expression> having;
  std::vector<std::pair<std::string, Window>> windows;
  std::vector<OrderKey> order_by;
  std::optional<Expression> within;
  std::optional<uint64_t> limit;  // only in an ad hoc query
};

struct Name {
  std::string text;
  Location at;
};

struct CreateStream {
  Name name;
  std::vector<Column> columns;
};

struct CreatePump {
  Name name;
  Name target;
  std::vector<Name> columns;
  Query query;
  std::string text;  // of the query, without comments or layout
  std::string schema;
  bool is_stopped = false;
};

struct CreateView {
  Name name;
  std::vector<std::string> columns;
  Query query;
  std::string text;
};

struct CreateFunction {
  Name name;
  std::vector<Column> parameters;
  Type result;
  bool null_on_null_input = false;
  Expression body;
  std::string text;
};

/// The statements of an application, after each OR REPLACE has had its effect.
struct Script {
  std::vector<CreateStream> streams;
  std::vector<CreatePump> pumps;
  std::vector<CreateView> views;
  std::vector<CreateFunction> functions;
  Schemas schemas;

  std::set<std::string, std::less<>> words;  // every name and keyword in it
  std::string canonical_text;                // without comments or layout; format version 1 knows its state by this
};

}  // namespace lagline::sql::ast
