#include <algorithm>

#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {
namespace {

using ast::Expression;
using ast::Query;
using ast::Source;
using ast::Window;

// Planning recurses once for each.
constexpr int kMaxOperands = 100;
constexpr size_t kMaxSelected = 5000;

std::string parse_alias(Tokens& in) {
  if (in.accept("AS")) return in.peek().kind == Token::Word ? in.take().text : in.name("an alias");
  return in.at_name() ? in.bare_alias() : "";
}

void parse_frame(Tokens& in, Window& window) {
  const std::string_view kind = in.accept_any({"RANGE", "ROWS"});
  if (kind.empty()) return;
  window.frame = kind == "RANGE" ? Window::Range : Window::Rows;
  const bool between = in.accept("BETWEEN");
  if (in.accept("UNBOUNDED", "PRECEDING")) {
    window.frame = Window::Unbounded;
  } else if (!in.accept("CURRENT", "ROW")) {
    window.extent = parse_sum(in);
    window.following = in.accept("FOLLOWING");
    if (!window.following) in.expect("PRECEDING");
  }
  if (!between) return;
  in.expect("AND");
  if (!in.accept("CURRENT", "ROW")) fail_at(in.peek().at, "a frame that does not end at CURRENT ROW is not supported");
}

Source parse_joins(Tokens& in);

void parse_table_function(Tokens& in, Source& source) {
  source.kind = Source::Function;
  source.at = in.peek().at;
  source.name = in.name("a table function's name");
  in.expect("(");
  in.expect("CURSOR");
  in.expect("(");
  source.query = std::make_shared<Query>(parse_query(in));
  in.expect(")");
  if (in.accept(",")) source.arguments = parse_list(in, parse_expression);
  in.expect(")");
  in.expect(")");
}

Source parse_source(Tokens& in) {
  const Tokens::Nesting nesting(in);
  Source source{.at = in.peek().at};
  if (in.is("LATERAL") || in.is("UNNEST")) fail_at(source.at, "{} is not supported", in.peek().text);
  if (in.is("TABLE") && in.is("(", 1)) {
    in.accept("TABLE", "(");
    parse_table_function(in, source);
  } else if (const bool is_query = at_query(in); in.accept("(")) {
    if (is_query) {
      source.kind = Source::Subquery;
      source.query = std::make_shared<Query>(parse_query(in));
    } else {
      source = parse_joins(in);
    }
    in.expect(")");
  } else {
    const Schemas::Written written = parse_object_name(in, "a stream's name");
    source.name = in.schemas != nullptr ? in.schemas->find(written) : written.name;
    if (source.name != written.name) source.alias = written.name;
  }
  if (in.accept("OVER")) source.over = parse_window(in);
  if (std::string alias = parse_alias(in); !alias.empty()) {
    source.alias = std::move(alias);
    if (in.is("(")) source.column_aliases = parse_column_names(in);
  }
  if (!source.over && in.accept("OVER")) source.over = parse_window(in);
  return source;
}

Source parse_joins(Tokens& in) {
  Source left = parse_source(in);
  for (int operands = 1;; ++operands) {
    Source join{.kind = Source::Join, .at = in.peek().at};
    const bool cross = in.accept(",") || in.accept("CROSS", "JOIN");
    if (!cross) {
      join.natural = in.accept("NATURAL");
      const std::string_view kind = in.accept_any({"INNER", "LEFT", "RIGHT", "FULL"});
      if (kind.empty() && !join.natural && !in.is("JOIN")) return left;
      join.join = kind == "LEFT"    ? Source::Left
                  : kind == "RIGHT" ? Source::Right
                  : kind == "FULL"  ? Source::Full
                                    : Source::Inner;
      if (join.join != Source::Inner) in.accept("OUTER");
      in.expect("JOIN");
    }
    if (operands == kMaxOperands) fail_at(join.at, "a query may join at most {} sources", kMaxOperands);
    join.sides.push_back(std::move(left));
    join.sides.push_back(parse_source(in));
    if (!cross && !join.natural) {
      if (in.accept("USING")) {
        join.using_columns = parse_column_names(in);
      } else {
        in.expect("ON");
        join.on = parse_expression(in);
      }
    }
    left = std::move(join);
  }
}

ast::SelectItem parse_item(Tokens& in) {
  if (in.is("*")) return {{.kind = Expression::Star, .at = in.take().at}};
  const size_t start = in.place();
  ast::SelectItem item{parse_expression(in)};
  if (in.is_ad_hoc()) item.written = in.written_since(start);
  const Token& alias = in.peek(in.is("AS") ? 1 : 0);
  item.alias = parse_alias(in);
  if (in.is_ad_hoc() && !item.alias.empty()) item.alias = own_spelling(alias);
  return item;
}

Expression parse_key(Tokens& in) {
  if (in.is("GROUPING") && in.is("SETS", 1)) fail_at(in.peek().at, "GROUPING SETS is not supported");
  return parse_expression(in);
}

/// GROUP BY (a, b) means GROUP BY a, b.
std::vector<Expression> parse_keys(Tokens& in) {
  std::vector<Expression> keys;
  for (Expression& key : parse_list(in, parse_key)) {
    if (key.kind != Expression::Call || key.text != "ROW") {
      keys.push_back(std::move(key));
    } else {
      std::move(key.arguments.begin(), key.arguments.end(), std::back_inserter(keys));
    }
  }
  return keys;
}

void parse_stagger(Tokens& in, Query& query) {
  in.expect("STAGGER");
  in.expect("(");
  if (in.accept("PARTITION", "BY")) query.group_by = parse_keys(in);
  in.expect("RANGE");
  query.stagger = parse_sum(in);
  in.expect(")");
}

Query parse_select(Tokens& in) {
  Query query{.at = in.peek().at};
  in.expect("SELECT");
  if (!in.is_ad_hoc()) in.accept("STREAM");  // containers' logs have a field of that name
  query.distinct = in.accept_any({"DISTINCT", "ALL"}) == "DISTINCT";
  query.items = parse_list(in, parse_item);
  if (query.items.size() > kMaxSelected) fail_at(query.at, "a query may select at most {} columns", kMaxSelected);
  if (!in.accept("FROM")) in.unexpected("a comma or FROM");
  query.from = parse_joins(in);
  if (in.accept("WHERE")) query.where = parse_expression(in);
  if (in.accept("GROUP", "BY")) {
    query.group_by = parse_keys(in);
  } else if (in.accept("WINDOWED", "BY")) {
    parse_stagger(in, query);
  }
  if (in.accept("HAVING")) query.having = parse_expression(in);
  while (in.accept("WINDOW") || (!query.windows.empty() && in.accept(","))) {
    const Location at = in.peek().at;
    std::string name = in.name("a window's name");
    if (std::ranges::any_of(query.windows, [&](const auto& each) { return each.first == name; }))
      fail_at(at, "the query has two windows named {}", spell(name));
    in.expect("AS");
    query.windows.emplace_back(std::move(name), parse_window(in));
  }
  return query;
}

std::vector<Expression> parse_row(Tokens& in) {
  in.accept("ROW");
  return in.is("(") ? parse_bracketed_list(in, parse_expression) : std::vector{parse_expression(in)};
}

Query parse_term(Tokens& in) {
  const Location at = in.peek().at;
  if (in.is("WITH")) fail_at(at, "WITH is not supported; use CREATE VIEW or a subquery");
  if (in.accept("VALUES")) return {.kind = Query::Values, .at = at, .rows = parse_list(in, parse_row)};
  if (!in.accept("(")) return parse_select(in);
  Query query = parse_query(in);
  in.expect(")");
  return query;
}

template <class ParseOperand>
Query parse_set_operations(Tokens& in, std::initializer_list<std::string_view> names, ParseOperand parse_operand) {
  Query left = parse_operand(in);
  for (int operands = 1;; ++operands) {
    Query both{.at = in.peek().at};
    const std::string_view name = in.accept_any(names);
    if (name.empty()) return left;
    if (operands == kMaxOperands) fail_at(both.at, "{} may have at most {} operands", name, kMaxOperands);
    const bool all = in.accept_any({"ALL", "DISTINCT"}) == "ALL";
    if (all && name != "UNION") fail_at(both.at, "{} ALL is not supported", name);
    both.kind = all                ? Query::UnionAll
                : name == "UNION"  ? Query::Union
                : name == "EXCEPT" ? Query::Except
                                   : Query::Intersect;
    both.operands.push_back(std::move(left));
    both.operands.push_back(parse_operand(in));
    left = std::move(both);
  }
}

Query parse_intersections(Tokens& in) { return parse_set_operations(in, {"INTERSECT"}, parse_term); }

ast::OrderKey parse_order_key(Tokens& in) {
  ast::OrderKey key{parse_expression(in)};
  key.descending = in.accept_any({"ASC", "DESC"}) == "DESC";
  if (in.accept("NULLS")) {
    key.nulls_first = in.accept("FIRST");
    if (!*key.nulls_first) in.expect("LAST");
  }
  return key;
}

}  // namespace

