#include <algorithm>

#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {
namespace {

ast::Name parse_name(Tokens& in, std::string_view what) {
  const Location at = in.peek().at;
  return {in.name(what), at};
}

ast::Name parse_new_name(Tokens& in, std::string_view what) {
  const Schemas::Written written = parse_object_name(in, what);
  return {in.schemas->define(written), written.at};
}

void skip_description(Tokens& in) {
  if (in.accept("DESCRIPTION")) in.string("a description");
}

Column parse_column(Tokens& in) {
  Column column{.at = in.peek().at};
  column.name = in.name("a column's name");
  column.type = parse_type(in);
  for (;;) {
    if (in.accept("NOT", "NULL")) {
      column.not_null = true;
    } else if (in.accept("PATH")) {
      column.path = in.string("a JSON path");
    } else if (!in.accept("NULL")) {
      skip_description(in);
      return column;
    }
  }
}

ast::CreateStream parse_stream(Tokens& in) {
  ast::CreateStream stream{parse_new_name(in, "a stream's name"), parse_bracketed_list(in, parse_column)};
  skip_description(in);
  return stream;
}

ast::CreatePump parse_pump(Tokens& in) {
  const Schemas::Written name = parse_object_name(in, "a pump's name");
  ast::CreatePump pump{.name = {in.schemas->define(name), name.at}, .schema = in.schemas->schema_of(name)};
  pump.is_stopped = in.accept_any({"STARTED", "STOPPED"}) == "STOPPED";
  skip_description(in);
  in.expect("AS");
  in.expect("INSERT");
  in.accept("EXPEDITED");
  in.expect("INTO");
  const Schemas::Written target = parse_object_name(in, "a stream's name");
  pump.target = {in.schemas->find(target), target.at};
  if (in.is("(") && !at_query(in)) {
    pump.columns = parse_bracketed_list(in, [](Tokens& each) { return parse_name(each, "a column's name"); });
  }
  const size_t start = in.place();
  pump.query = parse_query(in);
  pump.text = in.text_since(start);
  return pump;
}

ast::CreateView parse_view(Tokens& in) {
  ast::CreateView view{parse_new_name(in, "a view's name")};
  const size_t start = in.place();
  if (in.is("(")) view.columns = parse_column_names(in);
  skip_description(in);
  in.expect("AS");
  view.query = parse_query(in);
  view.text = in.text_since(start);
  return view;
}

/// Most options describe a body that could be in another language, and say nothing about one expression.
bool parse_function_option(Tokens& in, ast::CreateFunction& function) {
  if (in.accept("RETURNS", "NULL")) {
    for (const std::string_view word : {"ON", "NULL", "INPUT"}) in.expect(word);
    return function.null_on_null_input = true;
  }
  if (in.accept("CALLED", "ON")) return in.accept("NULL", "INPUT");
  if (in.accept("SPECIFIC")) return !in.name("a name").empty();
  if (in.accept("READS", "SQL") || in.accept("MODIFIES", "SQL")) return in.accept("DATA");
  return in.accept("LANGUAGE", "SQL") || in.accept("CONTAINS", "SQL") || in.accept("DETERMINISTIC") ||
         in.accept("NOT", "DETERMINISTIC");
}

ast::CreateFunction parse_function(Tokens& in) {
  ast::CreateFunction function{parse_name(in, "a function's name")};
  const size_t start = in.place();
  if (in.is(")", 1)) {
    in.accept("(", ")");
  } else {
    function.parameters = parse_bracketed_list(in, parse_column);
  }
  in.expect("RETURNS");
  function.result = parse_type(in);
  while (parse_function_option(in, function)) {
  }
  in.expect("RETURN");
  function.body = parse_expression(in);
  function.text = in.text_since(start);
  return function;
}

template <class Statement>
std::string identity_of(const Statement& statement) {
  return statement.name.text;
}

std::string identity_of(const ast::CreateFunction& function) {
  std::string identity = function.name.text;
  for (const Column& parameter : function.parameters) identity += ' ' + parameter.type.to_string();
  return identity;
}

template <class Statement>
void add(std::vector<Statement>& all, Statement statement, bool replace) {
  const auto earlier =
      std::ranges::find(all, identity_of(statement), [](const Statement& each) { return identity_of(each); });
  if (earlier != all.end() && !replace) {
    fail_at(statement.name.at, "{} was already created at {}", spell(statement.name.text),
            earlier->name.at.to_string());
  }
  if (earlier != all.end()) all.erase(earlier);
  all.push_back(std::move(statement));
}

void add_stream(ast::Script& script, ast::CreateStream stream, bool replace) {
  const ast::Name& name = stream.name;
  const auto writer =
      std::ranges::find(script.pumps, name.text, [](const ast::CreatePump& pump) { return pump.target.text; });
  const auto is_earlier = [&](const ast::CreateStream& each) { return each.name.text == name.text; };
  if (writer != script.pumps.end() && std::ranges::any_of(script.streams, is_earlier)) {
    fail_at(name.at, "{} cannot be created again, since the pump {} uses it", spell(name.text),
            spell(writer->name.text));
  }
  add(script.streams, std::move(stream), replace);
}

/// The name may stand in a string, where it is spelled as it would be outside one.
void set_schema(Tokens& in) {
  const Token& written = in.peek();
  if (written.kind != Token::String) return in.schemas->use(in.name("a schema's name"), written.at);
  Tokens inner(tokenize(in.take().text, written.at.after("'")));
  in.schemas->use(inner.name("a schema's name"), written.at);
  if (inner.peek().kind != Token::End) inner.unexpected("the end of the name");
}

/// ALTER PUMP p, s.* START
void alter_pumps(Tokens& in, ast::Script& script) {
  std::vector<ast::CreatePump*> chosen;
  do {
    const Location at = in.peek().at;
    const bool is_whole_schema = in.is(".", 1) && in.is("*", 2);
    const std::string name = is_whole_schema ? in.schemas->schema_of({in.name("a schema's name"), "", at})
                                             : in.schemas->find(parse_object_name(in, "a pump's name"));
    if (is_whole_schema) in.accept(".", "*");
    const size_t before = chosen.size();
    for (ast::CreatePump& pump : script.pumps) {
      if ((is_whole_schema ? pump.schema : pump.name.text) == name) chosen.push_back(&pump);
    }
    if (chosen.size() == before && !is_whole_schema) fail_at(at, "no pump {} has been created", spell(name));
  } while (in.accept(","));
  const std::string_view action = in.accept_any({"START", "STOP"});
  if (action.empty()) in.unexpected("START or STOP");
  for (ast::CreatePump* pump : chosen) pump->is_stopped = action == "STOP";
}

void parse_statement(Tokens& in, ast::Script& script) {
  if (in.is("SET") && in.is("SCHEMA", 1) && in.accept("SET", "SCHEMA")) return set_schema(in);
  if (in.is("ALTER") && in.is("PUMP", 1) && in.accept("ALTER", "PUMP")) return alter_pumps(in, script);
  if (in.is_any({"SELECT", "INSERT"})) {
    fail_at(in.peek().at, "a query runs only in a pump; start it with CREATE PUMP name AS{}",
            in.is("SELECT") ? " INSERT INTO stream" : "");
  }
  if (in.is_any({"DROP", "ALTER", "UPDATE", "DELETE", "MERGE", "SET", "WITH"})) {
    fail_at(in.peek().at, "{} is not supported; an application is made of CREATE statements", in.peek().text);
  }
  in.expect("CREATE");
  const bool replace = in.accept("OR", "REPLACE");
  if (in.accept("STREAM")) return add_stream(script, parse_stream(in), replace);
  if (in.accept("PUMP")) return add(script.pumps, parse_pump(in), replace);
  if (in.accept("VIEW")) return add(script.views, parse_view(in), replace);
  if (in.accept("FUNCTION")) return add(script.functions, parse_function(in), replace);
  if (in.accept("SCHEMA")) {
    in.schemas->create(in.name("a schema's name"));
    return skip_description(in);
  }
  if (in.is("TABLE"))
    fail_at(in.peek().at, "CREATE TABLE is not supported; a reference table comes from <table> or --table");
  in.unexpected("STREAM, PUMP, VIEW, FUNCTION or SCHEMA");
}

}  // namespace

Schemas::Written parse_object_name(Tokens& in, std::string_view what) {
  Schemas::Written written{.at = in.peek().at};
  written.name = in.name(what);
  if (in.accept(".")) written.schema = std::exchange(written.name, in.name(what));
  return written;
}

void parse_script(std::string_view text, const Location& start, ast::Script& script) {
  std::vector<Token> tokens = tokenize(text, start);
  for (const Token& token : tokens) {
    if (token.kind == Token::Word || token.kind == Token::QuotedName) script.words.insert(token.text);
    if (token.kind != Token::End) script.canonical_text += token.canonical();
  }
  Tokens in(std::move(tokens));
  in.schemas = &script.schemas;
  while (in.peek().kind != Token::End) {
    if (in.accept(";")) continue;
    parse_statement(in, script);
    if (in.peek().kind != Token::End && !in.is(";")) in.unexpected("; to end the statement");
  }
}

}  // namespace lagline::sql
