#pragma once

// A recursive-descent parser. Each function throws Error at the first token that does not fit.

#include "pipeline/sql/syntax/ast.h"
#include "pipeline/sql/syntax/tokens.h"

namespace lagline::sql {

/// Adds the statements in `text` to `script`.
void parse_script(std::string_view text, const Location& start, ast::Script& script);

/// Reads one query of the ad hoc dialect.
ast::Query parse_ad_hoc_query(std::string_view text, const Location& start);

/// NAME or SCHEMA.NAME.
Schemas::Written parse_object_name(Tokens& in, std::string_view what);
ast::Query parse_query(Tokens& in);
/// A window's name, or its definition in brackets.
ast::Window parse_window(Tokens& in);
ast::Expression parse_expression(Tokens& in);
/// An expression with no comparison or logic at its top.
ast::Expression parse_sum(Tokens& in);
/// A literal, a name, a call, or something in brackets.
ast::Expression parse_primary(Tokens& in);
Type parse_type(Tokens& in);
Unit parse_unit(Tokens& in);
/// SECOND, DAY TO HOUR and the like.
Type parse_interval_units(Tokens& in);

/// Whether a query starts here, perhaps in brackets.
bool at_query(const Tokens& in);

/// A name without its quotes, in the letter case in which it was written.
inline std::string own_spelling(const Token& name) {
  return name.kind == Token::Word ? std::string(name.written) : name.text;
}

ast::Expression make_call(std::string_view name, const Location& at, std::vector<ast::Expression> arguments);

template <class... Arguments>
ast::Expression call_of(std::string_view name, const Location& at, Arguments... arguments) {
  std::vector<ast::Expression> list;
  (list.push_back(std::move(arguments)), ...);
  return make_call(name, at, std::move(list));
}

template <class ParseItem>
auto parse_list(Tokens& in, ParseItem parse_item) {
  std::vector<decltype(parse_item(in))> items;
  do {
    items.push_back(parse_item(in));
  } while (in.accept(","));
  return items;
}

template <class ParseItem>
auto parse_bracketed_list(Tokens& in, ParseItem parse_item) {
  in.expect("(");
  auto items = parse_list(in, parse_item);
  if (!in.accept(")")) in.unexpected("a comma or )");
  return items;
}

inline std::vector<std::string> parse_column_names(Tokens& in) {
  return parse_bracketed_list(in, [](Tokens& each) { return each.name("a column's name"); });
}

}  // namespace lagline::sql