bool at_query(const Tokens& in) {
  size_t ahead = 0;
  while (in.is("(", ahead)) ++ahead;
  if (!in.is_any({"SELECT", "VALUES", "WITH"}, ahead)) return false;
  // In ((SELECT ...) AS a JOIN b ...) or ((SELECT ...) + 1), only the inner brackets hold a query.
  for (size_t outer = ahead, inner = 0; outer > 1 && in.peek(ahead).kind != Token::End; ++ahead) {
    if (in.is("(", ahead)) ++inner;
    if (!in.is(")", ahead)) continue;
    if (inner == 0 && !in.is_any({")", "UNION", "INTERSECT", "EXCEPT", "ORDER"}, ahead + 1)) return false;
    --(inner > 0 ? inner : outer);
  }
  return true;
}

Window parse_window(Tokens& in) {
  Window window{.at = in.peek().at};
  if (!in.accept("(")) {
    window.name = in.name("a window's name, or (");
    return window;
  }
  if (in.at_name() && (in.is(")", 1) || in.is_any({"RANGE", "ROWS"}, 1))) window.name = in.take().text;
  if (in.accept("PARTITION", "BY")) window.partition_by = parse_keys(in);
  if (in.accept("ORDER", "BY")) {
    const Expression key = parse_expression(in);
    if (key.kind != Expression::Name || key.parts.back() != "ROWTIME" || in.is("DESC")) {
      fail_at(key.at, "ORDER BY in a window is not supported; its rows are always in ROWTIME order");
    }
    in.accept("ASC");
  }
  parse_frame(in, window);
  if (!in.accept(")")) in.unexpected(window.frame ? ")" : "PARTITION BY, RANGE, ROWS or )");
  return window;
}

