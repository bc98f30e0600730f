#include "pipeline/sql/input/application.h"

#include "pipeline/log.h"
#include "pipeline/os/text_file.h"
#include "pipeline/sql/input/discovery.h"
#include "pipeline/sql/input/mapper.h"
#include "pipeline/sql/input/sample_file.h"
#include "pipeline/sql/syntax/parser.h"

namespace lagline::sql {

void Application::add_sql_file(const std::string& path) {
  const std::string text = read_text_file(path);
  parse_script(text, {path, 1, 1}, script);
  source_text += text;
}

void Application::add_table(const std::string& name, const std::string& path) {
  if (tables.contains(name)) fail("there are two tables named {}", name);
  const auto known = table_schemas.find(name);
  const RecordSchema* schema = known != table_schemas.end() ? &known->second : nullptr;
  SampleFile file(path, schema != nullptr ? schema->csv : std::nullopt, true);
  if (schema != nullptr) file.expect_columns(schema->columns);

  Arena arena;
  std::vector<std::pair<Value, int>> records;
  Discovery discovery(file.is_csv());
  while (const auto item = file.next(arena)) {
    if (!item->record) fail_at({path, item->line}, "{}", item->record.reason());
    records.emplace_back(*item->record, item->line);
    if (schema == nullptr) discovery.add(*item->record);
  }
  Table table{schema != nullptr ? schema->columns : located_at({path}, [&] { return discovery.columns(true); })};
  table.discovered = schema == nullptr;

  const Mapper mapper(table.columns);
  auto rows = std::make_shared<TableRows>();
  std::vector<Value> values(table.columns.size());
  for (const auto& [record, line] : records) {
    for (size_t row = 0; row < mapper.row_count(record); ++row) {
      try {
        mapper.read_row(record, row, values, arena);
        rows->emplace_back(Row{0, values});
      } catch (const RowError& error) {
        fail_at({path, line}, "{}", error.message);
      }
    }
  }
  table.rows = std::move(rows);
  tables[name] = std::move(table);
}

void Application::warn_of_stopped_pumps() const {
  for (const ast::CreatePump& pump : script.pumps) {
    if (!pump.is_stopped) continue;
    log(LogLevel::Warn, "{0}: the pump {1} is stopped, and so gives no rows; ALTER PUMP {1} START would start it",
        pump.name.at.to_string(), spell(pump.name.text));
  }
}

}  // namespace lagline::sql
