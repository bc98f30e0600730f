#include "tests/pipeline/sql/harness.h"

#include "formats/json.h"
#include "pipeline/batch.h"
#include "pipeline/sql/program.h"
#include "pipeline/sql/syntax/parser.h"

namespace lagline::test {

std::vector<Event> random_events(std::mt19937_64& random, size_t count) {
  std::vector<Event> events;
  for (int64_t time = 1'000'000; events.size() < count;) {
    time += 250 * static_cast<int64_t>(random() % 12 == 0 ? random() % 40 : random() % 3);
    const auto value = random() % 6 == 0 ? std::nullopt : std::optional(static_cast<int>(random() % 21) - 10);
    events.push_back({time, static_cast<int>(random() % 2), static_cast<int>(random() % 3), value});
  }
  return events;
}

Lines run_sql(std::string_view sql, const std::vector<TimedRecord>& records, const std::function<bool()>& restart) {
  sql::Application application;
  sql::parse_script(sql, {"test.sql", 1, 1}, application.script);
  Batch rows("");
  std::optional<sql::Program> program;
  const auto compile = [&] {
    program.emplace(application, at("2021-01-01"));
    program->subscribe({"OUT"}, [&](int64_t time) -> Record& { return rows.add(instant_from_millis(time)); });
    program->on_failure = [](const sql::FailedRow& row) { FAIL_CHECK(row.error.message); };
  };
  compile();
  for (const TimedRecord& record : records) {
    if (restart && restart()) {
      ByteWriter state;
      program->save(state);
      compile();
      program->restore(sql::SavedProgram(state.view()));
    }
    Arena arena;
    program->advance(record.time);
    program->push({parse_json(record.json, arena)});
  }
  program->finish();

  Lines lines;
  for (const Record& row : rows.records) {
    std::string& line = lines.emplace_back(std::to_string(epoch_millis(row.time)));
    for (const Field& field : row.fields())
      line += ' ' + (field.value.is_text() ? to_text(field.value) : to_json(field.value));
  }
  return lines;
}

Lines run_select(std::string_view select, const std::vector<Event>& events, const std::function<bool()>& restart) {
  std::vector<TimedRecord> records;
  for (const Event& event : events) {
    const std::string value = event.value ? std::to_string(*event.value) : "null";
    records.push_back({event.time, fmt::format(R"({{"side":{},"k":{},"v":{}}})", event.side, event.key, value)});
  }
  return run_sql(
      fmt::format("CREATE STREAM S (SIDE INTEGER, K INTEGER, V INTEGER); CREATE PUMP P AS INSERT INTO OUT {}", select),
      records, restart);
}

}  // namespace lagline::test