Query parse_query(Tokens& in) {
  const Tokens::Nesting nesting(in);
  Query query = parse_set_operations(in, {"UNION", "EXCEPT"}, parse_intersections);
  if (in.accept("ORDER", "BY")) {
    if (query.kind != Query::Select || !query.order_by.empty()) {
      const Location at = query.at;
      query = {.at = at,
               .from = Source{.kind = Source::Subquery, .at = at, .query = std::make_shared<Query>(std::move(query))}};
    }
    query.order_by = parse_list(in, parse_order_key);
    if (in.accept("WITHIN")) query.within = parse_sum(in);
  }
  if (in.is_ad_hoc()) {
    if (in.accept("LIMIT")) query.limit = in.integer("a number of rows", 0, INT64_MAX);
  } else if (in.is_any({"LIMIT", "FETCH", "OFFSET"})) {
    fail_at(in.peek().at, "{} is not supported; TOP_K_ITEMS_TUMBLING and GROUP_RANK keep the first rows of a window",
            in.peek().text);
  }
  return query;
}

Query parse_ad_hoc_query(std::string_view text, const Location& start) {
  Tokens in(tokenize(text, start, Dialect::AdHoc), Dialect::AdHoc);
  if (in.is_any({"CREATE", "WITH", "VALUES", "("})) in.unexpected("one plain SELECT");
  Query query = parse_query(in);
  in.accept(";");
  if (in.peek().kind != Token::End) in.unexpected("the end of the query");
  return query;
}

}  // namespace lagline::sql
