#pragma once

#include <functional>
#include <map>

#include "pipeline/sql/operators/operators.h"
#include "pipeline/sql/syntax/ast.h"

namespace lagline::sql {

struct CsvFormat {
  std::string column_delimiter = ",";
  std::string row_delimiter = "\n";
};

/// How records become rows. Without `csv` they are JSON.
struct RecordSchema {
  std::vector<Column> columns;
  std::optional<CsvFormat> csv;
};

struct Table {
  std::vector<Column> columns;
  std::shared_ptr<const TableRows> rows;
  bool discovered = false;
};

/// Everything that a program is compiled from. Each method throws Error.
struct Application {
  void add_sql_file(const std::string& path);
  /// Takes the code, the input, the outputs and the tables' schemas from a Kinesis Data Analytics definition.
  void add_definition_file(const std::string& path);
  /// Reads a reference table from CSV or JSON, by the definition's schema for it if there is one.
  void add_table(const std::string& name, const std::string& path);
  /// Call it once all the SQL is added.
  void warn_of_stopped_pumps() const;

  ast::Script script;
  std::string source_text;       // of all its files of SQL or definitions
  std::optional<CsvFormat> csv;  // of the input
  /// From a definition file. If set, any other stream that no pump writes to is empty, and is not another input.
  std::string input_prefix;
  std::vector<ast::Name> outputs;
  std::map<std::string, RecordSchema> table_schemas;
  std::map<std::string, Table> tables;
  /// If set, it supplies the columns of an input that the SQL does not declare.
  std::function<std::vector<Column>()> discover_input;
};

}  // namespace lagline::sql
